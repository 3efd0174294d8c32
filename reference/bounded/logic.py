"""Comparing and choosing. Where the intervals leave a comparison open, either side is right."""

from functools import partial
from typing import Any

import numpy as np

from clvet.compute.dtypes import Array
from clvet.reference.bounded.array import Bounded, NoRule, common_dtype, operands, rule
from clvet.reference.bounded.steps import is_point, may_be_nan
from clvet.reference.bounds.interval import Interval
from clvet.reference.rounding import FLOAT64


@rule("maximum")
def maximum(a: Any, b: Any) -> Bounded:
    x, y = operands(a, b)
    return x.exact(np.maximum(x.value, y.value), x.interval.maximum(y.interval), common_dtype(x, y))


@rule("minimum")
def minimum(a: Any, b: Any) -> Bounded:
    x, y = operands(a, b)
    return x.exact(np.minimum(x.value, y.value), x.interval.minimum(y.interval), common_dtype(x, y))


def _boolean(x: Bounded, value: Array, surely: Array, possibly: Array) -> Bounded:
    return x.exact(value, Interval(np.asarray(surely, FLOAT64), np.asarray(possibly, FLOAT64)), bool)


def truth(x: Bounded) -> Bounded:
    result: Bounded = x if x.dtype == bool else x != 0
    return result


@rule("logical_not")
def logical_not(a: Bounded) -> Bounded:
    x = truth(a)
    return _boolean(x, x.value == 0, x.interval.high == 0, x.interval.low == 0)


def _ordered(compare: np.ufunc, a: Any, b: Any) -> Bounded:
    x, y = operands(a, b)
    p, q = x.interval, y.interval
    surely = compare(p.high, q.low) & ~may_be_nan(p) & ~may_be_nan(q)
    return _boolean(x, compare(x.value, y.value), surely, compare(p.low, q.high))


rule("less")(lambda a, b: _ordered(np.less, a, b))
rule("less_equal")(lambda a, b: _ordered(np.less_equal, a, b))
rule("greater")(lambda a, b: _ordered(np.less, b, a))
rule("greater_equal")(lambda a, b: _ordered(np.less_equal, b, a))
rule("equal")(lambda a, b: minimum(_ordered(np.less_equal, a, b), _ordered(np.less_equal, b, a)))
rule("not_equal")(lambda a, b: logical_not(np.equal(a, b)))
rule("isnan")(lambda x: _boolean(x, np.isnan(x.value), np.isnan(x.interval.low), may_be_nan(x.interval)))
rule("signbit")(
    lambda x: _boolean(x, np.signbit(x.value), x.interval.high < 0, ~(x.interval.low > 0) | x.interval.nan)
)
rule("isinf")(lambda x: abs(x) == np.inf)
rule("isfinite")(lambda x: abs(x) < np.inf)


def _bitwise(function: np.ufunc, logical: np.ufunc, *values: Any) -> Any:
    arrays = operands(*values)
    if all(x.dtype == bool for x in arrays):
        return logical(*arrays)
    if any(x.is_float or not is_point(x.interval) for x in arrays):
        raise NoRule(
            f"bounded arrays have a rule for {function.__name__} on booleans and exact integers only"
        )
    value = function(*(x.value.astype(x.dtype) for x in arrays))
    return arrays[0].exact(value, Interval.point(value), value.dtype)


rule("logical_and")(lambda a, b: minimum(*map(truth, operands(a, b))))
rule("logical_or")(lambda a, b: maximum(*map(truth, operands(a, b))))
rule("bitwise_and")(partial(_bitwise, np.bitwise_and, np.logical_and))
rule("bitwise_or")(partial(_bitwise, np.bitwise_or, np.logical_or))
rule("bitwise_xor")(partial(_bitwise, np.bitwise_xor, np.logical_xor))
rule("invert")(partial(_bitwise, np.invert, np.logical_not))


@rule(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for limit, pick in (a_min, np.maximum), (min, np.maximum), (a_max, np.minimum), (max, np.minimum):
        a = a if limit is None else pick(a, limit)
    return a.copy()


@rule(np.where)
def where(condition: Any, a: Any, b: Any) -> Bounded:
    # As a boolean, the condition has a say in the precision but none in the type.
    x, y, test = operands(a, b, truth(condition) if isinstance(condition, Bounded) else np.bool_(condition))
    p, q = x.interval, y.interval
    interval = p.where(test.interval.low == 1, q.where(test.interval.high == 0, p.hull(q)))
    return x.exact(np.where(test.value, x.value, y.value), interval, common_dtype(x, y))
