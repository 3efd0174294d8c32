"""The elementary functions, at the accuracy that the OpenCL C specification requires."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from clvet.compute.dtypes import Array
from clvet.compute.precision import Functions
from clvet.reference.bounded.arithmetic import multiply, square
from clvet.reference.bounded.array import Bounded, apply, operands, rule
from clvet.reference.bounded.steps import magnitude, may_be_nan, within
from clvet.reference.bounds.interval import UNIT, Interval
from clvet.reference.rounding import FLOAT32, FLOAT64

_ULP = 2
"""In units: an ulp is at most two roundings."""


class Accuracy(NamedTuple):
    ulps: float
    ulps_per_x: float = 0
    absolute: float = 0


class Rising(NamedTuple):
    """A function that rises from `start` to `end`, and is NaN elsewhere."""

    exact: Callable[[Array], Array]
    full: Accuracy
    fast: Accuracy
    """The table for unsafe math, with the formulas that it permits. It holds CUDA's intrinsics."""
    start: float = -np.inf
    end: float = np.inf


@cache
def _erf_series() -> Array:
    """Taylor's coefficients about each multiple of 1/256 up to 6, where erf is 1 in float64."""
    x = np.arange(6 * 256 + 1) / 256
    rows = [np.array([math.erf(node) for node in x]), 2 / math.sqrt(math.pi) * np.exp(-x * x)]
    for n in range(4):
        # From erf'' = -2 x erf'.
        rows.append(-2 * (x * (n + 1) * rows[-1] + n * rows[-2]) / ((n + 1) * (n + 2)))
    return np.array(rows)


def _erf(x: Array) -> Array:
    size = np.minimum(np.abs(np.asarray(x, FLOAT64)), 6)
    node = np.rint(np.nan_to_num(size) * 256).astype(np.intp)
    step, total = size - node / 256, np.zeros(())
    for row in _erf_series()[::-1]:
        total = total * step + row[node]
    return np.asarray(np.copysign(total, x))


FUNCTIONS = {
    "sqrt": Rising(np.sqrt, Accuracy(3), Accuracy(3), start=-0.0),
    # The growth with x admits exp2(x * log2(e)).
    "exp": Rising(np.exp, Accuracy(3, 2), Accuracy(3, 2)),
    "exp2": Rising(np.exp2, Accuracy(3), Accuracy(3, 2)),
    "expm1": Rising(np.expm1, Accuracy(3), Accuracy(8192, absolute=2.0**-21)),
    "log": Rising(np.log, Accuracy(3), Accuracy(3, absolute=2.0**-21), start=0),
    "log2": Rising(np.log2, Accuracy(3), Accuracy(3, absolute=2.0**-21), start=0),
    "log10": Rising(np.log10, Accuracy(3), Accuracy(3, absolute=2.0**-21), start=0),
    "cbrt": Rising(np.cbrt, Accuracy(2), Accuracy(8192)),
    "arcsin": Rising(np.arcsin, Accuracy(4), Accuracy(4096), start=-1, end=1),
    "arctan": Rising(np.arctan, Accuracy(5), Accuracy(4096)),
    # The absolute errors are those of the formulas in exp and log.
    "sinh": Rising(np.sinh, Accuracy(4, 2), Accuracy(8192, absolute=2.0**-21)),
    "arcsinh": Rising(np.arcsinh, Accuracy(4), Accuracy(8192, absolute=2.0**-20)),
    "arccosh": Rising(np.arccosh, Accuracy(4), Accuracy(8192, absolute=2.0**-20), start=1),
    "arctanh": Rising(np.arctanh, Accuracy(5), Accuracy(8192, absolute=2.0**-20), start=-1, end=1),
    "log1p": Rising(np.log1p, Accuracy(2), Accuracy(8192, absolute=2.0**-21 + UNIT), start=-1),
    "tanh": Rising(np.tanh, Accuracy(5), Accuracy(8192)),
    # Vector libraries use a polynomial of Abramowitz and Stegun: 1.5e-7, and a dozen roundings near 1.
    "erf": Rising(_erf, Accuracy(16), Accuracy(16, absolute=2.0**-20)),
}


def erf(x: Any) -> Any:
    """The error function, which NumPy lacks, of a bounded or a plain array."""
    return apply("erf", x) if isinstance(x, Bounded) else _erf(x)


def _rising(function: Rising, a: Bounded) -> Bounded:
    x = a.as_float()
    p, accuracy = x.interval, function.fast if x.precision.functions is Functions.FAST else function.full
    low, high, outside = p.low, p.high, (p.low < function.start) | (p.high > function.end)
    if outside.any():
        meets = (p.high >= function.start) & (p.low <= function.end)
        low = np.where(meets & (low < function.start), function.start, low)
        high = np.where(meets & (high > function.end), function.end, high)
    value = function.exact(x.value)
    least, most = (value if end is x.value else function.exact(end) for end in (low, high))
    ends = p.between(least, most, outside)
    # Beyond 200, an exponential has long overflowed or vanished.
    ulps = accuracy.ulps + (accuracy.ulps_per_x and accuracy.ulps_per_x * np.fmin(magnitude(p).high, 200))
    result = within(ends.grown(accuracy.absolute) if accuracy.absolute else ends, _ULP * ulps)
    return Bounded(value, x.stored(result), FLOAT32, x.precision)


for _name, _function in FUNCTIONS.items():
    rule(_name)(partial(_rising, _function))


@rule("power", "float_power")
def power(a: Any, b: Any) -> Bounded:
    if isinstance(b, int | float) and b in (2, 3):
        base = a if isinstance(b, int) else a.as_float()
        return square(base) if b == 2 else multiply(square(base), base)
    x, y = operands(a, b, floats=True)
    units = np.asarray(_ULP * 16.0)
    if x.precision.functions is Functions.FAST:
        # exp2(y * log2(x)) multiplies the logarithm's absolute error by y.
        units = _ULP * 8192 + np.expm1(np.fmin(magnitude(y.interval).high * 2.0**-21, 200)) / UNIT
    # `**` may take the square root for an exponent of 0.5, which differs at -inf.
    return x.computed(np.float_power(x.value, y.value), within(_powers(x.interval, y.interval), units))


def _powers(p: Interval, q: Interval) -> Interval:
    def corners(*bases: Array) -> tuple[Array, Array]:
        powers = np.array([np.abs(base) ** exponent for base in bases for exponent in (q.low, q.high)])
        return np.fmin.reduce(powers), np.fmax.reduce(powers)

    negative, (least, most) = np.signbit(p.low), corners(np.minimum(p.high, 0), p.low)
    certain, fraction = q.low == q.high, q.low != np.floor(q.low)
    odd = certain & (np.abs(np.fmod(q.low, 2)) == 1)
    # A negative base needs a whole exponent, unless it is -0.0 or -inf.
    defined = ~fraction | (p.high >= 0) | (p.low == -np.inf)
    parts = (
        (~np.signbit(p.high), *corners(np.maximum(p.low, 0), p.high)),
        (negative & (~certain | (defined & ~odd)), least, most),
        (negative & (~certain | odd), -most, -least),
        (((p.low <= 1) & (p.high >= 1)) | ((q.low <= 0) & (q.high >= 0)), 1.0, 1.0),
    )
    low = np.fmin.reduce([np.where(present, end, np.nan) for present, end, _ in parts])
    high = np.fmax.reduce([np.where(present, end, np.nan) for present, _, end in parts])
    return p.between(low, high, may_be_nan(p) | may_be_nan(q) | ((p.low < 0) & (fraction | ~certain)))
