"""Which value each tensor holds while a function runs. Writes and shared memory become plain steps here."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily

from clvet.compute.dtypes import Array
from clvet.reference.bounded import NoRule
from clvet.reference.traced.graph import Value
from clvet.reference.traced.tensors import Tensor, to_array, value_like


class _Layout(NamedTuple):
    """Where a tensor's elements lie in its storage."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    storage_offset: int

    @classmethod
    def of(cls, tensor: Tensor) -> "_Layout":
        strides = (stride * (size > 1) for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
        return cls(tuple(tensor.shape), tuple(strides), tensor.storage_offset())

    def order(self, elements: int) -> list[int] | None:
        """The axes from the outermost in, if the tensor holds each of the storage's `elements` once."""
        axes, covered = list(range(len(self.size))), 1
        long = iter(sorted((i for i in axes if self.size[i] > 1), key=lambda i: -self.stride[i]))
        axes = [next(long) if self.size[i] > 1 else i for i in axes]
        for i in reversed(axes):
            if self.size[i] > 1 and self.stride[i] != covered:
                return None
            covered *= self.size[i]
        return axes if covered == elements and not self.storage_offset else None


@dataclass
class _Contents:
    elements: int
    views: dict[_Layout, Value]
    """Those that are known since the last write. The first covers all that was ever written."""


class Memory:
    """Tensors are known by their storage and layout, so every way of making an alias is followed."""

    def __init__(self, add_step: Callable[..., None]) -> None:
        self._add_step = add_step
        self._storages: WeakKeyDictionary[Any, _Contents] = WeakKeyDictionary()
        self._foreign: dict[Any, Any] = {}
        """The storages of the constants, each with a copy from before the function wrote to it."""
        self.constants: dict[Value, Array] = {}

    def bind(self, tensor: Tensor, value: Value) -> None:
        """`tensor` is new, or a new view, and holds `value`."""
        storage = tensor.untyped_storage()
        contents = self._storages.setdefault(storage, _Contents(_elements(tensor), {}))
        contents.views.setdefault(_Layout.of(tensor), value)

    def read(self, tensor: Tensor) -> Value:
        like, layout = value_like(tensor), _Layout.of(tensor)
        if tensor.layout != torch.strided or tensor.is_nested or tensor.is_neg():
            raise NoRule("only dense tensors have rules")
        if not tensor.numel():
            return self._step("empty", like, size=like.shape)
        contents = self._storages.get(tensor.untyped_storage()) or self._constant(tensor)
        if next(iter(contents.views.values())).dtype != like.dtype or contents.elements != _elements(tensor):
            raise NoRule("a tensor whose memory is resized, or read as another type, has no rule")
        if layout not in contents.views:
            if (order := layout.order(contents.elements)) is None:
                value = self._step("as_strided", like, self=self._flat(contents), **layout._asdict())
            else:
                value = self._viewed(self._in_order(contents), tuple(like.shape[i] for i in order))
                value = self._permuted(value, [order.index(i) for i in range(len(order))])
            contents.views[layout] = value
        return contents.views[layout]

    def before_write(self, tensor: Tensor) -> None:
        storage = tensor.untyped_storage()
        if storage in self._foreign and self._foreign[storage] is None:
            with unset_fake_temporarily():
                self._foreign[storage] = storage.clone()

    def write(self, tensor: Tensor, value: Value) -> None:
        storage, layout, elements = tensor.untyped_storage(), _Layout.of(tensor), _elements(tensor)
        if not tensor.numel():
            return
        views = {layout: value}
        if layout.order(elements) is None:
            old = self._flat(self._storages[storage])
            views = {_Layout((elements,), (1,), 0): self._scattered(old, value, layout), **views}
        self._storages[storage] = _Contents(elements, views)

    def restore_constants(self) -> None:
        with unset_fake_temporarily():
            for storage, original in self._foreign.items():
                if original is not None:
                    storage.copy_(original)

    def _constant(self, tensor: Tensor) -> _Contents:
        storage, elements = tensor.untyped_storage(), _elements(tensor)
        if storage.device.type == "meta":
            raise NoRule("the function reads a tensor that is no input and holds no data")
        with unset_fake_temporarily():
            if _Layout.of(tensor).order(elements) is None:
                tensor = tensor.detach().as_strided((elements,), (1,), 0)
            value = value_like(tensor)
            self.constants[value] = to_array(tensor)
        self._foreign[storage] = None
        self.bind(tensor, value)
        return self._storages[storage]

    def _in_order(self, contents: _Contents) -> Value:
        """All elements of a storage in the order of their addresses, in any shape."""
        layout, value = next(iter(contents.views.items()))
        if (order := layout.order(contents.elements)) is not None:
            return self._permuted(value, order)
        like = Value((contents.elements,), value.dtype)
        return self._scattered(self._step("empty", like, size=like.shape), value, layout)

    def _flat(self, contents: _Contents) -> Value:
        value = self._in_order(contents)
        return self._viewed(value, (math.prod(value.shape),))

    def _scattered(self, flat: Value, value: Value, layout: _Layout) -> Value:
        like = Value(flat.shape, flat.dtype)
        return self._step("as_strided_scatter", like, self=flat, src=value, **layout._asdict())

    def _viewed(self, x: Value, size: tuple[int, ...]) -> Value:
        return x if size == x.shape else self._step("view", Value(size, x.dtype), self=x, size=size)

    def _permuted(self, x: Value, dims: list[int]) -> Value:
        like = Value(tuple(x.shape[i] for i in dims), x.dtype)
        return x if dims == sorted(dims) else self._step("permute", like, self=x, dims=dims)

    def _step(self, op: str, result: Value, /, **arguments: Any) -> Value:
        self._add_step(op, arguments, (result,))
        return result


def _elements(tensor: Tensor) -> int:
    return int(tensor.untyped_storage().nbytes() // tensor.element_size())
