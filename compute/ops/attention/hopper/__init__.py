"""The plan that `tiled` follows on NVIDIA's Hopper: tiled.cl, and merge.cl where the keys are split."""

from collections.abc import Sequence
from dataclasses import dataclass

from clvet.compute.dtypes import DType
from clvet.compute.integers import ceil_div
from clvet.compute.launch import Launch, Workspace
from clvet.compute.ops.attention.params import BUFFERS, band, params, scale
from clvet.compute.ops.planning.hopper import (
    HALVES,
    LINE,
    LOCAL_BYTES,
    MAP_BYTES,
    PIECE,
    PTX_TYPES,
    WARP,
    WARPGROUP,
    WGMMA_ROWS,
    Tile,
    takes_boxes,
    uses_tensor_cores,
)
from clvet.compute.ops.planning.tensors import strided_launch
from clvet.compute.ops.planning.variant import Variant
from clvet.compute.problem import Problem
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Setting

_PER_LINE, _PER_PIECE = LINE // 2, PIECE // 2
_DEEPEST = 256
_REACH = 2**29
"""The kernel counts rows, keys, jobs and pieces of 16 bytes in ints, and adds up to three of them."""
_MOST_ROUNDS = 4
"""Of jobs on split keys, for each compute unit. It limits the workspace."""
_JOB_COST, _MERGE_COST = 2, 3
"""In steps over a stage of keys."""

_TILED = Variant(__file__, "tiled.cl", "attention_hopper_tiled")

_MERGE = Variant(__file__, "merge.cl", "attention_merge")


@dataclass(frozen=True)
class _Tile(Tile):
    """Its `n` are the keys of a stage."""

    depth: int
    width: int

    @property
    def stages(self) -> int:
        return (LOCAL_BYTES // 2 - self.m * self.depth) // (self.n * (self.depth + self.width))


def plan(problem: Problem, setting: Setting) -> Sequence[Launch]:
    """Empty if the portable kernel is to run."""
    if not (uses_tensor_cores(setting) and _takes(problem)):
        return ()
    (batch, heads, queries, d), (_, key_heads, keys, dv) = problem.src.shape, problem.inputs["v"].shape
    rows, units = heads // key_heads * queries, setting.device.compute_units
    earliest, latest = band(problem)
    tile = _tile(rows, d, dv)
    blocks = ceil_div(dv, tile.width)
    jobs = batch * key_heads * blocks * ceil_div(rows, tile.m)
    seen = min(keys, queries + latest, tile.m + latest - earliest)
    parts = _parts(jobs, ceil_div(seen, tile.n), units)
    groups, group = min(jobs * parts, units), tile.warpgroups * WARPGROUP + WARP
    records = Workspace("records", batch * heads * queries * parts * (dv + 2), DType.FLOAT32)
    numbers = params(problem, blocks, parts)
    launch = strided_launch(
        _TILED,
        problem,
        setting,
        (Workspace("maps", 2 * MAP_BYTES * groups), records if parts > 1 else None, *BUFFERS),
        numbers,
        groups * group,
        group=group,
        TYPE=PTX_TYPES[problem.src.dtype],
        WARPGROUPS=tile.warpgroups,
        KEYS=tile.n,
        STAGES=tile.stages,
        DEPTH=tile.depth,
        WIDTH=tile.width,
    )
    if parts == 1:
        return [launch]
    arguments = records, "dst", "lse"
    return [launch, strided_launch(_MERGE, problem, setting, arguments, numbers, problem.dst.size)]


def _takes(problem: Problem) -> bool:
    return (
        problem.src.dtype in HALVES
        and "mask" not in problem.inputs
        and problem.info.softcap is None
        # The largest product must be the largest score, and the scale over ln 2 a normal float.
        and 2**-64 < scale(problem) < 2**64
        and problem.src.shape[3] <= _DEEPEST
        and all(_has_lines(problem.tensors[name]) for name in ("q", "k", "v", "dst"))
    )


def _has_lines(info: TensorInfo) -> bool:
    """Whether its rows are whole pieces of 16 bytes, within the kernel's reach."""
    pieces = max(info.size, info.storage_size) // _PER_PIECE
    return info.size > 0 and pieces < _REACH and info.shape[3] % _PER_PIECE == 0 and takes_boxes(info, -1)


def _tile(rows: int, d: int, dv: int) -> _Tile:
    depth, width = ceil_div(d, _PER_LINE) * _PER_LINE, 64 if dv <= 64 else 128
    return _Tile(1 if rows <= WGMMA_ROWS else 2, 128 if depth <= 128 else 64, depth, width)


def _parts(jobs: int, steps: int, units: int) -> int:
    """Into how many the keys are split: so that the busiest compute unit ends first."""

    def cost(parts: int) -> int:
        rounds = ceil_div(jobs * parts, units)
        return rounds * (ceil_div(steps, parts) + _JOB_COST) + _MERGE_COST * (parts > 1)

    return min(range(1, min(units, _MOST_ROUNDS * units // jobs) + 1), key=cost, default=1)
