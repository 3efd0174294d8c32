"""An operator's inputs and outputs, declared by their dimensions."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clvet.compute.dtypes import DType
from clvet.compute.errors import Refused
from clvet.compute.options import assign
from clvet.compute.tensor_info import TensorInfo

Extents = Mapping[str, int | tuple[int, ...]]
"""By dimension: its extent, or a tuple for one that stands for several axes."""

REAL = "real"
"""As an operand's `dtype`: the first input's type if that is a float of 16 bits or more, else float32."""
WIDE = "wide"
"""As an operand's `dtype`: float32, or float64 if the first input is."""

_WORD = re.compile(r"(\*|\.\.\.|)([a-z]\w*|)(\??)")


class Dimension(NamedTuple):
    name: str
    many: bool = False
    """Whether it stands for any number of axes."""
    broadcasts: bool = False
    """Whether the operand may have the extent 1 there, and with `many` also fewer axes."""


@dataclass(frozen=True)
class Operand:
    """A tensor that an operator reads or writes.

    `dims` names its axes, as in "... m k". Dimensions of one name have one extent in all operands.
    "*rows" stands for any number of axes. So do "..." and "...rows", which also broadcast as in NumPy;
    the first is named batch. With "m?", this operand may have 1 where an earlier one has m.
    One whose dimensions are all of that kind may also lack leading axes.
    """

    name: str
    dims: str
    _: KW_ONLY
    dtype: str | None = None
    """A type, another operand's name, `REAL` or `WIDE`. None is the first input's type.

    An output may also name an attribute of the options record, which gives one of those."""
    typed: bool = False
    """Whether it may have another type than that. A case gives it as NAME_dtype."""
    types: Sequence[str] = ()
    """Those that it may have. For the first input, by default the record's `types`, or else the floats."""
    optional: bool | str = False
    """True if a case may lack it; or the name of the option that says whether it is there."""
    quantized: bool = False
    """Whether it may have a scale and a zero point. A case gives them as NAME_quant."""
    channel_axis: int | None = None
    """The axis that has a scale for each index, under quantization per channel."""
    block_axis: int | None = None
    """The axis along which blocks share a scale, under quantization per block."""
    image: bool = False
    """Whether it is (N, C, *spatial), with one to three spatial axes, and so has a layout.

    If the first input is, any other "*" dimension has an entry for each spatial axis."""
    may_be_flat: bool = False
    """Whether an image may also be (N, C)."""

    def __post_init__(self) -> None:
        if not self.name.isidentifier() or sum(dimension.many for dimension in self.dimensions) > 1:
            raise ValueError(f"{self.name!r} is no name, or has two dimensions that stand for several axes")
        assign(self, types=tuple(map(DType.of, self.types)))

    @cached_property
    def dimensions(self) -> tuple[Dimension, ...]:
        found = [_WORD.fullmatch(word) for word in self.dims.split()]
        if not all(word and (word[2] or word[1] == "...") and not (word[1] and word[3]) for word in found):
            raise ValueError(f'{self.name} has the dimensions {self.dims!r}; write them as in "... m k"')
        return tuple(
            Dimension(word[2] or "batch", bool(word[1]), word[1] == "..." or bool(word[3]))
            for word in found
            if word
        )

    def shape(self, extents: Extents) -> tuple[int, ...]:
        try:
            parts = [extents[dimension.name] for dimension in self.dimensions]
        except KeyError as name:
            raise TypeError(
                f"no input has {self.name}'s dimension {name}; give it in derived_extents"
            ) from None
        return tuple(n for part in parts for n in (part if isinstance(part, tuple) else (part,)))

    def axes(self, rank: int) -> dict[str, range]:
        """The axes that each dimension stands for, in a tensor of `rank` axes."""
        found, start = {}, 0
        for dimension in self.dimensions:
            stop = start + (rank - len(self.dimensions) + 1 if dimension.many else 1)
            found[dimension.name], start = range(start, stop), stop
        return found

    def extents(self, shape: tuple[int, ...]) -> dict[str, int | tuple[int, ...]]:
        """Raises `Refused` if `shape` has the wrong rank."""
        fixed = sum(not dimension.many for dimension in self.dimensions)
        if all(dimension.broadcasts and not dimension.many for dimension in self.dimensions):
            shape = (1,) * (fixed - len(shape)) + shape
        if self.image and not 3 - self.may_be_flat <= len(shape) <= 5:
            raise Refused(
                "tensor-rank", f"the shape {shape} is not (N, C, *spatial) with one to three spatial axes"
            )
        if len(shape) < fixed or (len(shape) > fixed == len(self.dimensions)):
            raise Refused("tensor-rank", f"{self.name} has the shape {shape}; make it ({self.dims})")
        axes = self.axes(len(shape))
        return {
            name: shape[axes[name].start : axes[name].stop] if many else shape[axes[name].start]
            for name, many, _ in self.dimensions
        }

    def default_dtype(self, earlier: Mapping[str, DType], info: Any = None) -> DType:
        """`earlier` has the types of the operands that it may follow, the first input's first."""
        first = next(iter(earlier.values()))
        named = self.dtype if self.dtype in (None, *earlier) else getattr(info, str(self.dtype), self.dtype)
        if named == WIDE:
            return first if first is DType.FLOAT64 else DType.FLOAT32
        if named == REAL:
            return _real_type(first)
        return first if named is None else earlier.get(named) or DType.of(named)

    def check_quant(self, info: TensorInfo) -> None:
        """Raise `Refused` unless it can be quantized as `info` is."""
        if info.scheme:
            info.scheme.check(info.dtype, info.shape)
            axis, rank = self.channel_axis if info.scheme.block is None else self.block_axis, len(info.shape)
            if axis is None or axis % rank != info.scheme.axis % rank:
                advice = "use one scale" if axis is None else f"use axis {axis}"
                raise Refused(
                    "operand-quant",
                    f"{self.name} takes no scales per {info.scheme} along axis {info.scheme.axis}; {advice}",
                )
        elif info.quant:
            if not self.quantized:
                raise Refused("operand-quant", f"{self.name} takes no quantization")
            info.quant.check(info.dtype)

    def quant_tensors(self, info: TensorInfo, first: DType) -> dict[str, TensorInfo]:
        """The scales and zero points that go with it, where `first` is the first input's type."""
        if info.scheme is None:
            return {}
        shape = info.scheme.scale_shape(info.shape)
        tensors = {f"{self.name}_scale": TensorInfo(shape, _real_type(first))}
        if info.scheme.zero_points:
            tensors[f"{self.name}_zero_point"] = TensorInfo(shape, zero_point_type(info.dtype))
        return tensors


IMAGE_IN = Operand("src", "batch channels *spatial", quantized=True, image=True)
IMAGE_OUT = Operand("dst", "batch channels *size", image=True)


def _real_type(first: DType) -> DType:
    return first if first.is_float and first.size > 1 else DType.FLOAT32


def zero_point_type(dtype: DType) -> DType:
    """That of the tensor, but never packed."""
    return {DType.INT4: DType.INT8, DType.UINT4: DType.UINT8}.get(dtype, dtype)


def broadcasts_to(part: int | tuple[int, ...], whole: int | tuple[int, ...]) -> bool:
    part, whole = (x if isinstance(x, tuple) else (x,) for x in (part, whole))
    return len(part) <= len(whole) and all(a in (1, b) for a, b in zip(part[::-1], whole[::-1], strict=False))


def extents_of(operands: Iterable[Operand], shapes: Mapping[str, tuple[int, ...]]) -> Extents:
    """What the shapes say of each dimension. Raises `Refused` if they disagree.

    An optional operand is broadcast to the others, and never they to it.
    """
    extents: dict[str, int | tuple[int, ...]] = {}
    for operand in (operand for operand in operands if operand.name in shapes):
        shape = shapes[operand.name]
        for (name, many, broadcasts), extent in zip(
            operand.dimensions, operand.extents(shape).values(), strict=True
        ):
            earlier = extents.setdefault(name, extent)
            if many and broadcasts and not operand.optional:
                with suppress(ValueError):
                    extents[name] = np.broadcast_shapes(earlier, extent)
            if extent != earlier and not (broadcasts and broadcasts_to(extent, extents[name])):
                raise Refused(
                    "operand-shape",
                    f"{operand.name} has the shape {shape}, read as ({operand.dims}), "
                    f"but an earlier operand's {name} is {earlier}; make them agree",
                )
    return extents
