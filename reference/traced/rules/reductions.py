"""Reductions, scans and sorts along axes, and softmax."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from clvet.reference.bounded import Bounded, either, log_softmax, logsumexp, softmax, variance
from clvet.reference.bounded.casts import is_narrow, stored_as
from clvet.reference.bounded.derived import vector_norm
from clvet.reference.bounded.sorting import argsort
from clvet.reference.traced.rules.table import rule

Dims = int | Sequence[int] | None


def axes(x: Bounded, dim: Dims) -> tuple[int, ...]:
    """No `dim`, or an empty one, stands for all."""
    if dim is None or not x.ndim or (not isinstance(dim, int) and not dim):
        return tuple(range(x.ndim))
    return (dim,) if isinstance(dim, int) else tuple(dim)


def _cast(x: Bounded, dtype: Any) -> Bounded:
    return x if dtype is None else stored_as(x, dtype)


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(self: Bounded, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Any:
        return function(_cast(self, dtype), axes(self, dim), keepdims=keepdim)

    return reduce


def _extreme(pick: Callable[..., Any], find: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(self: Bounded, dim: int | None = None, keepdim: bool = False) -> Any:
        if dim is None:
            return pick(self)
        return pick(self, axes(self, dim), keepdims=keepdim), _index(find)(self, dim, keepdim)

    return reduce


def _index(find: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, dim, keepdim: find(self, dim if self.ndim else None, keepdims=keepdim)


def _scan(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, dim, dtype=None: function(_cast(self, dtype), dim) if self.ndim else self


for _name in "sum", "mean", "prod", "amax", "amin", "any", "all":
    rule(_name)(_reduction(getattr(np, _name)))
rule("max")(_extreme(np.max, np.argmax))
rule("min")(_extreme(np.min, np.argmin))
rule("argmax")(_index(np.argmax))
rule("argmin")(_index(np.argmin))
rule("cumsum")(_scan(np.cumsum))
rule("cumprod")(_scan(np.cumprod))


def _prefixes(x: Any, dim: int) -> Any:
    """With a new last axis that holds the elements up to each one along `dim`, nearest first, then -inf."""
    n = x.shape[dim]
    back = np.arange(n)[:, None] - np.arange(n)
    lines = np.where(back >= 0, np.moveaxis(x, dim, -1)[..., back], -np.inf)
    return np.moveaxis(lines, -2, dim % x.ndim)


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


rule("logcumsumexp _logcumsumexp")(lambda self, dim: logsumexp(_prefixes(self, dim)))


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


rule("_softmax")(lambda self, dim, half_to_float: softmax(self, axes(self, dim)))
rule("_log_softmax")(lambda self, dim, half_to_float: log_softmax(self, axes(self, dim)))


@rule("_safe_softmax")
def _safe_softmax(self: Bounded, dim: int) -> Any:
    return np.where(np.all(self == -np.inf, dim, keepdims=True), 0, softmax(self, dim))


@rule("logsumexp")
def _logsumexp(self: Any, dim: Dims, keepdim: bool) -> Any:
    along = axes(self, dim)
    stored: Callable[[Any], Any] = partial(stored_as, dtype=self.dtype)
    result = logsumexp(self, along, keepdims=True)
    if is_narrow(self.dtype):
        # PyTorch takes it in steps, and rounds each.
        most = np.nan_to_num(self.max(along, keepdims=True), posinf=0, neginf=0)
        total = stored(np.exp(stored(self - most))).sum(along, keepdims=True)
        result = either(result, lambda: stored(np.log(stored(total))) + most)
    return result if keepdim else np.squeeze(result, along)


@rule("_softmax_backward_data")
def _softmax_gradient(grad_output: Any, output: Any, dim: int, input_dtype: Any, total: Any = None) -> Any:
    """`total` is the sum of the products in another form."""
    # On a GPU, PyTorch stores the products.
    products = stored_as(grad_output * output, output.dtype)
    summed = products.sum(dim, keepdims=True)
    summed = summed if total is None else either(summed, lambda: total)
    return either(output * (grad_output - summed), lambda: products - output * summed)


@rule("_log_softmax_backward_data")
def _log_softmax_gradient(grad_output: Any, output: Any, dim: int, input_dtype: Any) -> Any:
    return grad_output - np.exp(output) * grad_output.sum(dim, keepdims=True)
