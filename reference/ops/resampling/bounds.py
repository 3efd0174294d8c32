"""The values that a correct resampling may give. See docs/derivations.md."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from clvet.compute.conventions import Positions
from clvet.compute.dtypes import Array, DType, QuantLike
from clvet.compute.ops.resampling.info import Nearest, ResampleInfo, ResampleKind
from clvet.reference.bounds.bound import ANY_ORDER, Arithmetic, Bound, bound_by_parts
from clvet.reference.bounds.codes import DEQUANTIZE
from clvet.reference.bounds.finishing import Alternative, finish, infinities
from clvet.reference.bounds.interval import DIVIDE, SMALLEST_NORMAL, UNIT, Interval
from clvet.reference.bounds.selection import is_copied, selected
from clvet.reference.destination import Destination
from clvet.reference.ops.resampling.definition import exact_blend, picked
from clvet.reference.ops.resampling.filters import CubicAxis, checked_axes
from clvet.reference.ops.resampling.positions import AxisPositions, Taps, shrinking_first
from clvet.reference.rounding import FLOAT64, format_of
from clvet.reference.source import Source

FLOAT64_UNIT = 2.0**-53

_CUBIC_GROWTH = 12
"""A cubic may be a polynomial of the position, whose coefficients are sums such as 2a - 5b + 4c - d."""


@np.errstate(all="ignore")
def bound(
    x: ArrayLike,
    info: ResampleInfo,
    *,
    src_quant: QuantLike = None,
    old_dst: ArrayLike | None = None,
    numerics: Arithmetic = ANY_ORDER,
    rounded_weights: int = 0,
) -> Bound:
    """The bound on resampling's values. Blends are in float32, in any order, whatever `numerics` says.

    With `rounded_weights`, it is that of a blend whose weights are rounded to so many fraction bits.
    """
    source = Source.of(x, src_quant)
    axes = checked_axes(source.array.shape[2:], info)
    if rounded_weights:
        axes = tuple(replace(axis, weight_bits=rounded_weights) for axis in axes)
    shape = source.array.shape[:2] + tuple(axis.outputs for axis in axes)

    def compute(src: Source, dst: Destination) -> Bound:
        if info.kind is ResampleKind.NEAREST:
            return _nearest(src, dst, axes, info.nearest, numerics.flushes_subnormals)
        return _blend(src, dst, axes, numerics.flushes_subnormals)

    return bound_by_parts(compute, source, Destination.of(info, source, shape, old_dst), shape)


def _nearest(
    src: Source, dst: Destination, axes: tuple[AxisPositions, ...], rule: Nearest, flushes: bool
) -> Bound:
    values = src.values()

    def picking(inputs: Sequence[Array]) -> Bound:
        chosen = picked(values, inputs)
        expected = dst.finish_picked(chosen, src, exact=True)
        if is_copied(src, dst, flushes):
            return Bound.exactly(expected).loosened(dst.conventions.tolerance)
        return finish(selected(chosen, src, dst, flushes), expected, dst)

    candidates = [axis.picks(rule, dst.conventions.positions is Positions.FLOAT32) for axis in axes]
    return reduce(Bound.union, map(picking, itertools.product(*candidates)))


def _blend(src: Source, dst: Destination, axes: tuple[AxisPositions, ...], flushes: bool) -> Bound:
    values, (scale, zero_point) = src.values(), src.quant
    total, weight = exact_blend(values, axes)
    expected = dst.finish_ratio(total, weight, src, exact=True)

    finite = np.isfinite(values)
    all_finite = finite.all()
    numbers = values if all_finite else np.where(finite, values, 0)
    size = _over(np.maximum, np.abs(numbers), axes, _neighbours).astype(FLOAT64)
    gain = reduce(np.multiply.outer, map(_gain, axes))
    units = _units(axes)
    if not src.dtype.is_float:
        size, units = (size + 2 * abs(zero_point)) * scale, units + DEQUANTIZE + DIVIDE
    error = units * UNIT * gain * np.maximum(size, SMALLEST_NORMAL * (size > 0))
    if bits := dst.conventions.weight_bits:
        steps = reduce(np.multiply.outer, (1 + a.neighbours.count * 2.0**-bits for a in axes)) - 1
        error += steps * gain * size
    if flushes:
        error += units * gain * SMALLEST_NORMAL
        error += gain * format_of(src.dtype).smallest_normal if src.dtype.is_float else 0

    unjudged = None
    if dst.conventions.positions is Positions.FLOAT32:
        reach = {axis: axis.within(axis.drift()) for axis in axes}
        slopes = (a.drift() * reach[a].count * a.steepness / _share(a) for a in axes)
        error += reduce(np.add.outer, slopes) * gain * scale * _spread(numbers, axes, reach.__getitem__)
        unjudged = None if all_finite else _over(np.logical_or, ~finite, axes, reach.__getitem__)

    nan: Array | bool = not all_finite and _over(np.logical_or, ~finite, axes, _neighbours)
    overflows: list[Alternative] = []
    growth = math.prod(map(_growth, axes)) * (1 + units.max() * UNIT)
    if 2 * growth * scale * float(np.abs(numbers).max()) > DType.FLOAT32.highest:
        largest = np.maximum(size * growth, scale * _spread(numbers, axes, _neighbours) * (1 + units * UNIT))
        overflow = largest > DType.FLOAT32.highest
        nan, overflow = nan | overflow, overflow & np.isfinite(total)
        overflows = infinities(overflow, overflow)
    if not all_finite and isinstance(axes[0], CubicAxis):
        # A weight near zero may come out with either sign, and those at an edge may be added up first.
        infinite = _over(np.logical_or, np.isinf(values), axes, _neighbours)
        infinite &= ~np.isnan(exact_blend(np.where(np.isinf(values), 0, values), axes)[0])
        overflows += infinities(infinite, infinite)
    elif not all_finite and any(_weighed(axis) is not axis.support for axis in axes):
        # A weight that should be zero may come out a hair above it, and pass an infinity on.
        up, down = (_over(np.logical_or, values == end, axes, _weighed) for end in (np.inf, -np.inf))
        overflows += infinities(up & np.isfinite(total), down & np.isfinite(total))

    centre = total * scale / weight
    result = finish(Interval(centre, centre, nan, flushes).grown(error).rounded(), expected, dst, overflows)
    return result if unjudged is None else result.unjudged(unjudged)


def _units(axes: tuple[AxisPositions, ...]) -> Array:
    """Per output, a blend's error in float32 roundings of its largest input."""
    per_axis, counts = [], []
    for axis in axes:
        taps = axis.support if axis.radius == 1 else axis.neighbours
        # A weight's error is not in proportion to the weight.
        errors = np.where(taps.repeated, 0, axis.filter_error(axis.distances(taps))).sum(0)
        errors = errors + taps.count * axis.steepness * axis.drift(FLOAT64_UNIT) / UNIT
        per_axis.append(2 * errors / _share(axis) + DIVIDE + 2)
        counts.append(taps.count)
    return np.asarray(reduce(np.add.outer, per_axis) + 2 * reduce(np.multiply.outer, counts))


def _share(axis: AxisPositions) -> Array:
    """The sum of each output's weights before they are normalised, where the filter's peak is 1."""
    return np.asarray(axis.weights_at(axis.support).sum(0) / axis.peak)


def _gain(axis: AxisPositions) -> Array:
    """How far negative weights can carry a blend beyond its largest input."""
    return np.asarray(np.abs(axis.weights).sum(0) / axis.total)


def _growth(axis: AxisPositions) -> float:
    """The same for any value on the way, such as a blend that is not yet normalised."""
    least = _CUBIC_GROWTH if isinstance(axis, CubicAxis) else 1
    return float(max(least, (_gain(axis) * np.maximum(_share(axis), 1)).max()))


def _neighbours(axis: AxisPositions) -> Taps:
    return axis.neighbours


def _weighed(axis: AxisPositions) -> Taps:
    """The inputs whose computed weight may not be zero."""
    return axis.support if axis.radius == 1 and not np.any(axis.float64_misses) else axis.neighbours


def _over(
    combine: np.ufunc, values: Array, axes: tuple[AxisPositions, ...], taps: Callable[[AxisPositions], Taps]
) -> Array:
    for position, axis in shrinking_first(axes):
        values = combine.reduce(values.take(taps(axis).inputs, position), axis=position)
    return values


def _spread(values: Array, axes: tuple[AxisPositions, ...], taps: Callable[[AxisPositions], Taps]) -> Array:
    highest, lowest = _over(np.maximum, values, axes, taps), _over(np.minimum, values, axes, taps)
    return np.asarray(highest.astype(FLOAT64) - lowest)
