"""Interpolation and its gradients. The positions may be computed in float32."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clvet.compute.dtypes import DType
from clvet.reference.bounded import Bounded, bounded, either
from clvet.reference.bounded.casts import is_narrow
from clvet.reference.bounded.units import finished, loosened
from clvet.reference.bounds.interval import UNIT
from clvet.reference.ops.gradients import beside_taps
from clvet.reference.rounding import format_of
from clvet.reference.traced.rules.table import accumulated, rule

_CUBIC = -0.75


def _taps(kind: str, x: Bounded, inputs: int, outputs: int, scale: float | None, corners: bool) -> Any:
    """The inputs that the outputs read, as (output, tap), and their weights unless there is one tap."""
    if inputs == outputs and not (scale and "nearest" in kind):
        return np.arange(outputs)[:, None], None
    index = bounded(np.arange(outputs)[:, None], x.precision)
    step = (inputs - 1) / max(outputs - 1, 1) if corners else 1 / scale if scale else inputs / outputs
    if "nearest" in kind:
        at = (index + 0.5 * ("exact" in kind)) * step
        return np.minimum(np.floor(at), inputs - 1).astype(np.int64), None
    at = index * step if corners else (index + 0.5) * step - 0.5
    reach = 2 if kind == "cubic" else 1
    # A position near a whole number may fall on either side of it.
    places = np.floor(at.interval.low).astype(np.int64) + np.arange(1 - reach, reach + 2)
    d = abs(at - places)
    if kind == "cubic":
        near, far = ((_CUBIC + 2) * d - (_CUBIC + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * _CUBIC
        weights = np.where(d < 1, near, np.where(d < 2, far, 0))
    else:
        weights = np.maximum(1 - d, 0)
    # a + (b - a) t rounds at the size of each input, however small its weight.
    # A CPU stores the weights in the input's type, and takes one from 1 for the other.
    roundings = 2 * format_of(DType.of(x.dtype)).unit / UNIT if is_narrow(x.dtype) else 2
    return np.clip(places, 0, inputs - 1), loosened(weights, 2, roundings * (d.interval.low < reach))


def _weighted(x: Any, weights: Any) -> Any:
    """A tap whose weight is zero may be skipped."""
    return x if weights is None else either(np.where(weights == 0, 0, x * weights), lambda: x * weights)


def _resampling(kind: str) -> Callable[..., Any]:
    def resample(
        output_size: Sequence[int],
        self: Any = None,
        grad_output: Any = None,
        input_size: Sequence[int] = (),
        align_corners: bool = False,
        scales: float | None = None,
        scales_d: float | None = None,
        scales_h: float | None = None,
        scales_w: float | None = None,
    ) -> Any:
        x = grad_output if self is None else self
        extents = (input_size or x.shape)[2:]
        columns = zip(
            extents, output_size, (scales_d, scales_h, scales or scales_w)[-len(extents) :], strict=True
        )
        taps = [_taps(kind, x, *column, align_corners) for column in columns]
        return _spread(x, taps, input_size) if self is None else _blended(x, taps)

    return resample


def _blended(x: Any, taps: Sequence[Any]) -> Any:
    for places, weights in taps:
        # Each axis in turn goes last, which restores their order.
        x = np.moveaxis(finished(x), 2, -1)
        x = x[..., places[:, 0]] if weights is None else _weighted(x[..., places], weights).sum(-1)
    return x


def _spread(grad: Bounded, taps: Sequence[Any], size: Sequence[int]) -> Any:
    """The taps of all axes are summed at once, so that the bound holds whatever the order."""
    terms, index = beside_taps(finished(grad)), []
    for axis, (places, weights) in enumerate(taps):
        later = (..., *(None,) * 2 * (len(taps) - 1 - axis))
        terms = _weighted(terms, None if weights is None else weights.T[later])
        index.append(places.T[later])
    return accumulated(bounded(np.zeros(size, grad.dtype), grad.precision), (..., *index), terms)


_OPERATORS = {
    "nearest": [f"upsample_nearest{rank}d" for rank in (1, 2, 3)],
    "nearest-exact": [f"_upsample_nearest_exact{rank}d" for rank in (1, 2, 3)],
    "linear": ["upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"],
    "cubic": ["upsample_bicubic2d"],
}
for _kind, _names in _OPERATORS.items():
    rule(" ".join(f"{name} {name}_backward" for name in _names))(_resampling(_kind))
