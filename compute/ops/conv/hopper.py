"""The plan that `tiled` follows on NVIDIA's Hopper: hopper.cl, after repack.cl for operands that need it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from clvet.compute.integers import ceil_div
from clvet.compute.launch import Launch, Workspace
from clvet.compute.ops.conv.params import (
    conv_launch,
    dense_strides,
    has_aligned_channels,
    has_dense_taps,
    three_axes,
)
from clvet.compute.ops.planning.hopper import (
    HALVES,
    PTX_TYPES,
    WARPGROUP,
    Tile,
    build_defines,
    quickest_tile,
    repack,
    uses_tensor_cores,
)
from clvet.compute.ops.planning.tensors import view
from clvet.compute.ops.planning.variant import Variant
from clvet.compute.problem import Problem
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Build, Setting

_LANES, _STEP = 8, 64
_REACH = 2**30
"""The kernel counts pixels, filters, terms and the offsets within a padded image in ints."""

_HOPPER = Variant(__file__, "hopper.cl", "conv_hopper")


@dataclass(frozen=True)
class _Tile(Tile):
    stages: int
    pending: int = 0
    """1 for a tile that is alone on a compute unit, where no other fills the gaps between its products."""

    def count(self, problem: Problem) -> int:
        batch, filters, *size = problem.dst.shape
        return ceil_div(batch * math.prod(size), self.m) * ceil_div(filters, self.n)


_TILES = (_Tile(3, 256, 4, 1), _Tile(2, 256, 4, 1), _Tile(2, 128, 3), _Tile(2, 64, 3))
_SHORT_TILES = (_Tile(1, 256, 2), _Tile(2, 128, 3), _Tile(2, 64, 3))
"""For sums of a few steps, where storing takes long. Several share a compute unit, and take turns."""
_FEW_STEPS = 4


def plan(problem: Problem, setting: Setting) -> Sequence[Launch]:
    """Empty if tiled.cl is to run."""
    src, w, info = problem.src, problem.inputs["w"], problem.info
    if not (uses_tensor_cores(setting) and src.dtype in HALVES and src.size):
        return ()
    if info.transposed or info.groups > 1 or not _is_in_reach(problem):
        return ()
    channels = ceil_div(src.shape[1], 4) * 4
    piece = math.gcd(channels, _LANES)
    launches, copies, reads = [], {}, dict(problem.reads)
    is_ready = {
        "src": has_aligned_channels(src, piece),
        "w": has_aligned_channels(w, _LANES) and has_dense_taps(w, channels),
    }
    for name in (name for name, ready in is_ready.items() if not ready):
        launch, copies[name], reads[name] = _repack(problem, setting, name, channels)
        launches.append(launch)
    problem = replace(problem, src=reads["src"], reads=reads)
    steps = ceil_div(channels * math.prod(w.spatial), _STEP)
    tile = _tile(problem, steps, setting)
    group, stages, ahead = tile.warpgroups * WARPGROUP, tile.stages, tile.stages - 1 - tile.pending
    if setting.build is Build.FIXED and steps <= stages:
        stages = ahead = steps
    launch = conv_launch(
        _HOPPER,
        problem,
        setting,
        tile.count(problem) * group,
        copies,
        _LANES,
        group=group,
        PTX=True,
        TYPE=PTX_TYPES[src.dtype],
        WARPGROUPS=tile.warpgroups,
        TILE_N=tile.n,
        STAGES=stages,
        AHEAD=ahead,
        PENDING=tile.pending,
        PIECE=piece,
        **build_defines(setting),
    )
    return [*launches, launch]


def _is_in_reach(problem: Problem) -> bool:
    src, w, dst = problem.src, problem.inputs["w"], problem.dst
    padded = [axis.begin + axis.size + axis.end for axis in three_axes(problem)][-src.rank :]
    # The image is either read where it lies, or repacked.
    in_place = sum(extent * abs(stride) for extent, stride in zip(padded, src.strides[2:], strict=True))
    repacked = math.prod(padded) * (src.shape[1] + 3)
    return max(in_place, repacked, dst.size // dst.shape[1], w.size) < _REACH


def _tile(problem: Problem, steps: int, setting: Setting) -> _Tile:
    """For a short sum, the widest of least waste."""
    if steps <= _FEW_STEPS and _TILES[0].count(problem) >= setting.device.compute_units:
        return min(_SHORT_TILES, key=lambda tile: -problem.dst.shape[1] % tile.n)
    return quickest_tile(_TILES, lambda tile: tile.count(problem), setting)


def _repack(
    problem: Problem, setting: Setting, name: str, channels: int
) -> tuple[Launch, Workspace, TensorInfo]:
    """The launch that copies an operand to so many `channels` that come last, where it puts it, and how."""
    info = problem.inputs[name]
    count, places = info.shape[0], math.prod(info.spatial)
    # A filter is copied in whole vectors.
    padded = places + places * channels % _LANES // 4
    source, shape = view(info, 0, range(2, len(info.shape)), 1), (count, places, info.shape[1])
    launch, workspace = repack(problem, setting, name, source, shape, (padded, channels), piece=8)
    strides = (padded * channels, 1, *dense_strides(info.spatial, channels))
    return launch, workspace, TensorInfo((count, channels, *info.spatial), info.dtype, strides=strides)
