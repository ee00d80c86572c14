"""The zero-inflated negative binomial loss, with closed-form gradients.

Three heads give a, b and c. The mean is m = size factor * exp(a), the dispersion is
theta = softplus(b), and the dropout probability is pi = sigmoid(c). Every entry is first treated
as a zero count; the few that are not are then redone, and only they meet a gamma function.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from _kit.sparse_counts import CountBatch

# The entries worked on at once: on a CPU, few enough for the temporaries to stay in cache.
_BLOCK = {"cpu": 2**16, "cuda": 2**24}
_LOG2_E = 1 / math.log(2)

Triple = tuple[Tensor, Tensor, Tensor]


def _clamped(values: Tensor, low: float, high: float) -> tuple[Tensor, Tensor]:
    """Return the clamped values, and 1 where a gradient passes the clamp."""
    inside = values.clamp(low, high)
    return inside, torch.eq(inside, values, out=torch.empty_like(values))


def _digamma_difference(theta: Tensor, x: Tensor) -> Tensor:
    """Return digamma(theta + x) - digamma(theta), several times faster than `torch.digamma`."""
    # Four steps of the recurrence reach the range where the asymptotic series is good to 1e-7.
    y = torch.stack([theta, theta + x])
    tail = y.reciprocal()
    for _ in range(3):
        tail += y.add_(1).reciprocal()
    inverse = y.add_(1).reciprocal_()
    square = inverse * inverse
    series = (square / 252).sub_(1 / 120).mul_(square).add_(1 / 12)
    tail.addcmul_(series, square).add_(inverse, alpha=0.5)
    return (x * inverse[0]).log1p_().add_(tail[0]).sub_(tail[1])


class _Entries:
    """The distribution at some entries, and their negative log-likelihoods."""

    def __init__(self, zinb: "Zinb", heads: Triple, size_factors: Tensor) -> None:
        a, b, self.c = heads
        self.ridge = zinb.ridge
        a, self.a_passes = _clamped(a, math.log(1e-5), math.log(zinb.largest_mean))
        # exp2 is vectorised on every processor; exp is not.
        mean = a.mul_(_LOG2_E).exp2_().mul_(size_factors)
        theta = b.clamp(max=20).mul_(_LOG2_E).exp2_().log1p_().clamp_(min=b)
        self.theta, self.theta_slope = _clamped(theta, 1e-4, zinb.largest_dispersion)
        self.theta_slope *= torch.sigmoid(b)
        self.ratio = mean.div_(self.theta)
        self.u = self.ratio.log1p()
        self.pi = torch.sigmoid(self.c)

    def loss_if_zero(self) -> Tensor:
        loss = softplus(-self.c) - softplus(-torch.addcmul(self.c, self.theta, self.u))
        return loss.addcmul_(self.pi, self.pi, value=self.ridge)

    def loss(self, x: Tensor) -> Tensor:
        gammas = torch.lgamma(self.theta) + torch.lgamma(x + 1) - torch.lgamma(x + self.theta)
        loss = softplus(self.c) + gammas + self.theta * self.u + x * self.ratio.reciprocal().log1p()
        return loss.addcmul_(self.pi, self.pi, value=self.ridge)

    def gradients_if_zero(self, out: Triple) -> None:
        # r is the probability that the zero came from the negative binomial.
        r = torch.addcmul(self.c, self.theta, self.u).neg_().sigmoid_()
        share = self.ratio / (self.ratio + 1)
        torch.sub(self.u, share, out=out[1]).mul_(r).mul_(self.theta_slope)
        torch.mul(share.mul_(r).mul_(self.theta), self.a_passes, out=out[0])
        torch.add(self._dropout_gradient(), r.sub_(1), out=out[2])

    def gradients(self, x: Tensor) -> Triple:
        for_a = (self.ratio * self.theta).sub_(x).div_(self.ratio + 1)
        for_theta = (self.u - for_a / self.theta).sub_(_digamma_difference(self.theta, x))
        return for_a.mul_(self.a_passes), for_theta.mul_(self.theta_slope), self._dropout_gradient()

    def _dropout_gradient(self) -> Tensor:
        if not self.ridge:
            return self.pi
        return torch.addcmul(self.pi, self.pi * self.pi, 1 - self.pi, value=2 * self.ridge)


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        zinb: "Zinb",
        counts: CountBatch,
        evaluate: bool,  # noqa: FBT001 (`apply` takes no keywords)
        a: Tensor,
        b: Tensor,
        c: Tensor,
    ) -> Tensor:
        ctx.gradients = for_a, for_b, for_c = [torch.empty_like(head) for head in (a, b, c)]
        total = a.new_zeros((), dtype=torch.float64)
        block = _BLOCK[a.device.type]
        height = max(1, block // a.shape[1])
        for start in range(0, len(a), height):
            rows = slice(start, start + height)
            entries = _Entries(zinb, (a[rows], b[rows], c[rows]), counts.size_factors[rows, None])
            entries.gradients_if_zero(out=(for_a[rows], for_b[rows], for_c[rows]))
            if evaluate:
                total += entries.loss_if_zero().sum()
        for start in range(0, len(counts.values), block):
            part = slice(start, start + block)
            x, at = counts.values[part], counts.positions[part]
            a_at, b_at, c_at = (head.view(-1).gather(0, at) for head in (a, b, c))
            size_factors = counts.size_factors.gather(0, counts.rows[part])
            entries = _Entries(zinb, (a_at, b_at, c_at), size_factors)
            for gradient, values in zip(ctx.gradients, entries.gradients(x), strict=True):
                gradient.view(-1).scatter_(0, at, values)
            if evaluate:
                total += (entries.loss(x) - entries.loss_if_zero()).sum()
        return (total / a.numel()).to(a.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.gradients
        del ctx.gradients
        return None, None, None, *(part.mul_(grad / part.numel()) for part in gradients)


@dataclass(frozen=True)
class Zinb:
    """`ridge` weighs a penalty on pi squared. The clamps apply to exp(a) and to theta."""

    ridge: float = 0
    largest_mean: float = 1e6
    largest_dispersion: float = 1e4

    def loss(
        self, a: Tensor, b: Tensor, c: Tensor, counts: CountBatch, *, evaluate: bool = True
    ) -> Tensor:
        """Return the mean over cells and genes, for one backward pass.

        Without `evaluate` the value is 0 and only the gradients are computed, which is faster.
        """
        return _Loss.apply(self, counts, evaluate, a.contiguous(), b.contiguous(), c.contiguous())
