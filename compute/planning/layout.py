"""The `View` and `Grid` of layout.h, and when a tensor can be read as vectors."""

import math
from typing import NamedTuple

from clvet.compute.layouts import Layout
from clvet.compute.tensor_info import TensorInfo


class View(NamedTuple):
    offset: int
    n: int
    block: int
    z: int
    y: int
    x: int
    block_shift: int
    first_lane: int
    storage: int

    @classmethod
    def of(cls, info: TensorInfo) -> "View":
        n, block, *spatial = info.strides
        z, y, x = [0] * (3 - info.rank) + spatial
        shift = info.layout.block.bit_length() - 1
        return cls(info.offset, n, block, z, y, x, shift, info.first_lane, info.storage_size)


class Grid(NamedTuple):
    inner: int
    columns: int
    tiles: int
    depth: int
    outer: int
    items: int
    tile: int
    channels: int
    height: int
    width: int
    leftover: int
    first_kept: int

    @classmethod
    def over_channels(cls, src: TensorInfo, dst: TensorInfo, lanes: int = 1, tile: int = 1) -> "Grid":
        """Items of `lanes` channels, in the order in which the destination stores them."""
        channels = dst.shape[1]
        vectors = ceil_div(channels, lanes)
        inner = vectors if dst.layout in (Layout.NHWC, Layout.YXFB) else max(1, dst.layout.block // lanes)
        inner = min(inner, vectors)
        leftover = channels % lanes
        # A block has room for a whole last vector; a pixel of nhwc does not.
        first_kept = lanes - leftover if leftover and src.layout is Layout.NHWC else 0
        return cls.of(dst, inner, dst.shape[-1], ceil_div(vectors, inner), tile, leftover, first_kept)

    @classmethod
    def over_columns(cls, dst: TensorInfo, lanes: int, tile: int) -> "Grid":
        return cls.of(dst, 1, ceil_div(dst.shape[-1], lanes), dst.shape[1], tile, dst.shape[-1] % lanes)

    @classmethod
    def of(
        cls,
        dst: TensorInfo,
        inner: int,
        columns: int,
        outer: int,
        tile: int = 1,
        leftover: int = 0,
        first_kept: int = 0,
    ) -> "Grid":
        depth, height, width = (1, 1, *dst.spatial)[-3:]
        counts = (inner, columns, ceil_div(height, tile), depth, outer)
        items = dst.shape[0] * math.prod(counts)
        return cls(*counts, items, tile, dst.shape[1], height, width, leftover, first_kept)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def floor_power_of_two(number: int) -> int:
    return 1 << max(number, 1).bit_length() - 1


def channel_room(info: TensorInfo) -> int:
    """The widest vector of channels that is contiguous wherever it starts at a multiple of its width."""
    if info.layout is Layout.NHWC:
        return floor_power_of_two(info.shape[1])
    return math.gcd(info.layout.block, info.first_lane)


def channel_alignment(info: TensorInfo) -> int:
    """A number of elements that divides the offset of every pixel, or of every block of one."""
    n, block, *spatial = info.strides
    if info.layout is Layout.NHWC:
        return math.gcd(info.offset, n, *spatial, info.shape[1])
    return math.gcd(info.offset, info.first_lane, n, block, *spatial)


def row_alignment(info: TensorInfo) -> int:
    """A number of elements that divides the offset of every row, and its length, in nchw."""
    return math.gcd(info.offset, *info.strides[:-1], info.shape[-1])
