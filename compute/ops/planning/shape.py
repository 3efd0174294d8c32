"""Vector widths and work-group sizes for each tuning."""

from typing import NamedTuple

from clvet.compute.integers import ceil_div, floor_power_of_two
from clvet.compute.layouts import Layout
from clvet.compute.ops.planning.layout import (
    Grid,
    Staging,
    channel_alignment,
    channel_room,
    has_whole_rows,
    row_alignment,
)
from clvet.compute.problem import Problem
from clvet.compute.tuning import Build, Setting, Tuning

PORTABLE_LANES, MOST_LANES = 4, 16
SECTOR = 32
"""A GPU is fastest if neighbouring work items read and write at most so many bytes apart."""
LINE = 128
"""The bytes in a GPU's cache line."""


class Profile(NamedTuple):
    vector_bytes: int
    """Of the source's type."""
    group: int


PROFILES = {
    Tuning.PORTABLE: Profile(vector_bytes=0, group=64),
    Tuning.CPU: Profile(vector_bytes=64, group=32),
    Tuning.GPU: Profile(vector_bytes=16, group=128),
}


class Shape(NamedTuple):
    """How the outputs are dealt to work items."""

    grid: Grid
    lanes: int = 1
    along_row: bool = False
    src_aligned: bool = False
    dst_aligned: bool = False
    streams: bool = False
    """Whether stores may pass the caches by."""
    group: int = 0
    """Work items in a group, if not the tuning's usual number."""
    partition: int = 1
    """Work items that share one of the grid's items."""
    pieces: int = 1
    """Partitions, in different groups, that share one."""
    chunk: int = 0
    """Elements in each load of a row's span, if the lanes share one."""
    sweeps: bool = False
    slots: int = 0
    staging: Staging = Staging()
    stage: int = 0
    """These four are those of tile_order.h and stage.h."""

    def count_groups(self, group: int) -> int:
        if self.stage:
            return ceil_div(self.grid.items, self.staging.band) * self.staging.groups
        return ceil_div(self.grid.items, group // self.partition) * self.pieces


def is_fixed_for_gpu(setting: Setting) -> bool:
    """Choices that would only multiply the generic programs are left to these builds."""
    return setting.build is Build.FIXED and setting.tuning is Tuning.GPU


def group_size(setting: Setting) -> int:
    return min(PROFILES[setting.tuning].group, floor_power_of_two(setting.device.max_group_size))


def widest_lanes(setting: Setting, element_size: int) -> int:
    return min(MOST_LANES, PROFILES[setting.tuning].vector_bytes // element_size) or PORTABLE_LANES


def one_each(problem: Problem) -> Shape:
    return Shape(Grid.over_channels(problem.src, problem.dst))


def takes_channel_vectors(problem: Problem) -> bool:
    return min(channel_room(problem.src), channel_room(problem.dst)) >= PORTABLE_LANES


def prefers_rows(problem: Problem, setting: Setting) -> bool:
    """Whether a GPU can move whole words along the rows of nhwc, though not within a pixel."""
    src, dst = problem.src, problem.dst
    if not (is_fixed_for_gpu(setting) and src.layout is dst.layout is Layout.NHWC and has_whole_rows(dst)):
        return False
    return channel_alignment(src) * src.dtype.size % 4 != 0 and row_alignment(dst) * dst.dtype.size % 4 == 0


def over_channels(problem: Problem, setting: Setting, *, unaligned: int = 1, most: int = MOST_LANES) -> Shape:
    """Vectors of at `most` so many channels. Where they cannot be aligned, a GPU takes `unaligned` lanes."""
    src, dst = problem.src, problem.dst
    lanes = min(widest_lanes(setting, src.dtype.size), channel_room(src), channel_room(dst), most)
    if setting.tuning is Tuning.GPU:
        lanes = _gpu_lanes(problem, setting, lanes, channel_alignment(src), unaligned)
    src_aligned, dst_aligned = (_aligned(setting, channel_alignment(t), lanes) for t in (src, dst))
    return Shape(Grid.over_channels(src, dst, lanes), lanes, False, src_aligned, dst_aligned)


def over_columns(problem: Problem, setting: Setting, *, unaligned: int = 1, most: int = MOST_LANES) -> Shape:
    """Vectors of at `most` so many neighbours in a row."""
    dst = problem.dst
    lanes = min(widest_lanes(setting, problem.src.dtype.size), most)
    if setting.tuning is Tuning.GPU:
        lanes = _gpu_lanes(problem, setting, lanes, row_alignment(dst), unaligned)
    return Shape(
        Grid.over_columns(dst, lanes), lanes, True, False, _aligned(setting, row_alignment(dst), lanes)
    )


def _gpu_lanes(problem: Problem, setting: Setting, lanes: int, alignment: int, unaligned: int) -> int:
    """A GPU splits an unaligned vector into elements, which coalesce only while an item takes few bytes."""
    if is_fixed_for_gpu(setting):
        # Nor do several stores of one item coalesce, which a wider destination type would take.
        lanes = min(lanes, widest_lanes(setting, problem.dst.dtype.size))
    return min(lanes, max(alignment & -alignment, unaligned))


def _aligned(setting: Setting, alignment: int, lanes: int) -> bool:
    # A CPU gains nothing by it, and may be given host memory that is not aligned.
    return setting.tuning is not Tuning.CPU and alignment % lanes == 0
