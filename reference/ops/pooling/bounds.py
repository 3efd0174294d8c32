"""The values that a correct pooling may give. See docs/derivations.md."""

import math

import numpy as np
from numpy.typing import ArrayLike

from clvet.compute.conventions import EmptyMax, NanRule, Ties
from clvet.compute.dtypes import Array, DType, QuantLike
from clvet.compute.ops.pooling.info import PoolingInfo, PoolKind
from clvet.compute.post_ops import Quantize
from clvet.reference.bounds.bound import ANY_ORDER, Arithmetic, Bound, bound_by_parts
from clvet.reference.bounds.codes import EXACT_INTEGERS, dequantized
from clvet.reference.bounds.finishing import finish, infinities
from clvet.reference.bounds.interval import DIVIDE, SQRT, UNIT, Interval
from clvet.reference.bounds.means import EarlyDivision
from clvet.reference.bounds.selection import is_copied, selected
from clvet.reference.bounds.sums import any_order_sum, smallest
from clvet.reference.destination import Destination
from clvet.reference.ops.pooling.definition import (
    compared,
    default_accumulator,
    finish_maxima,
    maxima,
    terms_of,
)
from clvet.reference.ops.pooling.rules import checked_windows
from clvet.reference.ops.pooling.windows import Windows
from clvet.reference.rounding import FLOAT32, FLOAT64, cast, format_of, is_power_of_two
from clvet.reference.source import Source, accumulator_type


@np.errstate(all="ignore")
def bound(
    x: ArrayLike,
    info: PoolingInfo,
    *,
    src_quant: QuantLike = None,
    old_dst: ArrayLike | None = None,
    numerics: Arithmetic = ANY_ORDER,
) -> Bound:
    """The bound on pooling's values, for an implementation that declares `numerics`."""
    source = Source.of(x, src_quant)
    windows = checked_windows(source.array.shape, source.dtype, info)
    shape = source.array.shape[:2] + windows.shape

    def compute(src: Source, dst: Destination) -> Bound:
        if info.kind is PoolKind.MAX:
            return _maximum(src, dst, windows, numerics.flushes_subnormals)
        return (_float_mean if src.dtype.is_float else _integer_mean)(src, dst, windows, info, numerics)

    return bound_by_parts(compute, source, Destination.of(info, source, shape, old_dst), shape)


def touches_non_finite(values: Array, windows: Windows) -> Array:
    return windows.reduce(np.logical_or, ~np.isfinite(values), False)


def _maximum(src: Source, dst: Destination, windows: Windows, flushes: bool) -> Bound:
    best = maxima(compared(src, dst.conventions), windows, dst.conventions.nan)
    expected = finish_maxima(best, windows, src, dst, exact=True)
    if is_copied(src, dst, flushes):
        result = Bound.exactly(expected).loosened(dst.conventions.tolerance)
    else:
        real = selected(best, src, dst, flushes)
        if not windows.on_data.all():
            real = real.where(windows.on_data > 0, _empty_maximum(src, dst, flushes))
        result = finish(real, expected, dst)
    if dst.conventions.nan is NanRule.UNSPECIFIED:
        return result.unjudged(touches_non_finite(src.values(), windows))
    return result


def _empty_maximum(src: Source, dst: Destination, flushes: bool) -> Interval:
    rule = dst.conventions.empty_max
    is_lowest_code = rule is EmptyMax.DST_LOWEST and not (dst.dtype.is_float or dst.post_ops)
    if rule is EmptyMax.NEGATIVE_INFINITY or is_lowest_code:
        return Interval.point(-np.inf)
    tensor = src if rule is EmptyMax.SRC_LOWEST else dst
    if tensor.dtype.is_float:
        return Interval.point(tensor.dtype.lowest)
    lowest = np.array([tensor.dtype.lowest - tensor.quant.zero_point])
    return dequantized(lowest, tensor.quant, dst.quant.scale, flushes=flushes)


def _early_division(
    windows: Windows, divisor: Array, dst: Destination, numerics: Arithmetic
) -> EarlyDivision | None:
    """None for an implementation that promises to divide last."""
    if numerics.divides_last or numerics.in_window_order:
        return None
    rounds_to_integers = not dst.dtype.is_float or any(isinstance(step, Quantize) for step in dst.post_ops)
    holds_ties = rounds_to_integers and dst.conventions.ties in (Ties.EVEN, Ties.AWAY)
    window = math.prod(float(axis.window) for axis in windows.axes)
    return EarlyDivision(windows.on_data, divisor, window, holds_ties)


def _integer_mean(
    src: Source, dst: Destination, windows: Windows, info: PoolingInfo, numerics: Arithmetic
) -> Bound:
    terms, divisor = src.values(), windows.divisor(info.exclude_padding)
    total = windows.reduce(np.add, terms, 0)
    expected = dst.finish_ratio(total, divisor, src, exact=True)
    sums_floats = numerics.accumulator is None or numerics.accumulator.is_float
    # Dequantizing and requantizing cannot keep ties, so it is open only to a target that leaves them free.
    may_requantize = sums_floats and src.declared_quant is not None and dst.conventions.ties is Ties.EITHER
    if is_copied(src, dst, numerics.flushes_subnormals) and not may_requantize:
        return _exact_mean(total, divisor, expected, dst).loosened(dst.conventions.tolerance)

    size = windows.reduce(np.add, np.abs(terms), 0)
    real = dequantized(
        total,
        src.quant,
        dst.quant.scale,
        divisor=divisor,
        size=size / divisor,
        flushes=numerics.flushes_subnormals,
    )
    if sums_floats:
        # Each tap may be dequantized first, and the sum run in float32.
        largest_sum = size + windows.on_data * abs(src.quant.zero_point)
        exact = is_power_of_two(src.quant.scale) & (largest_sum <= EXACT_INTEGERS)
        summed = np.where(largest_sum <= EXACT_INTEGERS, size, largest_sum)
        error = windows.on_data * UNIT * summed * ~exact
        if early := _early_division(windows, divisor, dst, numerics):
            error += early.rounding(
                largest_sum, exact, 1, lambda: smallest(terms, windows.reduce), DType.FLOAT32
            )
        real = real.grown(error * src.quant.scale / divisor)
    return finish(real, expected, dst)


def _exact_mean(total: Array, divisor: Array, expected: Array, dst: Destination) -> Bound:
    exact = Bound.exactly(expected)
    floor, rest = np.divmod(total, divisor)
    if dst.conventions.ties is Ties.EITHER:
        low, high = dst.saturate(floor + (2 * rest > divisor)), dst.saturate(floor + (2 * rest >= divisor))
    elif dst.conventions.ties is Ties.TRUNCATE:
        truncated_code = dst.saturate(floor + ((rest > 0) & (floor + dst.quant.zero_point < 0)))
        low, high = np.minimum(exact.low, truncated_code), np.maximum(exact.high, truncated_code)
    else:
        return exact
    return Bound(expected, low, high, exact.nan_allowed, exact.number_allowed)


def _float_mean(
    src: Source, dst: Destination, windows: Windows, info: PoolingInfo, numerics: Arithmetic
) -> Bound:
    accumulator = DType.of(
        accumulator_type(numerics.accumulator, src.dtype, default_accumulator(src.dtype, info))
    )
    is_l2, flushes = info.kind is PoolKind.L2, numerics.flushes_subnormals
    terms, divisor = (
        terms_of(src, info.kind).astype(FLOAT64, copy=False),
        windows.divisor(info.exclude_padding),
    )

    early = _early_division(windows, divisor, dst, numerics)
    if numerics.in_window_order and not flushes:
        total, sums = _in_order(terms, windows, accumulator, may_fuse=is_l2)
        overflows = []
    else:
        rounds_terms = is_l2 or accumulator not in (src.dtype, DType.FLOAT32)
        total, sums, up, down = any_order_sum(
            terms,
            windows.on_data,
            windows.reduce,
            accumulator,
            rounds_terms=rounds_terms,
            flushes=flushes,
            early=early,
        )
        if flushes:
            subnormal = np.abs(src.values()) < format_of(src.dtype).smallest_normal
            lost = windows.reduce(np.add, np.where(subnormal, np.abs(terms), 0), 0)
            sums = sums.grown(lost * (1 + windows.on_data * format_of(accumulator).unit))
        if numerics.in_window_order:
            # Where something may flush the order fixes nothing, and the any-order bound stands.
            fixed = (lost == 0) & ~_may_meet_subnormals(terms, windows, accumulator, is_l2)
            in_order, in_order_sums = _in_order(terms, windows, accumulator, may_fuse=is_l2)
            total, sums = np.where(fixed, in_order, total), sums.where(~fixed, in_order_sums)
            up, down = up & ~fixed, down & ~fixed
        overflows = infinities(up, down)

    mean, real = total / divisor, sums.divided(divisor)
    if is_l2:
        mean, real = np.sqrt(mean), real.sqrt()
        if early:
            # The divisor may have a root of its own, or the taps be scaled so that no square overflows.
            real = real.widened(SQRT + DIVIDE)
    return finish(real, dst.finish(mean, exact=True), dst, overflows)


def _in_order(terms: Array, windows: Windows, accumulator: DType, may_fuse: bool) -> tuple[Array, Interval]:
    rounded = cast(terms, accumulator.numpy)
    if not (may_fuse and accumulator is DType.FLOAT32):
        total = windows.sum_in_order(rounded).astype(FLOAT64)
        return total, Interval.point(total)
    # A fused square is not rounded. Sums are monotonic, so those of its two neighbours enclose every mix.
    below = np.where(
        (rounded > terms) & np.isfinite(rounded), np.nextafter(rounded, FLOAT32.type(0)), rounded
    )
    above = np.where(rounded < terms, np.nextafter(rounded, FLOAT32.type(np.inf)), rounded)
    low, total, high = windows.sum_in_order(np.stack([below, rounded, above])).astype(FLOAT64)
    return total, Interval(low, high)


def _may_meet_subnormals(terms: Array, windows: Windows, accumulator: DType, one_sign: bool) -> Array:
    """Terms that cancel leave a subnormal only if one of them has digits below the smallest normal."""
    limits = format_of(accumulator)
    threshold = limits.smallest_normal / (1 if one_sign else limits.unit)
    return windows.reduce(np.logical_or, (terms != 0) & (np.abs(terms) < threshold), False)
