"""How work items share the rows of a tensor: the host's side of blocks.h."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from clvet.compute.dtypes import DType
from clvet.compute.integers import ceil_div, even_part, floor_power_of_two
from clvet.compute.kernel import Kernel
from clvet.compute.launch import Launch, Workspace
from clvet.compute.ops.planning.launching import uses_ptx
from clvet.compute.ops.planning.tensors import group_size, strided_launch
from clvet.compute.problem import Problem
from clvet.compute.tuning import Build, Setting, Tuning

LANES = {Tuning.PORTABLE: 4, Tuning.CPU: 8, Tuning.GPU: 4}
"""Under `cpu`, only norms in blocked layouts are planned here. The rest take sweep.py."""
BUSY_ITEMS = 2**17
"""About as many work items as keep a large GPU's memory busy."""
LEAST_PIECES = 4
"""Fewer do not pay for a second launch."""

_HELD = {Tuning.PORTABLE: 8, Tuning.CPU: 64, Tuning.GPU: 32}
"""The elements of a block that a work item holds."""
_MOST_HELD = 16
"""In vectors."""
LEAST_SPLIT = 8
"""Work items whose vectors fill a cache line."""
_WIDEST_GROUP = 1024
_NARROWEST_GROUP = 128
_STASH_BYTES = 192 * 2**10
"""Leaves Hopper's L1 cache, which shares that memory, room for the loads under way."""
_MOST_UNROLLED = 8
"""Blocks. A stash saves little of a longer row."""
_NEIGHBOURS = 16
"""Rows that a work-group reads side by side, where those are closer in memory than a row's elements."""
_WARP = 32
_WHOLE, _GATHER, _WRITE = range(3)


def is_refined(setting: Setting) -> bool:
    """Whether widths may follow the problem, which would multiply the generic programs."""
    return setting.build is Build.FIXED and setting.tuning is Tuning.GPU


def lanes_for(problem: Problem, setting: Setting, usual: int, run: int = 0) -> int:
    """If refined, 16 bytes of the source, or as many as keep vectors aligned in each `run` of elements."""
    return math.gcd(16 // problem.src.dtype.size, run) if is_refined(setting) else usual


def takes_ptx(setting: Setting) -> bool:
    """Shuffles need whole warps."""
    return uses_ptx(setting, 80) and setting.device.max_group_size >= _WARP


class Rows(NamedTuple):
    """The `Rows` of blocks.h."""

    number: int
    length: int
    split: int = 1
    step: int = 1
    blocks: int = 1
    pieces: int = 1
    full: bool = False
    launch: int = _WHOLE


def plain_launch(
    kernel: Kernel[Problem],
    problem: Problem,
    setting: Setting,
    buffers: Sequence[str],
    params: tuple[Any, ...],
    rows: Rows,
) -> Launch:
    """One work item for each row. `rows` follows the other `params`."""
    group = group_size(setting)
    return strided_launch(
        kernel, problem, setting, buffers, (params, rows), rows.number, GROUP=group, HELD=1, STASHED=0
    )


def shared_launches(
    kernel: Kernel[Problem],
    problem: Problem,
    setting: Setting,
    buffers: Sequence[str],
    params: tuple[Any, ...],
    rows: Rows,
    along: Sequence[int],
    sums: int,
) -> list[Launch]:
    """Work items share the rows, which run `along` those axes. A piece has so many floats of `sums`."""
    lanes = lanes_for(problem, setting, LANES[setting.tuning], rows.length)
    vectors, held = ceil_div(rows.length, lanes), min(_HELD[setting.tuning] // lanes, _MOST_HELD)
    group = group_size(setting, 4)
    if setting.tuning is not Tuning.CPU:
        rows, group = _shared(rows, setting, group, vectors, held, lies_across(problem, along))
    turns = ceil_div(vectors, rows.split)
    if setting.build is Build.FIXED:
        held = even_part(turns, held)
    blocks = ceil_div(turns, held * rows.pieces)
    span = blocks * held * rows.split * lanes
    pieces = ceil_div(rows.length, span)
    rows = rows._replace(blocks=blocks, pieces=pieces, full=pieces * span == rows.length)
    rereads, stashed = is_refined(setting) and pieces == 1 and blocks > 1, 0
    if rereads and blocks <= _MOST_UNROLLED and lanes * problem.src.dtype.size == 16:
        stashed = min(_stash_bytes(setting, group) // (group * lanes * 4), (blocks - 1) * held)
    parts, phases = launch_phases(rows.number, pieces, sums)
    return [
        strided_launch(
            kernel,
            problem,
            setting,
            (*buffers, parts),
            (params, rows._replace(launch=launch)),
            rows.number * pieces * rows.split,
            group=group,
            lanes=lanes,
            GROUP=group,
            HELD=held,
            STASHED=stashed,
            STREAMS=rereads,
            PTX=takes_ptx(setting),
        )
        for launch in phases
    ]


def launch_phases(rows: int, pieces: int, sums: int) -> tuple[Workspace | None, Sequence[int]]:
    """Where each piece leaves so many floats of `sums`, and what each launch does."""
    if pieces == 1:
        return None, [_WHOLE]
    return Workspace("parts", rows * pieces * sums, DType.FLOAT32), [_GATHER, _WRITE]


def _shared(
    rows: Rows, setting: Setting, group: int, vectors: int, held: int, across: bool
) -> tuple[Rows, int]:
    """With its split, its step and at most how many pieces; and the size of a work-group."""
    wanted = floor_power_of_two(max(2 * ceil_div(vectors, held) - 1, min(vectors, LEAST_SPLIT)))
    beside = floor_power_of_two(min(rows.number, _NEIGHBOURS, group)) if across else 1
    split, widest = min(wanted, group // beside), group
    if is_refined(setting):
        device = setting.device
        widest = floor_power_of_two(min(_WIDEST_GROUP, device.max_group_size, device.local_bytes // 4))
    pieces = min(ceil_div(vectors, held * split), BUSY_ITEMS // (rows.number * split), split)
    # A row of two blocks is not worth a second launch.
    if wanted * beside <= 2 * widest or pieces < LEAST_PIECES:
        split, pieces = min(wanted, widest // beside), 1
        least = min(group, _NARROWEST_GROUP) if is_refined(setting) and not across else group
        group = max(least, split * beside)
    return rows._replace(split=split, step=group // split if across else 1, pieces=pieces), group


def _stash_bytes(setting: Setting, group: int) -> int:
    """Hopper has more local memory than its driver says."""
    device = setting.device
    return _STASH_BYTES if device.is_hopper else min(_STASH_BYTES, max(device.local_bytes - 8 * group, 0))


def lies_across(problem: Problem, along: Sequence[int]) -> bool:
    """Whether the source's rows, which run `along` those axes, lie closer in memory than their elements."""
    src = problem.src
    long = [axis for axis, extent in enumerate(src.shape) if extent > 1 and src.strides[axis]]
    return bool(long) and min(long, key=lambda axis: abs(src.strides[axis])) not in along
