"""Batches of scaled cells, cut from sparse counts, and the noise that is added to them."""

import numpy as np
import tensorflow as tf
from count_loss import CountBatch, with_entries

from _kit.preprocessing import Prepared, gene_scaling

BATCH_SPEC = CountBatch(
    values=tf.TensorSpec([None], tf.float32),
    rows=tf.TensorSpec([None], tf.int64),
    positions=tf.TensorSpec([None], tf.int64),
    size_factors=tf.TensorSpec([None], tf.float32),
)


class Cells:
    """The scaled input, held as sparse counts plus the value that a zero takes in each gene."""

    def __init__(self, data: Prepared) -> None:
        self.n_cells, self.n_genes = data.counts.shape
        self._counts, self._size_factors = data.counts, data.size_factors
        self._mean, self._deviation = gene_scaling(data.log)

    def batch(self, cells: np.ndarray) -> CountBatch:
        counts = self._counts[cells]
        rows = np.repeat(np.arange(len(cells)), np.diff(counts.indptr))
        positions = rows * self.n_genes + counts.indices
        return CountBatch(counts.data, rows, positions, self._size_factors[cells])

    def dense(self, batch: CountBatch) -> tf.Tensor:
        log = tf.math.log1p(batch.values / tf.gather(batch.size_factors, batch.rows))
        zeros = tf.zeros([tf.size(batch.size_factors), self.n_genes])
        scaled = (with_entries(zeros, batch.positions, log) - self._mean) * (1 / self._deviation)
        return tf.ensure_shape(scaled, [None, self.n_genes])


def box_muller(rng: np.random.Generator, size: int, deviation: float) -> np.ndarray:
    """Draw normal numbers, several times faster than NumPy's or TensorFlow's own on a CPU."""
    bits = rng.bit_generator.random_raw((size + 1) // 2).view(np.uint32)
    result = bits.astype(np.float32).reshape(2, -1)
    radius, angle = result
    radius += 1
    radius *= 2.0**-32
    np.log(radius, out=radius)
    radius *= -2 * deviation**2
    np.sqrt(radius, out=radius)
    angle *= 2 * np.pi * 2.0**-32
    cosine = np.cos(angle)
    np.sin(angle, out=angle)
    angle *= radius
    radius *= cosine
    return result.ravel()[:size]


class Noise:
    """Adds fresh normal noise, drawn on the device that trains."""

    def __init__(self, deviation: float, rng: np.random.Generator, device: str) -> None:
        self._deviation, self._rng, self._device = deviation, rng, device

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        if self._device == "gpu":
            return values + tf.random.normal(tf.shape(values), stddev=self._deviation)
        flat = tf.numpy_function(self._draw, [tf.size(values)], tf.float32)
        return values + tf.reshape(flat, tf.shape(values))

    def _draw(self, size: np.ndarray) -> np.ndarray:
        return box_muller(self._rng, int(size), self._deviation)
