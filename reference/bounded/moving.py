"""Indexing, reshaping and joining, which move elements and leave their intervals as they are."""

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from clvet.compute.dtypes import Array
from clvet.compute.precision import Precision
from clvet.reference.bounded.array import Bounded, Move, NoRule, bounded, common_dtype, either, operands, rule
from clvet.reference.bounded.logic import where
from clvet.reference.bounded.steps import is_point
from clvet.reference.bounded.terms import Terms
from clvet.reference.bounds.interval import Interval

_MOST_CHOICES = 2**16


@rule("moved")
def moved(x: Bounded, move: Move) -> Bounded:
    def part(array: Array | bool) -> Array:
        return move(np.broadcast_to(array, x.shape))

    def interval(p: Interval) -> Interval:
        return Interval(part(p.low), part(p.high), part(p.nan), p.flushes)

    terms = None
    if t := x.terms:
        gains, losses, count, quantum = map(part, (t.gains, t.losses, t.count, t.quantum))
        terms = Terms(interval(t.total), gains, losses, count, quantum, t.scalings)
    result = Bounded(move(x.value), interval(x.interval), x.dtype, x.precision, terms)
    if np.may_share_memory(result.value, x.value):
        x.add_view(result, move)
    return result


def plain(index: Any, definition: bool = False) -> Any:
    """An index or an argument, with each bounded array in it as its one value, or as the `definition`'s."""
    if isinstance(index, tuple):
        return tuple(plain(part, definition) for part in index)
    if not isinstance(index, Bounded):
        return index
    if index.is_float or not (is_point(index.interval) or (definition and index.dtype != bool)):
        raise NoRule("bounded arrays have no rule for an index that rounding may change; use np.where")
    return index.value.astype(index.dtype)


def choices(index: Any) -> Iterator[Any]:
    """Plain indices among which each element of `index` takes every value that it may have."""
    if isinstance(index, tuple):
        yield from itertools.product(*map(choices, index))
    elif isinstance(index, Bounded) and not index.is_float and index.dtype != bool:
        low, high = index.interval.low, index.interval.high
        if (spread := (high - low).max(initial=0)) > _MOST_CHOICES:
            raise NoRule(
                f"bounded arrays have no rule for an index that may have over {_MOST_CHOICES} values"
            )
        for step in range(int(spread) + 1):
            yield np.minimum(low + step, high).astype(np.intp)
    else:
        yield plain(index)


def _picked(a: Any, index: Any, pick: Callable[[Array, Any], Array]) -> Any:
    x = a if isinstance(a, Bounded) else bounded(a, index.precision)

    def picked(choice: Any) -> Bounded:
        return moved(x, lambda array: pick(array, choice))

    others = list(choices(index))
    first = picked(plain(index, definition=True))
    return first if len(others) == 1 else either(first, *(partial(picked, choice) for choice in others))


def _call(function: Callable[..., Any], a: Any, /, *args: Any, **options: Any) -> Bounded:
    # The order in memory is not the same for a value and its interval.
    orders = {value.upper() for value in (*args, *options.values()) if isinstance(value, str)}
    if options.get("out") is not None or orders & {"A", "K"}:
        raise NoRule(f"bounded arrays have no rule for {function.__name__} with out or order A or K")
    if not isinstance(a, Bounded):
        a = bounded(a, next(x.precision for x in (*args, *options.values()) if isinstance(x, Bounded)))
    named = {name: plain(value) for name, value in options.items()}
    return moved(a, lambda array: function(array, *plain(args), **named))


_FUNCTIONS = """atleast_1d atleast_2d broadcast_to copy diag diagonal expand_dims flip fliplr flipud
    matrix_transpose moveaxis ravel repeat reshape roll rot90 squeeze swapaxes tile transpose tril triu"""

for _function in sliding_window_view, *(getattr(np, name) for name in _FUNCTIONS.split()):
    rule(_function)(partial(_call, _function))
for _method in "reshape", "transpose", "flatten":
    rule(_method)(partial(_call, getattr(np.ndarray, _method)))
rule("getitem")(lambda x, index: _picked(x, index, operator.getitem))
rule(np.take)(
    lambda a, indices, axis=None, *, mode="raise": _picked(a, indices, partial(np.take, axis=axis, mode=mode))
)
rule(np.take_along_axis)(
    lambda arr, indices, axis=-1: _picked(arr, indices, partial(np.take_along_axis, axis=axis))
)
rule("T")(partial(_call, np.transpose))
rule("mT")(partial(_call, np.matrix_transpose))
rule("positive")(partial(_call, np.copy))
rule(np.shape)(lambda x: x.shape)
rule("itemsize")(lambda x: x.dtype.itemsize)
rule(np.result_type)(
    lambda *given: np.result_type(*(x.dtype if isinstance(x, Bounded) else x for x in given))
)
rule(np.ndim)(lambda x: x.ndim)
rule(np.size)(lambda x, axis=None: np.size(x.value, axis))


def _parts(function: Callable[..., Any], x: Bounded, *args: Any, **options: Any) -> list[Bounded]:
    def part(i: int, array: Array) -> Array:
        return np.asarray(function(array, *args, **options)[i])

    return [moved(x, partial(part, i)) for i in range(len(function(x.value, *args, **options)))]


for _function in np.split, np.array_split, np.hsplit, np.vsplit:
    rule(_function)(partial(_parts, _function))


@rule(np.broadcast_arrays)
def broadcast(*values: Any) -> tuple[Any, ...]:
    shape = np.broadcast_shapes(*map(np.shape, values))
    return tuple(np.broadcast_to(x, shape) for x in values)


def _combined(combine: Callable[[list[Array]], Array], values: Sequence[Any]) -> Bounded:
    arrays = operands(*values)
    low, high, nan = (combine([getattr(x.interval, name) for x in arrays]) for name in ("low", "high", "nan"))
    value = combine([x.value for x in arrays])
    return Bounded(value, Interval(low, high, nan), common_dtype(*arrays), arrays[0].precision)


rule(np.concatenate)(lambda arrays, axis=0: _combined(partial(np.concatenate, axis=axis), arrays))
rule(np.append)(lambda arr, values, axis=None: _combined(partial(np.concatenate, axis=axis), (arr, values)))
for _function in np.hstack, np.vstack, np.dstack, np.column_stack:
    rule(_function)(partial(_combined, _function))
rule(np.stack)(lambda arrays, axis=0: _combined(partial(np.stack, axis=axis), arrays))


@rule("setitem")
def assigned(x: Bounded, index: Any, values: Any) -> Bounded:
    def assign(arrays: list[Array]) -> Array:
        result = arrays[0].copy()
        result[plain(index)] = arrays[1]
        return result

    return _combined(assign, (x, operands(values, x)[0].astype(x.dtype)))


@rule(np.pad)
def pad(x: Bounded, pad_width: Any, mode: Any = "constant", *, constant_values: float = 0) -> Any:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap") or np.ndim(constant_values):
        raise NoRule("bounded arrays have a rule for pad only where it copies elements or one constant")
    padded = _call(np.pad, x, pad_width, mode)
    if mode != "constant":
        return padded
    return where(np.pad(np.ones(x.shape, bool), pad_width), padded, full_like(padded, constant_values))


@rule(np.full_like)
def full_like(x: Bounded, fill_value: Any, dtype: DTypeLike | None = None, *, shape: Any = None) -> Any:
    fill = operands(fill_value, x)[0].astype(x.dtype if dtype is None else dtype)
    return np.broadcast_to(fill, x.shape if shape is None else shape).copy()


def unwritten(precision: Precision) -> Bounded:
    """An element of memory that may hold anything."""
    return Bounded(0, Interval(np.array(-np.inf), np.array(np.inf), True), np.float32, precision)


rule(np.empty_like)(
    lambda x, dtype=None, *, shape=None: full_like(x, unwritten(x.precision), dtype, shape=shape)
)
rule(np.zeros_like)(lambda x, dtype=None, *, shape=None: full_like(x, 0, dtype, shape=shape))
rule(np.ones_like)(lambda x, dtype=None, *, shape=None: full_like(x, 1, dtype, shape=shape))
