"""One kernel launch and its arguments, described without a device."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from clvet.compute.dtypes import Array, DType
from clvet.compute.program import Program


@dataclass(frozen=True)
class Buffer:
    """An argument: the buffer of the operand `name`, or a null pointer if the problem has none."""

    name: str
    cast: bool = False
    """Whether to leave the type and the constness of the pointer unchecked."""


@dataclass(frozen=True)
class Workspace:
    """An argument: a buffer of `size` elements that the launches of a plan share, by `name`.

    What it holds at the start is undefined.
    """

    name: str
    size: int
    dtype: DType | str = DType.UINT8

    @property
    def nbytes(self) -> int:
        return int(self.size) * DType.of(self.dtype).size


@dataclass(frozen=True, eq=False)
class Image:
    """An argument: an image whose pixels, row by row, are the elements of `content` as they are stored.

    The parameter's type gives the number of dimensions. One extent may be left out.
    """

    content: Buffer | Workspace | Array
    width: int | None = None
    height: int | None = None
    depth: int | None = None
    channels: int = 4
    dtype: DTypeLike | None = None
    """The type of a channel, if not that of the content."""


@dataclass(frozen=True)
class Sampler:
    """An argument: a `sampler_t`. The words are those of OpenCL's constants, such as "clamp_to_edge"."""

    addressing: str = "clamp"
    filter: str = "nearest"
    normalized: bool = False


@dataclass(frozen=True)
class Local:
    """An argument: local memory."""

    nbytes: int


SRC = Buffer("src")
DST = Buffer("dst")
INDICES = Buffer("indices")

Argument = Buffer | Workspace | Image | Sampler | Local | float | Sequence[float] | np.generic | Array | None
"""Numbers, and tuples of them for a vector, take the parameter's type. NumPy scalars and records must have
it. An array is a read-only buffer where the parameter is a pointer, and None a null pointer."""


@dataclass(frozen=True, eq=False)
class Launch:
    program: Program
    entry: str
    arguments: tuple[Argument, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None = None
