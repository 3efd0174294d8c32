"""Stock input shapes, (N, C, *spatial), on the axis `shape`. A name without a rank is 2D."""

from clvet.datasets.combinators.dataset import Dataset
from clvet.datasets.combinators.sources import make


def _shapes(*shapes: tuple[int, ...]) -> Dataset:
    return make("shape", shapes)


def _around(*sizes: int) -> list[int]:
    return [size + step for size in sizes for step in (-1, 0, 1)]


def _other(extent: int, *taken: int) -> int:
    """`extent`, or the next one that no other axis has, so that swapped axes show."""
    return _other(extent + 1, *taken) if extent in taken else extent


small = _shapes((2, 3, 5, 7), (1, 5, 9, 6), (3, 9, 4, 11), (2, 17, 7, 10))
"""Every spatial extent is at least 4, here and in the other small shapes."""
small_1d = _shapes((2, 3, 13), (1, 5, 22), (3, 17, 9))
small_3d = _shapes((2, 3, 4, 5, 7), (1, 5, 7, 4, 6), (2, 9, 5, 6, 4))

unit = _shapes((1, 1, 1, 1), (1, 1, 5, 7), (2, 1, 7, 4), (2, 3, 1, 7), (2, 3, 5, 1), (2, 5, 1, 1))
"""Extents of 1: a window above 1 needs padding."""
unit_1d = _shapes((1, 1, 1), (2, 1, 7), (2, 5, 1))
unit_3d = _shapes((1, 1, 1, 1, 1), (2, 3, 1, 4, 5), (2, 3, 4, 1, 5), (2, 3, 5, 4, 1), (2, 1, 3, 5, 4))

channel_edges = _shapes(*((2, c, _other(4, c), _other(6, c)) for c in _around(4, 8, 16, 32)))
"""One channel below, at and above each vector and block size."""
width_edges = _shapes(*((2, _other(3, w), _other(6, w), w) for w in _around(4, 8, 16, 32)))
height_edges = _shapes(*((2, _other(5, h), h, 10) for h in _around(4, 8)))
"""Around the tiles of 4 and 8 rows."""
vector_edges = channel_edges + width_edges + height_edges

group_edges = _shapes(
    (2, 3, 7, 9), (2, 3, 4, 16), (2, 3, 5, 13), (2, 3, 15, 17), (2, 3, 8, 32), (2, 3, 1, 257)
)
"""Planes of one element below, at and above the work-groups of 64 and 256."""
group_edges_1d = _shapes(*((2, 3, w) for w in _around(64, 256)))
channel_group_edges = _shapes(*((2, c, 3, 4) for c in _around(64, 256)))

blocked = _shapes((2, 33, 4, 5), (3, 35, 5, 4), (2, 64, 3, 4), (2, 67, 4, 3))
"""N >= 2 and C >= 33, where the two fsv32 layouts differ."""
blocked_1d = _shapes((2, 33, 7), (3, 67, 5))
blocked_3d = _shapes((2, 33, 3, 4, 5), (2, 40, 4, 5, 3))

long_rows = _shapes((1, 2, 3, 2051), (1, 2, 2053, 3))
"""Beyond 2048, where float16 stops counting."""
long_rows_1d = _shapes((2, 3, 2051), (1, 2, 4099))

large_planes = _shapes((1, 2, 63, 67), (2, 3, 47, 53))
"""For global and large windows: sums that stall a narrow accumulator."""

large = _shapes((2, 67, 57, 61), (1, 3, 227, 321), (5, 130, 29, 23))
large_1d = _shapes((3, 37, 4001), (1, 2, 70_001))
large_3d = _shapes((2, 19, 13, 29, 31), (1, 3, 37, 41, 67))
