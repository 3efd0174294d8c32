"""Sorting. NaN comes after every number."""

from typing import Any

import numpy as np

from clvet.compute.dtypes import Array
from clvet.reference.bounded.array import Bounded, rule
from clvet.reference.bounded.steps import may_be_nan, ranking
from clvet.reference.bounds.interval import Interval


@rule(np.sort)
def sort(x: Bounded, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Bounded:
    """The k-th smallest rises with every element, so it lies between those of the two ends."""
    p = x.interval
    low, high = np.sort(p.low, axis), np.sort(np.where(may_be_nan(p), np.nan, p.high), axis)
    nan = np.isnan(high)
    ends = Interval(low, np.where(nan & ~np.isnan(low), np.inf, high), nan)
    return x.exact(np.sort(x.value, axis), ends, x.dtype)


@rule(np.argsort)
def argsort(
    x: Bounded, axis: int = -1, kind: Any = None, *, stable: Any = None, descending: bool = False
) -> Bounded:
    """Elements whose intervals overlap may come in any order. So may equal ones, unless `stable`."""
    keys = *ranking(x.interval), ranking(Interval(x.value, x.value))[0]
    low, high, value = (np.moveaxis(key, axis, -1) for key in keys)
    if descending:
        low, high, value = -high, -low, -value
    order = np.argsort(low, stable=True)
    low, high = np.take_along_axis(low, order, -1), np.take_along_axis(high, order, -1)
    opens = np.ones(low.shape, bool)
    opens[..., 1:] = low[..., 1:] > np.maximum.accumulate(high, -1)[..., :-1]
    starts, run = np.flatnonzero(opens), np.cumsum(opens).reshape(low.shape) - 1

    def over_runs(combine: np.ufunc, values: Array) -> Array:
        return np.asarray(combine.reduceat(values.ravel(), starts)[run])

    settled = over_runs(np.logical_and, low == high) & bool(stable or kind in ("stable", "mergesort"))
    first, last = (
        np.moveaxis(np.where(settled, order, over_runs(pick, order)), -1, axis).astype(np.float64)
        for pick in (np.minimum, np.maximum)
    )
    return x.integers(np.moveaxis(np.argsort(value, stable=True), -1, axis), Interval(first, last))


@rule(np.median)
def _median(x: Bounded, axis: int | None = None, *, keepdims: bool = False) -> Any:
    ordered, along = sort(x, axis), axis or 0
    n = ordered.shape[along]
    low, high, last = (np.take(ordered, i, along) for i in ((n - 1) // 2, n // 2, n - 1))
    result = np.where(np.isnan(last), np.nan, low if n % 2 else (low + high) / 2)
    return result.reshape(np.max(x.value, axis, keepdims=keepdims).shape)
