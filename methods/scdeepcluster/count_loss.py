"""The zero-inflated negative binomial loss in TensorFlow, with closed-form gradients.

Three heads give a, b and c. The mean is m = size factor * exp(a), the dispersion is
theta = softplus(b), and the dropout probability is pi = sigmoid(c).
"""

import math

import tensorflow as tf

Triple = tuple[tf.Tensor, tf.Tensor, tf.Tensor]

_LOG_MEANS = math.log(1e-5), math.log(1e6)
_DISPERSIONS = 1e-4, 1e4


def _softplus(t: tf.Tensor) -> tf.Tensor:
    return tf.nn.relu(t) + tf.math.log1p(tf.exp(-tf.abs(t)))


def _gamma_logs(y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return lgamma and digamma, by four steps of their recurrence and Stirling's series.

    The series is good to 1e-7 there, and several times faster than TensorFlow's functions.
    """
    z = y + 4
    log, inverse = tf.math.log(z), 1 / z
    square = inverse * inverse
    outer, inner = y * (y + 3), (y + 1) * (y + 2)
    lgamma = (z - 0.5) * log - z + 0.5 * math.log(2 * math.pi) - tf.math.log(outer * inner)
    lgamma += inverse * (1 / 12 - square * (1 / 360 - square / 1260))
    digamma = log - inverse / 2 - square * (1 / 12 - square * (1 / 120 - square / 252))
    return lgamma, digamma - (2 * y + 3) * (1 / outer + 1 / inner)


class _Entries:
    """The distribution at some entries, and their negative log-likelihoods."""

    def __init__(self, a: tf.Tensor, b: tf.Tensor, c: tf.Tensor, size_factors: tf.Tensor) -> None:
        log_mean, dispersion = tf.clip_by_value(a, *_LOG_MEANS), _softplus(b)
        self.theta = tf.clip_by_value(dispersion, *_DISPERSIONS)
        self.a_slope = tf.cast(log_mean == a, a.dtype)
        self.theta_slope = tf.cast(self.theta == dispersion, b.dtype) * tf.sigmoid(b)
        self.mean = size_factors * tf.exp(log_mean)
        self.u = tf.math.log1p(self.mean / self.theta)
        self.c, self.pi = c, tf.sigmoid(c)

    def loss_if_zero(self) -> tf.Tensor:
        # The guard only caps the value at 69; the gradients do not pass through it.
        return -tf.math.log(self.pi + (1 - self.pi) * tf.exp(-self.theta * self.u) + 1e-30)

    def loss(self, x: tf.Tensor) -> tf.Tensor:
        theta = self.theta
        gammas = _gamma_logs(theta)[0] + _gamma_logs(x + 1)[0] - _gamma_logs(x + theta)[0]
        return _softplus(self.c) + gammas + theta * self.u + x * tf.math.log1p(theta / self.mean)

    def gradients_if_zero(self) -> Triple:
        # r is the probability that the zero came from the negative binomial.
        r = tf.sigmoid(-self.c - self.theta * self.u)
        share = self.mean / (self.theta + self.mean)
        for_theta = r * (self.u - share)
        return r * self.theta * share * self.a_slope, for_theta * self.theta_slope, self.pi - 1 + r

    def gradients(self, x: tf.Tensor) -> Triple:
        excess = (self.mean - x) / (self.theta + self.mean)
        for_theta = _gamma_logs(self.theta)[1] - _gamma_logs(x + self.theta)[1] + self.u - excess
        return self.theta * excess * self.a_slope, for_theta * self.theta_slope, self.pi


@tf.function(jit_compile=True, autograph=False)
def zinb_loss(heads: Triple, counts: tf.Tensor, size_factors: tf.Tensor) -> list[tf.Tensor]:
    """Return the mean loss over cells and genes, and then its gradient for each head."""
    entries, is_zero = _Entries(*heads, size_factors), counts == 0
    scale = 1 / tf.cast(tf.size(counts, tf.int64), tf.float32)
    losses = tf.where(is_zero, entries.loss_if_zero(), entries.loss(counts))
    gradients = zip(entries.gradients_if_zero(), entries.gradients(counts), strict=True)
    return [
        scale * tf.reduce_sum(tf.reduce_sum(losses, axis=1)),
        *(scale * tf.where(is_zero, *both) for both in gradients),
    ]
