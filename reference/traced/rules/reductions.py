"""Reductions, scans and sorts along axes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from clvet.reference.bounded import Bounded, either, variance
from clvet.reference.bounded.casts import is_narrow, stored_as
from clvet.reference.bounded.derived import vector_norm
from clvet.reference.bounded.sorting import argsort
from clvet.reference.bounded.units import finished
from clvet.reference.traced.rules.table import rule

Dims = int | Sequence[int] | None


def axes(x: Bounded, dim: Dims) -> tuple[int, ...]:
    """No `dim`, or an empty one, stands for all."""
    if dim is None or (not isinstance(dim, int) and not dim):
        return tuple(range(x.ndim))
    return (dim,) if isinstance(dim, int) else tuple(dim)


def _cast(x: Bounded, dtype: Any) -> Bounded:
    return x if dtype is None else stored_as(x, dtype)


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(self: Bounded, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Any:
        result = function(_cast(self, dtype), axes(self, dim), keepdims=keepdim)
        # A later scale would count as folded into narrow weights, which this sum does not have.
        return finished(result) if is_narrow(self.dtype) and result.terms else result

    return reduce


def _extreme(pick: Callable[..., Any], find: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(self: Bounded, dim: int | None = None, keepdim: bool = False) -> Any:
        if dim is None:
            return pick(self)
        return pick(self, axes(self, dim), keepdims=keepdim), lambda: _index(find)(self, dim, keepdim)

    return reduce


def _index(find: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, dim, keepdim: find(self, dim, keepdims=keepdim)


def _scan(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, dim, dtype=None: function(_cast(self, dtype), dim)


for _name in "sum", "mean", "prod", "amax", "amin", "any", "all":
    rule(_name)(_reduction(getattr(np, _name)))
rule("max")(_extreme(np.max, np.argmax))
rule("min")(_extreme(np.min, np.argmin))
rule("argmax")(_index(np.argmax))
rule("argmin")(_index(np.argmin))
rule("cumsum")(_scan(np.cumsum))
rule("cumprod")(_scan(np.cumprod))


@rule("cummax")
def _running_maximum(self: Bounded, dim: int) -> Any:
    """The index is that of the last maximum so far."""
    most = np.maximum.accumulate(self, dim)
    places = np.arange(self.shape[dim]).reshape(-1, *(1,) * (self.ndim - 1 - dim % self.ndim))
    return most, np.maximum.accumulate(np.where((self >= most) | np.isnan(self), places, 0), dim)


@rule("cummin")
def _running_minimum(self: Bounded, dim: int) -> Any:
    most, index = _running_maximum(-self, dim)
    return -most, index


@rule("var")
def _variance(self: Bounded, dim: Dims, correction: float | None, keepdim: bool) -> Any:
    return variance(self, axes(self, dim), ddof=1 if correction is None else correction, keepdims=keepdim)


rule("std")(lambda self, dim, correction, keepdim: np.sqrt(_variance(self, dim, correction, keepdim)))


@rule("var_mean")
def _moments(self: Bounded, dim: Dims, correction: float | None, keepdim: bool) -> Any:
    return _variance(self, dim, correction, keepdim), self.mean(axes(self, dim), keepdims=keepdim)


@rule("std_mean")
def _deviation_and_mean(self: Bounded, dim: Dims, correction: float | None, keepdim: bool) -> Any:
    square, mean = _moments(self, dim, correction, keepdim)
    return np.sqrt(square), mean


@rule("linalg_vector_norm")
def _norm(self: Bounded, ord: float, dim: Dims, keepdim: bool) -> Any:
    return vector_norm(self, axis=axes(self, dim), keepdims=keepdim, ord=ord)


@rule("sort")
def _sort(self: Any, dim: int, descending: bool, stable: bool | None = False) -> Any:
    values = np.sort(self, dim)
    index = argsort(self, dim, stable=bool(stable), descending=descending)
    return np.flip(values, dim) if descending else values, index


@rule("topk")
def _top(self: Bounded, k: int, dim: int, largest: bool, sorted: bool) -> Any:
    results = [np.take(x, np.arange(k), dim) for x in _sort(self, dim, largest)]
    if sorted or not k:
        return tuple(results)
    # In any order, each place may hold any of them.
    return tuple(either(x, *(partial(np.roll, x, i, dim) for i in range(1, k))) for x in results)
