"""Variances and normalised values, on plain or bounded arrays. See docs/derivations.md."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from clvet.compute.dtypes import Array
from clvet.reference.bounded.activations import rsqrt
from clvet.reference.bounded.array import Bounded, operands, rule
from clvet.reference.bounded.reductions import Axes
from clvet.reference.bounded.steps import SINGLE, SLACK, magnitude, may_be_nan, step_unit
from clvet.reference.bounded.terms import finite_ends, lost
from clvet.reference.bounded.units import loosened, unit
from clvet.reference.bounds.interval import DIVIDE, UNIT, Interval
from clvet.reference.rounding import format_named

_DEVIATIONS = 8
"""By Hoeffding's inequality, n independent roundings exceed 8 sqrt(n) with a chance under 3e-14."""


@rule(np.var)
@unit
def variance(x: Any, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    """In two passes, by Welford's updates, or by merging blocks; not as a difference of two means."""
    result = moments(x, axis)[1]
    count = x.size // max(result.size, 1)
    result = result * count / max(count - ddof, 0) if ddof else result
    return result if keepdims else np.squeeze(result, axis)


@rule(np.std)
def _std(x: Bounded, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    return np.sqrt(variance(x, axis, ddof=ddof, keepdims=keepdims))


@unit
def normalize(
    x: Any, axis: Axes, eps: float, weight: Any = None, bias: Any = None, *, centre: bool = True
) -> Any:
    """`standardize` by the mean and the biased variance along `axis`. With no `centre`, by the RMS."""
    return standardize(x, *moments(x, axis, centre), eps, weight, bias)


@unit
def standardize(x: Any, mean: Any, variance: Any, eps: float, weight: Any = None, bias: Any = None) -> Any:
    """`(x - mean) / sqrt(variance + eps) * weight + bias`, also as `x * scale + shift`."""
    root = rsqrt(variance + eps)
    scale = root if weight is None else root * weight
    result = (x if mean is None else x - mean) * scale
    result = result if bias is None else result + bias
    if not isinstance(result, Bounded):
        return result
    given = (0 if a is None else a for a in (mean, root, scale, bias))
    centre, root, scale, bias = (magnitude(a.interval).high for a in operands(*given, result)[:4])
    # x * weight may underflow before it is divided.
    tiny = (weight is not None) * lost(format_named(result.precision.intermediates))
    error = np.where(root < np.inf, root, 0) * (tiny / step_unit(result.precision))
    if mean is None:
        return loosened(result, 2, error)
    # mean * scale is rounded in up to two steps, x * scale likewise, and then the shift.
    error = error + np.where(centre > 0, 5 * centre * scale, 0) + 3 * np.where(bias < np.inf, bias, 0)
    p = loosened(result, 2, error).interval
    # Under an infinite scale, x * scale and the shift are opposite infinities.
    return result.exact(result.value, p.between(p.low, p.high, scale == np.inf), result.dtype)


@unit
def moments(x: Any, axis: Axes, centre: bool = True) -> tuple[Any, Any]:
    """The mean, or None with no `centre`, and the mean square about it. Both keep the axes."""
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    n = math.prod(x.shape[i] for i in axes)

    def average(values: Array) -> Array:
        return np.asarray(values.sum(axes, keepdims=True) / n)

    def plain(values: Array) -> tuple[Any, Array]:
        mean = average(values) if centre else None
        return mean, average(np.square(values if mean is None else values - mean))

    if not isinstance(x, Bounded):
        return plain(x)
    p, step = x.interval, step_unit(x.precision)
    accumulator, stored = format_named(x.precision.accumulator), format_named(x.precision.intermediates)
    tiny, largest = 4 * max(lost(accumulator), lost(stored)), min(accumulator.largest, stored.largest)
    low, high = finite_ends(p)
    middle, radius = (low + high) / 2, (high - low) / 2
    mean, square = plain(middle)
    distance = np.abs(middle - mean) if centre else np.abs(middle)

    def summing(terms: Array) -> Array:
        """The relative error of a mean of such terms, with its division and stored parts."""
        if accumulator == SINGLE:
            error = _roundings(terms, axes) * UNIT
        else:
            error = np.asarray(2 * n * accumulator.unit)
        return np.asarray(np.expm1(np.minimum(SLACK * error + DIVIDE * UNIT + 6 * step, 50)))

    # How far the inputs' own errors can move the mean square.
    moved, added = 2 * average(distance * radius), average(radius * radius)
    least, most, drift = np.maximum(square - moved, 0), square + moved + added, np.zeros(())
    if centre:
        peak = np.maximum(average(np.maximum(high, 0)), average(np.maximum(-low, 0)))
        # A running mean also rounds each difference and its quotient.
        updates = (DIVIDE * UNIT + step) * (2 + math.log(max(n, 1))) * average(distance + radius)
        drift = summing(middle) * peak + updates + n * tiny * (peak > 0)
    # Two passes add the square of the mean's error. Updates add its product with each distance too.
    error = 2 * np.sqrt(most) * drift + drift * drift
    relative, underflow = summing(distance * distance), (most + error > 0) * tiny
    least = np.maximum((least - error) * (1 - np.minimum(relative, 1)) - underflow, 0)
    most = (most + error) * (1 + relative) + underflow

    def found(mask: Array) -> Array:
        return np.asarray(mask.any(axes, keepdims=True))

    nan, only_nan = found(may_be_nan(p)), found(np.isnan(p.low)) | (n == 0)
    infinite, surely = found(np.isinf(p.low) | np.isinf(p.high)), found(np.isinf(p.low) & (p.low == p.high))
    overflows = infinite | (n * most > largest)
    # A sum that truncates stops at the largest value.
    least, most = (
        np.where(overflows, np.minimum(least, largest / (2 * max(n, 1))), least),
        np.where(overflows, np.inf, most),
    )
    values = plain(x.value)
    if not centre:
        least, most = (np.where(only_nan, np.nan, np.where(surely, np.inf, end)) for end in (least, most))
        return None, x.computed(values[1], Interval(least, most, nan, flushes=True))
    open_ = infinite | (2 * n * (peak + drift) > largest)
    reach = np.where(open_, np.inf, drift + average(radius))
    ends = (mean - reach, mean + reach), (np.where(open_, 0, least), np.where(open_, np.inf, most))
    results = [
        x.computed(value, Interval(low, high, nan | open_, flushes=True))
        for value, (low, high) in zip(values, np.where(only_nan | surely, np.nan, ends), strict=True)
    ]
    return results[0], results[1]


def _roundings(terms: Array, axes: tuple[int, ...]) -> Array:
    """How many roundings of its peak a float32 sum errs by: n, or fewer where the terms look random."""
    shape = [1 if i in axes else extent for i, extent in enumerate(terms.shape)]
    n = math.prod(terms.shape[i] for i in axes)
    if n <= _DEVIATIONS**2 or not terms.size:
        return np.asarray(float(n))
    rows = np.moveaxis(terms, sorted(axes), range(-len(axes), 0)).reshape(-1, n)
    # Equal terms round alike, so a run of c counts as one rounding of c times the size.
    ordered, places = np.sort(rows), np.arange(n)
    starts = np.maximum.accumulate(places * (ordered != np.roll(ordered, 1, -1)), -1)
    independent = _DEVIATIONS * np.sqrt((2 * (places - starts) + 1).sum(-1))
    # So do terms with the same remainder in the sum's last place, such as all that are below it.
    spacing = np.ldexp(UNIT, np.frexp(np.abs(rows).sum(-1, keepdims=True))[1])
    steps = rows / spacing
    angles = (2 * np.pi * (steps - np.rint(steps))).astype(np.float32)
    alike = 2 * np.hypot(np.cos(angles).sum(-1), np.sin(angles).sum(-1))
    # And the updates of a running mean along smooth data.
    centred = rows - rows.mean(-1, keepdims=True)
    smooth = 2 * np.abs((centred[:, 1:] * centred[:, :-1]).sum(-1)) > (centred * centred).sum(-1)
    return np.asarray(np.where(smooth, n, np.minimum(independent + alike, n)).reshape(shape))
