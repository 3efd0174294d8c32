"""Where a tensor's elements lie in a buffer. Needs no device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from numpy.typing import DTypeLike

from clvet.compute.dtypes import DType, Quant, QuantLike
from clvet.compute.errors import Refused
from clvet.compute.integers import ceil_div
from clvet.compute.layouts import Layout
from clvet.compute.options import BAD_OPTION, altered, assign, is_sequence, whole


@dataclass(frozen=True, init=False)
class TensorInfo:
    """A logical (N, C, *spatial) tensor and its storage, counted in elements.

    With k = `first_lane` + c and B = `layout.block`, element (n, c, *position) lies at
    `offset` + n strides[0] + (k // B) strides[1] + k % B + position . strides[2:].
    """

    shape: tuple[int, ...]
    dtype: DType
    layout: Layout
    quant: Quant | None
    row_padding: int
    """Unused positions after each run of the last spatial axis."""
    strides: tuple[int, ...]
    offset: int
    first_lane: int
    """The lane of channel 0: not zero in a view that starts inside a block."""
    spare_lanes: int
    """Unused lanes after the last channel, which a kernel sets to zero. Zero where a neighbour follows."""
    storage_size: int
    """Elements in the buffer, which a view shares with its parent."""

    def __init__(
        self,
        shape: Sequence[int],
        dtype: DTypeLike | DType = "float32",
        layout: str = "nchw",
        quant: QuantLike = None,
        *,
        row_padding: int = 0,
        offset: int = 0,
    ) -> None:
        if not is_sequence(shape):
            raise Refused(BAD_OPTION, f"a shape is a sequence of whole numbers, not {shape!r}")
        extents = tuple([extent if type(extent) is int else whole(extent, "shape") for extent in shape])
        if not 3 <= len(extents) <= 5:
            raise Refused(
                "tensor-rank", f"the shape {extents} is not (N, C, *spatial) with one to three spatial axes"
            )
        row_padding, offset = whole(row_padding, "row_padding"), whole(offset, "offset")
        if min(*extents, row_padding, offset) < 0:
            raise Refused(BAD_OPTION, "a tensor's shape, row_padding and offset cannot be negative")
        stored = Layout.of(layout)
        strides, size = _strides(extents, stored, row_padding)
        assign(
            self,
            shape=extents,
            dtype=DType.of(dtype),
            layout=stored,
            quant=Quant.of(quant),
            row_padding=row_padding,
            strides=strides,
            offset=offset,
            first_lane=0,
            spare_lanes=-extents[1] % stored.block,
            storage_size=offset + size,
        )

    @property
    def spatial(self) -> tuple[int, ...]:
        return self.shape[2:]

    @property
    def rank(self) -> int:
        """The number of spatial axes."""
        return len(self.shape) - 2

    @property
    def size(self) -> int:
        """The number of logical elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """Bytes in the buffer."""
        return self.storage_size * self.dtype.size

    @property
    def is_view(self) -> bool:
        """Whether the buffer holds anything besides this tensor and its own padding."""
        return self != TensorInfo(
            self.shape, self.dtype, self.layout, self.quant, row_padding=self.row_padding
        )

    def view(self, channels: slice) -> "TensorInfo":
        """A range of this tensor's channels, in the same buffer."""
        total = self.shape[1]
        if not isinstance(channels, slice) or channels.step not in (None, 1):
            raise Refused("view-channels", f"a view takes a slice of channels with step 1, not {channels!r}")
        start, stop, _ = channels.indices(total)
        if start >= stop or any(abs(end or 0) > total for end in (channels.start, channels.stop)):
            raise Refused("view-channels", f"{channels} is empty or reaches outside the {total} channels")
        blocks, lane = divmod(self.first_lane + start, self.layout.block)
        return altered(
            self,
            shape=(self.shape[0], stop - start, *self.spatial),
            offset=self.offset + blocks * self.strides[1],
            first_lane=lane,
            spare_lanes=self.spare_lanes if stop == total else 0,
        )


@lru_cache(maxsize=4096)
def _strides(shape: tuple[int, ...], layout: Layout, row_padding: int) -> tuple[tuple[int, ...], int]:
    extents = [shape[0], ceil_div(shape[1], layout.block), *shape[2:-1], shape[-1] + row_padding]
    groups = {"n": [0], "c": [1], "s": list(range(2, len(shape)))}
    strides = [0] * len(shape)
    size = layout.block
    for axis in reversed([axis for group in layout.order for axis in groups[group]]):
        strides[axis] = size
        size *= extents[axis]
    return tuple(strides), size
