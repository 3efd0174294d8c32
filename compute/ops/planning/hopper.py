"""What the plans for NVIDIA's Hopper share: the host's side of hopper.h, wgmma.h and repack.cl."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from clvet.compute.dtypes import DType
from clvet.compute.integers import ceil_div
from clvet.compute.launch import Launch, Workspace
from clvet.compute.ops.matmul.params import has_aligned_lines
from clvet.compute.ops.planning.tensors import View, strided_launch
from clvet.compute.ops.planning.variant import Variant
from clvet.compute.problem import Problem
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Build, Setting, Tuning

HALVES = (DType.FLOAT16, DType.BFLOAT16)
PTX_TYPES = {DType.FLOAT16: "f16", DType.BFLOAT16: "bf16", DType.INT8: "s8", DType.UINT8: "u8"}

WARP, WARPGROUP, WGMMA_ROWS = 32, 128, 64
LINE, MAP_BYTES = 128, 128
PIECE = 16
"""The bytes that the copy engine wants each line to start at a multiple of."""
LOCAL_BYTES = 224 * 2**10
"""For tiles. A work-group may have 227 KiB, which leaves room for barriers and alignment."""


@dataclass(frozen=True)
class Tile:
    """What a work-group's warpgroups multiply at once: `m` rows by `n` columns."""

    warpgroups: int
    n: int

    @property
    def m(self) -> int:
        return WGMMA_ROWS * self.warpgroups

    @property
    def cost(self) -> int:
        """Of a step: its products, and a share for each line that it loads."""
        return self.m * self.n + 64 * (self.m + self.n)


T = TypeVar("T", bound=Tile)

_REPACK = Variant(__file__, "../cl/repack.cl", "repack")


def uses_tensor_cores(setting: Setting) -> bool:
    return setting.device.is_hopper and setting.tuning is Tuning.GPU


def quickest_tile(tiles: Iterable[T], count: Callable[[T], int], setting: Setting) -> T:
    """That with which the busiest compute unit ends first, where `count` of them cover the result."""
    return min(tiles, key=lambda tile: ceil_div(count(tile), setting.device.compute_units) * tile.cost)


def build_defines(setting: Setting) -> dict[str, Any]:
    """With every function inlined, a generic build of such unrolled code takes up to half a minute."""
    return {"INLINES": setting.build is Build.FIXED}


def takes_boxes(info: TensorInfo, axis: int) -> bool:
    """Whether the copy engine can move lines along `axis`, which is -1 or -2."""
    other = -3 - axis
    runs_forward = min(info.strides) >= 0 and (info.strides[other] > 0 or info.shape[other] == 1)
    return runs_forward and has_aligned_lines(info, axis, PIECE // info.dtype.size)


def repack(
    problem: Problem,
    setting: Setting,
    name: str,
    source: View,
    shape: tuple[int, int, int],
    padded: tuple[int, int],
    piece: int,
    turns: bool = False,
) -> tuple[Launch, Workspace]:
    """The launch that copies an operand into dense lines, and where it puts them.

    The `source` has the `shape` (matrices, lines, length). Zeros fill each matrix up to the `padded` lines
    and length. A work item writes a `piece` of 8 or 16 bytes. `turns` is that of repack.cl.
    """
    size = problem.inputs[name].dtype.size
    lines, pieces = padded[0], padded[1] * size // piece
    items = shape[0] * lines * pieces
    workspace = Workspace(name, items * piece)
    launch = strided_launch(
        _REPACK,
        problem,
        setting,
        (name, workspace),
        (source, shape, lines, pieces, turns),
        items,
        CODE="uchar" if size == 1 else "ushort",
        PIECE_WORDS=piece // 4,
        **build_defines(setting),
    )
    return launch, workspace
