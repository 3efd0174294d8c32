"""Adding, multiplying and dividing, element by element."""

from typing import Any

import numpy as np

from clvet.compute.dtypes import Array
from clvet.reference.bounded.array import Bounded, operands, rule
from clvet.reference.bounded.logic import maximum
from clvet.reference.bounded.steps import inverse, magnitude, plus, times
from clvet.reference.bounded.terms import Terms
from clvet.reference.bounds.interval import Interval


@rule("negative")
def negative(x: Bounded) -> Bounded:
    dtype = x.dtype if x.is_float else np.int64
    return Bounded(-x.value, -x.interval, dtype, x.precision, -x.terms if x.terms else None)


@rule("absolute", "fabs")
def absolute(x: Bounded) -> Bounded:
    return x.exact(np.abs(x.value), magnitude(x.interval), x.dtype if x.is_float else np.int64)


@rule("add")
def add(a: Any, b: Any) -> Bounded:
    x, y = operands(a, b)
    value, p, q = x.value + y.value, x.interval, y.interval
    if x.dtype == y.dtype == bool:
        return maximum(x, y)
    if not x.is_float:
        return x.integers(value, p.between(p.low + q.low, p.high + q.high))
    first, second = _open_sum(x, value), _open_sum(y, value)
    if not (first or second):
        return x.computed(value, plus(p, q))
    return _with_terms(x, value, plus(p, q), (first or Terms.of(p)) + (second or Terms.of(q)))


def regroupable(a: Any, b: Any) -> Bounded:
    """`a + b` as the start of a sum, which later terms and factors may join in any order."""
    result = add(a, b)
    if result.is_float and not result.terms:
        x, y = operands(a, b)
        result.terms = Terms.of(x.interval) + Terms.of(y.interval)
    return result


@rule("subtract")
def subtract(a: Any, b: Any) -> Bounded:
    x, y = operands(a, b)
    return add(x, negative(y))


@rule("multiply")
def multiply(a: Any, b: Any) -> Bounded:
    x, y = operands(a, b)
    value, p, q = x.value * y.value, x.interval, y.interval
    if a is b:
        p = q = magnitude(p)
    if not x.is_float:
        corners = np.array([s * t for s in (p.low, p.high) for t in (q.low, q.high)])
        ends = p.between(corners.min(0), corners.max(0))
        return x.exact(value, ends, bool) if x.dtype == y.dtype == bool else x.integers(value, ends)
    for summed, factor in (x, y), (y, x):
        if a is not b and (terms := _open_sum(summed, value)) and _is_scale(factor, value):
            return _with_terms(x, value, times(p, q), terms.scaled(factor.interval))
    return x.computed(value, times(p, q))


@rule("square")
def square(x: Bounded) -> Bounded:
    return multiply(x, x)


@rule("divide")
def divide(a: Any, b: Any) -> Bounded:
    """As a product with the reciprocal, which also holds the quotient."""
    x, y = operands(a, b, floats=True)
    value, factor = x.value / y.value, y.stored(inverse(y.interval))
    if (terms := _open_sum(x, value)) and _is_scale(y, value):
        return _with_terms(x, value, times(x.interval, factor), terms.scaled(factor))
    return x.computed(value, times(x.interval, factor))


@rule("reciprocal")
def reciprocal(x: Bounded) -> Bounded:
    return divide(1, x)


def _open_sum(x: Bounded, result: Array) -> Terms | None:
    """The terms of `x`, unless it is broadcast: a sum that serves many results is finished before them."""
    return x.terms if x.size == result.size else None


def _is_scale(factor: Bounded, result: Array) -> bool:
    """Whether the factor could be known before the sum. That of `x * sigmoid(x)` could not."""
    shared = factor.size == 1 or factor.size < result.size
    return shared or np.array_equal(factor.interval.low, factor.interval.high, equal_nan=True)


def _with_terms(x: Bounded, value: Array, as_written: Interval, terms: Terms) -> Bounded:
    return x.computed(value, as_written.hull(terms.interval(x.precision)), terms)
