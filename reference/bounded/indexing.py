"""Writing and adding at indices. An index that rounding may change stands for each value in its interval."""

from typing import Any

import numpy as np

from clvet.compute.dtypes import Array
from clvet.reference.bounded.array import Bounded, common_dtype, operands, rule
from clvet.reference.bounded.moving import choices, plain
from clvet.reference.bounded.reductions import from_terms
from clvet.reference.bounded.steps import may_be_nan
from clvet.reference.bounded.terms import Terms
from clvet.reference.bounds.interval import Interval


def _places(x: Bounded, index: Any) -> tuple[Array, Array, Array]:
    """The flat places that the definition reaches, those of each choice, and where the choices agree."""
    flat = np.arange(x.size).reshape(x.shape)
    possible = np.array([flat[choice] for choice in choices(index)])
    return np.asarray(flat[plain(index, definition=True)]), possible, (possible == possible[0]).all(0)


def _combined(size: int, places: Array, combine: np.ufunc, values: Array, empty: Any) -> Array:
    result = np.full(size, empty, np.asarray(values).dtype)
    combine.at(result, places.ravel(), np.broadcast_to(values, places.shape).ravel())
    return result


@np.errstate(all="ignore")
def added_at(a: Any, index: Any, values: Any) -> Bounded:
    """A copy of `a` after `np.add.at(a, index, values)`, whose terms may come in any order."""
    x, y = operands(a, values)
    places, possible, certain = _places(x, index)
    q = y.interval if certain.all() else y.interval.where(certain, y.interval.hull(Interval.point(0)))
    # A choice counts once, though the last one is repeated to fill the array.
    possible[1:][possible[1:] == possible[:-1]] = x.size

    def reduce(combine: np.ufunc, terms: Array, empty: float) -> Array:
        return _combined(x.size + 1, possible, combine, terms, empty)[:-1].reshape(x.shape)

    value = x.value + _combined(x.size, places, np.add, y.value, 0).reshape(x.shape)
    return from_terms(x, value, Terms.of(x.interval) + Terms.of(q, reduce))


@np.errstate(all="ignore")
def put_at(a: Any, index: Any, values: Any) -> Bounded:
    """A copy of `a` after `a[index] = values`. Of several writes to one place, any may come last."""
    x, y = operands(a, values)
    places, possible, certain = _places(x, index)
    value, q = x.value.flatten(), y.interval
    value[places] = y.value

    def reduce(combine: np.ufunc, terms: Array, empty: float) -> Array:
        return _combined(x.size, possible, combine, terms, empty).reshape(x.shape)

    low, high = reduce(np.fmin, q.low, np.nan), reduce(np.fmax, q.high, np.nan)
    new = Interval(low, high, reduce(np.logical_or, may_be_nan(q), False))
    surely, possibly = reduce(np.logical_or, certain, False), reduce(np.logical_or, np.array(True), False)
    interval = new.where(surely, new.hull(x.interval).where(possibly, x.interval))
    return Bounded(value.reshape(x.shape), interval, common_dtype(x, y), x.precision)


def along_axis(index: Any, axis: int) -> tuple[Any, ...]:
    """Each element's own position, but `index` along `axis`."""
    grid = np.indices(index.shape, sparse=True)
    return tuple(index if i == axis % index.ndim else own for i, own in enumerate(grid))


@rule(np.put_along_axis)
def _put_along_axis(arr: Bounded, indices: Any, values: Any, axis: int) -> None:
    shape = [
        m if i == axis % arr.ndim else n
        for i, (n, m) in enumerate(zip(arr.shape, indices.shape, strict=True))
    ]
    arr.overwrite(put_at(arr, along_axis(np.broadcast_to(indices, shape), axis), values))


@rule("add.at")
def _add_at(a: Bounded, indices: Any, b: Any) -> None:
    a.overwrite(added_at(a, indices, b))
