"""Vector widths, tiles and work-group sizes for each tuning."""

from typing import NamedTuple

from clvet.compute.planning.layout import (
    Grid,
    ceil_div,
    channel_alignment,
    channel_room,
    floor_power_of_two,
    row_alignment,
)
from clvet.compute.problem import Problem
from clvet.compute.tuning import Setting, Tuning

PORTABLE_LANES = 4
PORTABLE_TILE = 4
_TINY = 2**12


class Profile(NamedTuple):
    vector_bytes: int
    """Of the source's type. No vector has more than 16 lanes."""
    group: int
    items: int
    """Work items that keep the device busy; tiles shrink until there are as many."""


PROFILES = {
    Tuning.PORTABLE: Profile(vector_bytes=0, group=64, items=0),
    Tuning.CPU: Profile(vector_bytes=64, group=32, items=2**9),
    Tuning.GPU: Profile(vector_bytes=16, group=128, items=2**17),
}


class Shape(NamedTuple):
    """How the outputs are dealt to work items."""

    grid: Grid
    lanes: int = 1
    along_row: bool = False
    src_aligned: bool = False
    dst_aligned: bool = False


def group_size(setting: Setting) -> int:
    return min(PROFILES[setting.tuning].group, floor_power_of_two(setting.device.max_group_size))


def widest_lanes(setting: Setting, element_size: int) -> int:
    return min(16, PROFILES[setting.tuning].vector_bytes // element_size) or PORTABLE_LANES


def one_each(problem: Problem) -> Shape:
    return Shape(Grid.over_channels(problem.src, problem.dst))


def takes_channel_vectors(problem: Problem) -> bool:
    return min(channel_room(problem.src), channel_room(problem.dst)) >= PORTABLE_LANES


def over_channels(
    problem: Problem, setting: Setting, *, rows: int = 0, period: int = 1, unaligned: int = 1
) -> Shape:
    """Vectors of channels, in tiles of about `rows` rows, or none. A tile is whole `period`s if one fits.

    A GPU takes only `unaligned` lanes where vectors cannot be aligned.
    """
    src, dst = problem.src, problem.dst
    lanes = min(widest_lanes(setting, src.dtype.size), channel_room(src), channel_room(dst))
    if setting.tuning is Tuning.GPU:
        lanes = _gpu_lanes(lanes, channel_alignment(src), unaligned)
    grid = Grid.over_channels(src, dst, lanes)
    if rows:
        grid = Grid.over_channels(src, dst, lanes, _tile(grid, setting, rows, period, lanes * src.dtype.size))
    src_aligned, dst_aligned = (_aligned(setting, channel_alignment(t), lanes) for t in (src, dst))
    return Shape(grid, lanes, False, src_aligned, dst_aligned)


def over_columns(
    problem: Problem, setting: Setting, *, rows: int, period: int = 1, unaligned: int = 1, most: int = 16
) -> Shape:
    """Vectors of at `most` so many columns of nchw."""
    dst = problem.dst
    size = problem.src.dtype.size
    lanes = min(widest_lanes(setting, size), most)
    if setting.tuning is Tuning.GPU:
        lanes = _gpu_lanes(lanes, row_alignment(dst), unaligned)
    untiled = Grid.over_columns(dst, lanes, 1)
    grid = Grid.over_columns(dst, lanes, _tile(untiled, setting, rows, period, lanes * size))
    return Shape(grid, lanes, True, False, _aligned(setting, row_alignment(dst), lanes))


def _gpu_lanes(lanes: int, alignment: int, unaligned: int) -> int:
    """A GPU splits an unaligned vector into elements, which coalesce only while an item takes few bytes."""
    return min(lanes, max(alignment & -alignment, unaligned))


def _aligned(setting: Setting, alignment: int, lanes: int) -> bool:
    # A CPU gains nothing by it, and may be given host memory that is not aligned.
    return setting.tuning is not Tuning.CPU and alignment % lanes == 0


def _tile(untiled: Grid, setting: Setting, rows: int, period: int, vector_bytes: int) -> int:
    if setting.tuning is Tuning.PORTABLE:
        return PORTABLE_TILE
    if setting.tuning is Tuning.GPU and vector_bytes <= 4:
        # Narrow items keep too few bytes in flight, unless each walks further.
        rows = max(rows, 4 if vector_bytes == 4 else 12)
    most = rows
    # On a tiny problem the launch costs more than the work, so it may as well test whole tiles.
    if untiled.items > _TINY:
        most = max(1, min(rows, untiled.items // PROFILES[setting.tuning].items))
    even = ceil_div(untiled.height, ceil_div(untiled.height, most))
    return ceil_div(even, period) * period if period <= most else even
