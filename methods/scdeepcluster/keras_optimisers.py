"""Keras 2's AMSGrad and Adadelta, as TensorFlow's fused kernels."""

import tensorflow as tf

# A mean over cells and genes has tiny gradients, so Keras's epsilon shapes the steps.
_EPSILON = 1e-7


def _slots(variables: list[tf.Variable], count: int) -> list[list[tf.Variable]]:
    return [[tf.Variable(tf.zeros_like(each)) for _ in range(count)] for each in variables]


class AmsGrad:
    def __init__(self, variables: list[tf.Variable], rate: float) -> None:
        self.variables, self._rate = variables, rate
        self._slots = _slots(variables, 3)
        self._steps = tf.Variable(0.0)

    def apply(self, gradients: list[tf.Tensor]) -> None:
        steps = self._steps.assign_add(1)
        for variable, slots, gradient in zip(self.variables, self._slots, gradients, strict=True):
            first, second, largest = slots
            tf.raw_ops.ResourceApplyAdamWithAmsgrad(
                var=variable.handle,
                m=first.handle,
                v=second.handle,
                vhat=largest.handle,
                beta1_power=0.9**steps,
                beta2_power=0.999**steps,
                lr=self._rate,
                beta1=0.9,
                beta2=0.999,
                epsilon=_EPSILON,
                grad=gradient,
            )


class Adadelta:
    def __init__(self, variables: list[tf.Variable]) -> None:
        self.variables = variables
        self._slots = _slots(variables, 2)

    def apply(self, gradients: list[tf.Tensor]) -> None:
        for variable, slots, gradient in zip(self.variables, self._slots, gradients, strict=True):
            gradient_squares, step_squares = slots
            tf.raw_ops.ResourceApplyAdadelta(
                var=variable.handle,
                accum=gradient_squares.handle,
                accum_update=step_squares.handle,
                lr=1.0,
                rho=0.95,
                epsilon=_EPSILON,
                grad=gradient,
            )
