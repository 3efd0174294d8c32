"""The kernels' `View`, `Grid` and `Staging`, and when a tensor can be read as vectors."""

import math
from typing import NamedTuple

from clvet.compute.integers import ceil_div, even_part, floor_power_of_two
from clvet.compute.layouts import Layout
from clvet.compute.tensor_info import TensorInfo

STAGE_CHUNK = 16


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
    def of(cls, info: TensorInfo, pixel: int = 1) -> "View":
        """With so many columns to each `pixel`, as in `Grid`."""
        n, block, *spatial = info.strides
        z, y, x = [0] * (3 - info.rank) + spatial
        shift = info.layout.block.bit_length() - 1
        return cls(info.offset, n, block, z, y, x // pixel, shift, info.first_lane, info.storage_size)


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
    run: int = 1
    bunch: int = 1
    pixel: int = 1

    @classmethod
    def over_channels(cls, src: TensorInfo, dst: TensorInfo, lanes: int = 1) -> "Grid":
        """Items of `lanes` channels, in the order in which the destination stores them."""
        channels = dst.shape[1]
        vectors = ceil_div(channels, lanes)
        inner = vectors if dst.layout in (Layout.NHWC, Layout.YXFB) else max(1, dst.layout.block // lanes)
        inner = min(inner, vectors)
        leftover = channels % lanes
        # A block has room for a whole last vector; a pixel of nhwc does not.
        first_kept = lanes - leftover if leftover and src.layout is Layout.NHWC else 0
        return cls.of(dst, inner, dst.shape[-1], ceil_div(vectors, inner), leftover, first_kept)

    @classmethod
    def over_columns(cls, dst: TensorInfo, lanes: int) -> "Grid":
        """Items of `lanes` neighbouring elements of a row, which in nhwc holds every channel."""
        pixel = row_pixel(dst)
        channels, width = dst.shape[1] // pixel, dst.shape[-1] * pixel
        grid = cls.of(dst, 1, ceil_div(width, lanes), channels, width % lanes)
        return grid._replace(channels=channels, width=width, pixel=pixel)

    @classmethod
    def of(
        cls, dst: TensorInfo, inner: int, columns: int, outer: int, leftover: int = 0, first_kept: int = 0
    ) -> "Grid":
        depth, height, width = (1, 1, *dst.spatial)[-3:]
        counts = (inner, columns, height, depth, outer)
        items = dst.shape[0] * math.prod(counts)
        return cls(*counts, items, 1, dst.shape[1], height, width, leftover, first_kept)

    def swept(self, slots: int) -> "Grid":
        """The same vectors in items of at most `slots`, which lie together in a row."""
        vectors = self.inner * self.outer
        bunch = even_part(self.inner, slots)
        run = even_part(self.columns, slots // bunch)
        columns, outer = ceil_div(self.columns, run), ceil_div(vectors, bunch)
        items = self.items // (vectors * self.columns) * outer * columns
        return self._replace(inner=1, columns=columns, outer=outer, items=items, run=run, bunch=bunch)

    def narrowed(self, most: int) -> "Grid":
        """The same items, with at `most` so many vectors of a pixel before those of the next."""
        vectors, inner = self.inner * self.outer, even_part(self.inner, most)
        outer = ceil_div(vectors, inner)
        return self._replace(inner=inner, outer=outer, items=self.items // vectors * inner * outer)

    def in_runs(self, run: int) -> "Grid":
        """Items of so many neighbouring pixels."""
        columns = ceil_div(self.width, run)
        return self._replace(run=run, columns=columns, items=self.items // self.columns * columns)

    def tiled(self, tile: int) -> "Grid":
        tiles = ceil_div(self.height, tile)
        return self._replace(tile=tile, tiles=tiles, items=self.items // self.tiles * tiles)


class Staging(NamedTuple):
    band: int = 0
    groups: int = 0
    share: int = 0
    chunks: int = 0
    gap: int = 0

    @classmethod
    def of(cls, grid: Grid, share: int, size: int) -> "Staging":
        """Each group takes a `share` of a row's single elements, or of several whole rows'."""
        row = grid.inner * grid.columns
        if share >= row:
            return cls(share, 1, share, share * grid.tile * size // STAGE_CHUNK, 0)
        gap = (row - share) * size // STAGE_CHUNK * STAGE_CHUNK
        return cls(row, ceil_div(row, share), share, share * size // STAGE_CHUNK, gap)


def is_dense(info: TensorInfo) -> bool:
    """Whether the elements are rows in one piece of memory, with nothing between them."""
    return info.layout in (Layout.NCHW, Layout.NHWC) and info.strides[0] * info.shape[0] == info.size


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


def has_whole_rows(info: TensorInfo) -> bool:
    """Whether each row of nchw or nhwc is one piece of memory, which a view of nhwc's channels is not."""
    return info.strides[-1] == row_pixel(info)


def row_pixel(info: TensorInfo) -> int:
    """The elements that each pixel has in a row of nchw or nhwc."""
    return info.shape[1] if info.layout is Layout.NHWC else 1


def row_alignment(info: TensorInfo) -> int:
    """A number of elements that divides the offset of every whole row, and its length."""
    n, channel, *spatial = info.strides
    between = (n, *spatial[:-1]) if info.layout is Layout.NHWC else (n, channel, *spatial[:-1])
    return math.gcd(info.offset, *between, info.shape[-1] * row_pixel(info))
