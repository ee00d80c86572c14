"""The cells for training on a GPU, where dense batches are fastest.

TensorFlow's repeatable scatter runs on the host, so sparse counts would leave the device each step.
"""

import tensorflow as tf
from count_loss import zinb_loss

from _kit.preprocessing import Prepared, gene_scaling

# Up to this many cells x genes, 2 GB, the counts stay on the device; above, it gets each batch.
MOST_STORED = 2**29


class GpuCells:
    def __init__(self, data: Prepared, noise: float) -> None:
        self.n_cells, self.n_genes = data.counts.shape
        self._sparse, self._noise = data.counts, noise
        # Unlike a constant, the result of an operation is placed on the device.
        self._size_factors, self._mean, self._deviation = (
            tf.identity(part) for part in (data.size_factors, *gene_scaling(data.log))
        )
        fits = self.n_cells * self.n_genes <= MOST_STORED
        self._stored = tf.identity(data.counts.toarray()) if fits else None

    def _counts(self, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if self._stored is None:
            counts = tf.numpy_function(lambda at: self._sparse[at].toarray(), [rows], tf.float32)
        else:
            counts = tf.gather(self._stored, rows)
        size_factors = tf.gather(self._size_factors, rows)[:, None]
        return tf.ensure_shape(counts, [None, self.n_genes]), size_factors

    def scaled(self, rows: tf.Tensor) -> tf.Tensor:
        counts, size_factors = self._counts(rows)
        return (tf.math.log1p(counts / size_factors) - self._mean) / self._deviation

    def noisy(self, values: tf.Tensor) -> tf.Tensor:
        return values + tf.random.normal(tf.shape(values), stddev=self._noise)

    def count_loss(self, heads: tuple[tf.Tensor, ...], rows: tf.Tensor) -> list[tf.Tensor]:
        """Return the mean loss over cells and genes, and then its gradient for each head."""
        return zinb_loss(heads, *self._counts(rows))
