"""Groups a launch's vectors into tiles, in one of the orders of tile_order.h and stage.h."""

import math

from clvet.compute.integers import ceil_div, even_part, floor_power_of_two
from clvet.compute.ops.planning.layout import STAGE_CHUNK, Grid, Staging, channel_alignment, row_alignment
from clvet.compute.ops.planning.shape import Shape
from clvet.compute.post_ops import Sum
from clvet.compute.problem import Problem
from clvet.compute.tuning import Build, Setting, Tuning

_LOCAL_BYTES = 2**15
"""The local memory that OpenCL promises, and about a CPU's first cache."""

_PORTABLE_TILE = 4
_TINY = 2**12
# Tiles shrink until there are as many work items.
_BUSY_GPU = 2**17

UNROLLED_RUN = 16
_LONGEST_SWEEP = 2**12
_SWEPT_ROWS = 64
# A generic build's sweeps are short, so that small cases have several in a row.
_GENERIC_SLOTS = 3

CACHE_LINE = 64
# A destination under this part of the last cache is still there for the next kernel.
CACHE_SHARERS = 3

_STAGE_BYTES = 12 * 2**10
_STAGED_ROWS = 40
_STAGED_GROUP = 256
_WARP = 32


def local_bytes(setting: Setting) -> int:
    return min(_LOCAL_BYTES, setting.device.local_bytes)


def down_rows(shape: Shape, problem: Problem, setting: Setting, rows: int, period: int = 1) -> Shape:
    """Items that walk one vector down about `rows` rows. A tile is whole `period`s if one fits."""
    if setting.tuning is Tuning.PORTABLE:
        return shape._replace(grid=shape.grid.tiled(_PORTABLE_TILE))
    vector_bytes = shape.lanes * problem.src.dtype.size
    if vector_bytes <= 4:
        # Narrow items keep too few bytes in flight, unless each walks further.
        rows = max(rows, 4 if vector_bytes == 4 else 12)
    return shape._replace(
        grid=shape.grid.tiled(_tile(shape.grid, rows, shape.grid.items // _BUSY_GPU, period))
    )


def swept(shape: Shape, setting: Setting, carried: int, period: int = 1, *, long_rows: bool = False) -> Shape:
    """Items that sweep. Each vector carries so many bytes from row to row.

    A run along a row is short enough to unroll, unless the kernel is built for `long_rows`.
    """
    generic = setting.build is Build.GENERIC
    slots = max(1, local_bytes(setting) // carried) if carried else _LONGEST_SWEEP
    if shape.along_row and not long_rows:
        slots = min(slots, UNROLLED_RUN)
    grid = shape.grid.swept(_GENERIC_SLOTS if generic else slots)
    # Each tile starts its carried rows anew, which is worth a less even share of the cores.
    grid = grid.tiled(_tile(shape.grid, _SWEPT_ROWS, grid.items // (32 if carried else 512), period))
    room = _GENERIC_SLOTS if generic else grid.run * grid.bunch
    return shape._replace(grid=grid, group=1, sweeps=True, slots=room if carried else 0)


def streamed(shape: Shape, problem: Problem, setting: Setting, copies: bool) -> Shape:
    """Sweeps that mostly write, to more memory than stays cached, stream if they fill whole cache lines.

    A line must fill before it is evicted half written: in one store, unless the sweep only `copies`.
    """
    dst, grid = problem.dst, shape.grid
    pays = dst.nbytes >= max(2 * problem.src.nbytes, setting.device.cache_bytes // CACHE_SHARERS)
    reads = any(isinstance(step, Sum) for step in problem.info.post_ops)
    if shape.along_row:
        alignment, adjacent = row_alignment(dst), grid.run
    else:
        alignment, adjacent = channel_alignment(dst), grid.bunch
    vectors = adjacent if copies else 1
    whole = math.gcd(alignment, vectors * shape.lanes) * dst.dtype.size % CACHE_LINE == 0
    # A generic build streams at any size, so that small cases do.
    return shape._replace(streams=whole and not reads and (pays or setting.build is Build.GENERIC))


def staged(shape: Shape, problem: Problem, setting: Setting) -> Shape:
    """Single elements in long tiles, which pass through local memory."""
    size, room = problem.dst.dtype.size, min(_STAGE_BYTES, local_bytes(setting))
    largest = floor_power_of_two(min(_STAGED_GROUP, setting.device.max_group_size, room // (2 * size)))
    rows = min(_STAGED_ROWS, (room - STAGE_CHUNK) // (max(largest * size, STAGE_CHUNK) + STAGE_CHUNK))
    grid = shape.grid.tiled(_tile(shape.grid, rows, shape.grid.items // _BUSY_GPU))
    row = grid.inner * grid.columns
    share = largest // row * row or even_part(row, largest)
    group = largest
    if setting.build is Build.FIXED:
        group = min(largest, ceil_div(share, _WARP) * _WARP)
        # Each row, and the whole, may start anywhere in a chunk.
        room = (grid.tile * (ceil_div(share * size, STAGE_CHUNK) + 1) + 1) * STAGE_CHUNK
    staging = Staging.of(grid, share, size)
    return shape._replace(grid=grid, dst_aligned=False, group=group, staging=staging, stage=room)


def _tile(untiled: Grid, rows: int, affordable: int, period: int = 1) -> int:
    """About `rows`, or as many as are `affordable` without leaving the device idle."""
    # On a tiny problem the launch costs more than the work, so it may as well test whole tiles.
    most = max(1, min(rows, affordable)) if untiled.items > _TINY else rows
    even = even_part(untiled.height, most)
    return ceil_div(even, period) * period if period <= most else even
