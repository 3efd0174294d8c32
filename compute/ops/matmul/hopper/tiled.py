"""The plan for tiled.cl, after repack.cl for a factor that the copy engine cannot read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from clvet.compute.dtypes import UNQUANTIZED, DType
from clvet.compute.integers import ceil_div
from clvet.compute.launch import Launch, Workspace
from clvet.compute.ops.matmul.info import BYTES
from clvet.compute.ops.matmul.params import (
    AXES,
    BUFFERS,
    is_integer_sum,
    product_launch,
    runs_along_k,
    tiles,
)
from clvet.compute.ops.planning.hopper import (
    HALVES,
    LINE,
    LOCAL_BYTES,
    MAP_BYTES,
    PIECE,
    PTX_TYPES,
    WARP,
    WARPGROUP,
    Tile,
    build_defines,
    quickest_tile,
    repack,
    takes_boxes,
)
from clvet.compute.ops.planning.tensors import view
from clvet.compute.ops.planning.variant import Variant
from clvet.compute.problem import Problem
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Setting

_LONGEST_INTEGER_SUM = 2**31 // 255**2

_TILED = Variant(__file__, "tiled.cl", "matmul_hopper_tiled")


@dataclass(frozen=True)
class _Tile(Tile):
    slots: int

    @property
    def defines(self) -> dict[str, Any]:
        stages = (LOCAL_BYTES // LINE - self.slots * self.m) // (self.m + self.n)
        return {"WARPGROUPS": self.warpgroups, "TILE_N": self.n, "STAGES": stages, "SLOTS": self.slots}


_TILES = (_Tile(2, 256, 2), _Tile(2, 192, 3), _Tile(2, 128, 2), _Tile(1, 64, 2))


def plan(problem: Problem, setting: Setting) -> Sequence[Launch]:
    """Empty for types that the tensor cores do not take."""
    dtype = problem.src.dtype
    if not ((dtype in HALVES and problem.inputs["b"].dtype is dtype) or _fits_int32(problem)):
        return ()
    launches, copies, defines = [], {}, build_defines(setting)
    for name, (outer, depth) in AXES.items():
        # Only 16-bit factors may have lines that run across.
        across = dtype in HALVES and not runs_along_k(problem, name)
        info, axis = problem.inputs[name], outer if across else depth
        defines |= {f"{name.upper()}_TYPE": PTX_TYPES[info.dtype], f"{name.upper()}_ACROSS": across}
        if not takes_boxes(info, axis):
            launch, copies[name], copy = _repack(problem, setting, name, axis)
            launches.append(launch)
            problem = replace(problem, reads={**problem.reads, name: copy})
    units = setting.device.compute_units
    tile = quickest_tile(_TILES, lambda tile: tiles(problem, tile.m, tile.n), setting)
    groups, group = min(tiles(problem, tile.m, tile.n), units), tile.warpgroups * WARPGROUP + WARP
    launch = product_launch(
        _TILED,
        problem,
        setting,
        groups * group,
        group,
        buffers=(Workspace("maps", 3 * MAP_BYTES * groups), *(copies.get(name, name) for name in BUFFERS)),
        boxed_size=_boxed_size(problem),
        SIZE=dtype.size,
        **tile.defines,
        **defines,
    )
    return [*launches, launch]


def _fits_int32(problem: Problem) -> bool:
    """Whether 8-bit codes can be multiplied as they are, with no sum wrapping around."""
    a, b = problem.src, problem.inputs["b"]
    zero_points = (t.scheme.zero_points if t.scheme else (t.quant or UNQUANTIZED).zero_point for t in (a, b))
    return a.dtype in BYTES and a.shape[-1] <= _LONGEST_INTEGER_SUM and not any(zero_points)


def _boxed_size(problem: Problem) -> int:
    """The `boxed_size` of product.h. An int32 result qualifies if it is the bare sum."""
    dst = problem.dst
    is_sum = is_integer_sum(problem) and not (problem.info.beta or (dst.quant or UNQUANTIZED).zero_point)
    fits = dst.dtype in (*HALVES, DType.FLOAT32) or (dst.dtype is DType.INT32 and is_sum)
    return dst.dtype.size * (fits and takes_boxes(dst, -1) and dst.shape[-1] * dst.dtype.size % PIECE == 0)


def _repack(problem: Problem, setting: Setting, name: str, axis: int) -> tuple[Launch, Workspace, TensorInfo]:
    """The launch that copies a factor into aligned lines along `axis`, where it puts them, and how."""
    info, other = problem.inputs[name], -3 - axis
    batch, lines, length = info.shape[:-2], info.shape[other], info.shape[axis]
    pitch = ceil_div(length * info.dtype.size, LINE) * LINE // info.dtype.size
    source, shape = view(info, range(len(batch)), other, axis), (math.prod(batch), lines, length)
    turns = abs(info.strides[other]) < abs(info.strides[axis])
    launch, workspace = repack(problem, setting, name, source, shape, (lines, pitch), PIECE, turns)
    padded = TensorInfo((*batch, lines, pitch), info.dtype)
    strides = (*padded.strides[:-2], padded.strides[other], padded.strides[axis])
    copy = TensorInfo(info.shape, info.dtype, quant=info.scheme or info.quant, strides=strides)
    return launch, workspace, copy
