"""Making tensors, and moving their elements."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clvet.compute.dtypes import Array
from clvet.compute.precision import Precision
from clvet.reference.bounded import Bounded, NoRule, bounded, either
from clvet.reference.bounded.indexing import along_axis, put_at
from clvet.reference.bounded.moving import unwritten
from clvet.reference.traced.rules.table import accumulated, rule, scaled

rule("view")(lambda self, size: self.reshape(size))
rule("expand")(lambda self, size: np.broadcast_to(self, size))
rule("permute")(lambda self, dims: self.transpose(dims))
rule("slice")(lambda self, dim, start, end, step: self[_along(self, dim, slice(start, end, step))])
rule("cat")(lambda tensors, dim: np.concatenate(tensors, dim))
rule("flip")(lambda self, dims: np.flip(self, tuple(dims)))
rule("repeat")(lambda self, repeats: np.tile(self, repeats))
rule("roll")(lambda self, shifts, dims: np.roll(self, tuple(shifts), tuple(dims) or None))
rule("tril")(lambda self, diagonal: np.tril(self, diagonal))
rule("triu")(lambda self, diagonal: np.triu(self, diagonal))
rule("index")(lambda self, indices: self[_index(indices)])
rule("index_select")(lambda self, dim, index: self[_along(self, dim, index.reshape(-1))])
rule("gather")(lambda self, dim, index, sparse_grad: self[along_axis(index, dim)])
rule("scatter_add")(lambda self, dim, index, src: accumulated(self, along_axis(index, dim), _cut(src, index)))
rule("index_copy")(lambda self, dim, index, source: put_at(self, _along(self, dim, index), source))
rule("index_fill")(lambda self, dim, index, value: put_at(self, _along(self, dim, index), value))
rule("as_strided")(lambda self, size, stride, storage_offset: self[_addresses(size, stride, storage_offset)])

rule("empty")(lambda size, precision: np.broadcast_to(unwritten(precision), size))
rule("full")(lambda size, fill_value: np.full(size, fill_value))
rule("eye")(lambda n, m=None: np.eye(n, m))


def _whole_for(dtype: Any, *numbers: Any) -> Any:
    """A range of integers truncates its arguments, not its elements."""
    return (
        [x if isinstance(x, Bounded) else int(x) for x in numbers]
        if dtype is not None and dtype.kind in "iu"
        else numbers
    )


@rule("arange")
def _arange(end: float, precision: Precision, start: float = 0, step: float = 1, dtype: Any = None) -> Any:
    start, end, step = _whole_for(dtype, start, end, step)
    return start + step * bounded(np.arange(max(math.ceil((end - start) / step), 0)), precision)


@rule("linspace")
def _linspace(start: Any, end: Any, steps: int, precision: Precision, dtype: Any = None) -> Any:
    start, end = _whole_for(dtype, start, end)
    index, step = bounded(np.arange(steps), precision), (end - start) / max(steps - 1, 1)
    return either(start + step * index, lambda: end - step * (max(steps - 1, 1) - index))


@rule("constant_pad_nd")
def _pad(self: Any, pad: Sequence[int], value: float) -> Any:
    widths = [(0, 0)] * (self.ndim - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2], strict=True))
    padded = np.pad(self, np.maximum(widths, 0), constant_values=value)
    # A negative width cuts.
    return padded[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in widths)]


@rule("as_strided_scatter")
def _write(
    self: Bounded, src: Bounded, size: Sequence[int], stride: Sequence[int], storage_offset: int
) -> Any:
    return put_at(self, (_addresses(size, stride, storage_offset),), src)


@rule("scatter")
def _scatter(self: Any, dim: int, index: Any, src: Any = None, value: Any = None, reduce: Any = None) -> Any:
    if reduce not in (None, "add"):
        raise NoRule(f"reduce={reduce!r} has no rule")
    return (accumulated if reduce else put_at)(
        self, along_axis(index, dim), value if src is None else _cut(src, index)
    )


@rule("index_add")
def _index_add(self: Bounded, dim: int, index: Bounded, source: Bounded, alpha: float) -> Any:
    return accumulated(self, _along(self, dim, index.reshape(-1)), scaled(source, alpha))


@rule("index_put")
def _index_put(self: Bounded, indices: Sequence[Any], values: Bounded, accumulate: bool) -> Any:
    *before, last = indices
    if last is not None and last.dtype == bool and all(x is None for x in before) and values.size == 1:
        mask = last.reshape(*last.shape, *(1,) * (self.ndim - last.ndim - len(before)))
        return np.where(mask, self + values.reshape(()) if accumulate else values.reshape(()), self)
    return (accumulated if accumulate else put_at)(self, _index(indices), values)


def _along(x: Bounded, dim: int, index: Any) -> tuple[Any, ...]:
    return (*(slice(None),) * (dim % x.ndim), index)


def _index(indices: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(slice(None) if x is None else x.astype(bool) if x.dtype == np.uint8 else x for x in indices)


def _cut(src: Bounded, index: Bounded) -> Bounded:
    return src[tuple(map(slice, index.shape))]


def _addresses(size: Sequence[int], stride: Sequence[int], offset: int) -> Array:
    steps = zip(np.indices(size, sparse=True), stride, strict=True)
    return np.asarray(offset + sum(index * step for index, step in steps))
