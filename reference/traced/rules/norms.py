"""The norms, as two units and their gradients. Weights and statistics are shaped to broadcast."""

import math
from collections.abc import Sequence
from typing import Any

from clvet.reference.bounded import Bounded, either, rsqrt, standardize
from clvet.reference.bounded.casts import anywhere_rounded, folded, is_narrow, stored_as
from clvet.reference.bounded.moments import moments
from clvet.reference.bounded.units import finished, loosened
from clvet.reference.traced.rules.table import rule


@rule("normalize")
def _normalize(
    self: Any, dim: Sequence[int], eps: float, weight: Any, bias: Any, centre: bool, dtype: Any = None
) -> Any:
    """Also gives the mean and the reciprocal deviation, which may be stored as `dtype` before their use."""
    mean, variance = moments(self, tuple(dim), centre)
    result, rstd = standardize(self, mean, variance, eps, weight, bias), rsqrt(variance + eps)
    if is_narrow(dtype):
        # The sum of squares is stored too, and so is its mean.
        rstd = rsqrt(anywhere_rounded(anywhere_rounded(variance, dtype), dtype) + eps)
        stored = stored_as(mean, dtype), stored_as(rstd, dtype) ** -2
        result = either(result, lambda: standardize(self, *stored, 0, weight, bias))
    return result, mean, rstd


@rule("standardize", pointwise=True)
def _standardize(self: Bounded, mean: Any, variance: Any, eps: float, weight: Any, bias: Any) -> Any:
    result = standardize(self, mean, variance, eps, weight, bias)
    if not self.terms:
        return result
    # The scale may be folded into the weights of the sum before it, and the shift into its bias.
    scale = loosened(rsqrt(variance + eps) * (1 if weight is None else weight), 2)
    shift = (0 if bias is None else bias) - mean * scale
    return either(result, lambda: folded(self * scale + shift, self.dtype))


def _correlation(grad: Any, x: Any, mean: Any, dim: tuple[int, ...]) -> Any:
    """The sum of `grad * (x - mean)`, also with the mean taken out, as PyTorch does."""
    return either(
        (grad * (x - mean)).sum(dim, keepdims=True),
        lambda: (grad * x).sum(dim, keepdims=True) - (grad * mean).sum(dim, keepdims=True),
    )


@rule("normalize_backward")
def _input_gradient(grad: Any, self: Any, mean: Any, rstd: Any, weight: Any, dim: Sequence[int]) -> Any:
    x, along, n = finished(self), tuple(dim), math.prod(self.shape[i] for i in dim)
    g = loosened(finished(grad) * (1 if weight is None else weight), 2)
    average = g.sum(along, keepdims=True) / n
    slope = finished(_correlation(g, x, mean, along) / n) * rstd * rstd
    return either(
        rstd * (g - average - (x - mean) * slope),
        lambda: rstd * g - rstd * slope * x + (rstd * slope * mean - rstd * average),
    )


@rule("normalize_weight_backward")
def _weight_gradient(grad: Any, self: Any, mean: Any, rstd: Any, dim: Sequence[int]) -> Any:
    return _correlation(finished(grad) * rstd, finished(self), mean, tuple(dim))
