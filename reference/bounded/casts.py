"""Changing the type, and rounding to whole numbers."""

from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from clvet.compute.dtypes import FLOAT8_TYPES, DType
from clvet.reference.bounded.array import Bounded, NoRule, check_integers, rule
from clvet.reference.bounded.logic import truth
from clvet.reference.bounded.steps import SLACK, may_be_nan, within
from clvet.reference.bounds.interval import Interval
from clvet.reference.rounding import FLOAT64, cast, format_of

_NARROW = {dtype.numpy for dtype in (DType.FLOAT16, DType.BFLOAT16, *FLOAT8_TYPES)}


@rule(np.astype)
def astype(x: Bounded, dtype: DTypeLike | DType, *, copy: bool = True) -> Bounded:
    target = dtype.numpy if isinstance(dtype, DType) else np.dtype(dtype)
    if target == np.bool_:
        x = truth(x)
        return x.exact(x.value, x.interval, bool)
    if "int" in target.name:
        return _to_integer(x, target)
    if not (target.name in ("float64", "float32") or is_narrow(target)):
        raise NoRule(f"bounded arrays have no rule for a cast to {target}")
    x = x.as_float()
    p = x.interval
    if target.itemsize >= 4:
        return Bounded(x.value, p, target, x.precision, x.terms)
    return x.exact(cast(x.value, target).astype(FLOAT64), x.stored(_narrowed(p, target)), target)


def is_narrow(dtype: object) -> bool:
    return dtype in _NARROW


def _narrowed(p: Interval, dtype: np.dtype[Any]) -> Interval:
    """Rounding is monotonic, so the ends suffice."""
    if dtype.itemsize > 1:
        # A fused kernel may skip the rounding.
        low, high = (cast(end, dtype).astype(FLOAT64) for end in (p.low, p.high))
        return p.between(np.minimum(p.low, low), np.maximum(p.high, high)).flushed(DType.FLOAT32)
    # A cast to fp8 quantizes, so it may not be skipped. Beyond the type's range it may also saturate.
    largest = format_of(DType.of(dtype)).largest
    low, high, least, most = (
        cast(np.asarray(end), dtype).astype(FLOAT64)
        for end in (p.low, p.high, *np.clip([p.low, p.high], -largest, largest))
    )
    return p.between(np.fmin(low, least), np.fmax(high, most), np.isnan(low) | np.isnan(high))


def stored_as(x: Bounded, dtype: np.dtype[Any]) -> Bounded:
    """A step's result, which an unfused implementation stores in `dtype`. The value stays unrounded."""
    if x.dtype == dtype:
        return x
    if not is_narrow(dtype):
        return astype(x, dtype)
    x = x.as_float()
    return Bounded(x.value, _narrowed(x.interval, dtype), dtype, x.precision, x.terms)


def anywhere_rounded(x: Bounded, dtype: np.dtype[Any]) -> Bounded:
    """`x`, which may be rounded to `dtype` before or after it is scaled."""
    limits = format_of(DType.of(dtype))
    return x.exact(x.value, within(x.interval, 1, limits), x.dtype)


def folded(x: Bounded, dtype: np.dtype[Any], where: ArrayLike = True) -> Bounded:
    """A scaled sum, whose scale may be folded into weights that are then stored as `dtype`."""
    if not (x.terms and is_narrow(dtype)):
        return x
    error = SLACK * format_of(DType.of(dtype)).unit * (x.terms.gains + x.terms.losses) * where
    return Bounded(x.value, x.interval.grown(error), x.dtype, x.precision, x.terms)


def _to_integer(x: Bounded, dtype: np.dtype[Any]) -> Bounded:
    """Truncates. Beyond the type's range and for NaN, implementations differ, so any code is right."""
    limits, p = ml_dtypes.iinfo(dtype), x.interval  # type: ignore[no-untyped-call]
    least, most = float(limits.min), float(limits.max)
    low, high = np.trunc(p.low), np.trunc(p.high)
    undefined = may_be_nan(p) | (low < least) | (high > most)
    check_integers(np.where(undefined, 0, low), np.where(undefined, 0, high))
    # The largest int64 is no float64, and the next one above it is no int64.
    most = min(most, np.nextafter(2.0**63, 0))
    low, high = np.where(undefined, least, low), np.where(undefined, most, high)
    return x.exact(np.clip(np.nan_to_num(np.trunc(x.value)), least, most), Interval(low, high), dtype)


def _whole(function: np.ufunc, x: Bounded) -> Bounded:
    ends = x.interval.between(function(x.interval.low), function(x.interval.high))
    return x.exact(function(x.value), ends, x.dtype)


for _function in np.rint, np.floor, np.ceil, np.trunc:
    rule(_function.__name__)(partial(_whole, _function))
