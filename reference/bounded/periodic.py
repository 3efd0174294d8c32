"""Functions that repeat: the sine and its kin, and remainders."""

from functools import partial
from typing import Any

import numpy as np

from clvet.compute.dtypes import Array
from clvet.compute.precision import Functions
from clvet.reference.bounded.array import Bounded, NoRule, either, operands, rule
from clvet.reference.bounded.steps import magnitude, within
from clvet.reference.bounds.interval import UNIT, Interval

_ULPS = 4
"""OpenCL's, for the sine and the cosine."""
_FAST_ERROR = 2.0**-11
"""OpenCL's absolute error under relaxed math."""


def _wave(function: np.ufunc, crest: float, a: Bounded) -> Bounded:
    x = a.as_float()
    p = x.interval

    def reaches(phase: float) -> Array:
        # The margin pays for float64's rounding of the number of turns.
        first, last = ((end - phase) / (2 * np.pi) for end in (p.low, p.high))
        margin = 2.0**-50 * (1 + np.abs(first))
        return np.asarray((p.low < p.high) & ~(np.ceil(first - margin) > last + margin))

    ends = function(p.low), function(p.high)
    low, high = (
        np.where(reaches(crest + np.pi), -1, np.minimum(*ends)),
        np.where(reaches(crest), 1, np.maximum(*ends)),
    )
    size = magnitude(p).high
    result = p.between(low, high, size == np.inf)
    if x.precision.functions is Functions.FAST:
        # The hardware divides by 2 pi in float32 first.
        result = result.grown(_FAST_ERROR + 4 * UNIT * np.fmin(size, 1 / UNIT))
    return x.computed(function(x.value), within(result, 2 * _ULPS))


rule("sin")(partial(_wave, np.sin, np.pi / 2))
rule("cos")(partial(_wave, np.cos, 0))
rule("tan")(lambda x: np.sin(x) / np.cos(x))


def _quotient(x: Bounded, y: Bounded) -> Bounded:
    """`x / y` rounded down, with no error of its own."""
    p, q = x.interval, y.interval
    corners = np.array([np.floor_divide(s, t) for s in (p.low, p.high) for t in (q.low, q.high)])
    undefined = ((q.low <= 0) & (q.high >= 0)) | np.isnan(corners).any(0)
    if not x.is_float and undefined.any():
        raise NoRule("bounded arrays have no rule for dividing integers by what may be zero")
    low, high = np.where(undefined, -np.inf, corners.min(0)), np.where(undefined, np.inf, corners.max(0))
    return x.exact(
        np.floor_divide(x.value, y.value),
        Interval(low, high, undefined | p.nan | q.nan),
        np.float32 if x.is_float else np.int64,
    )


@rule("floor_divide")
def floor_divide(a: Any, b: Any) -> Any:
    x, y = operands(a, b)
    return either(_quotient(x, y), lambda: np.floor(x / y)) if x.is_float else _quotient(x, y)


@rule("remainder")
def remainder(a: Any, b: Any) -> Any:
    """Also as `a - b * floor(a / b)`, whose error is of the size of `a`."""
    x, y = operands(a, b)
    result = x - y * floor_divide(x, y)
    if not x.is_float:
        return result
    # Under an infinite divisor the formula gives NaN, and the remainder does not.
    return either(np.where(np.isinf(y), np.where(x * np.sign(y) < 0, y, x), result), lambda: result)


rule("fmod")(lambda a, b: np.sign(a) * remainder(abs(a), abs(b)))
