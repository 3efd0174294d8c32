"""The kernels of attention: what each takes and suits, and how it is launched."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from clvet.compute.dtypes import FLOAT_TYPES, DType
from clvet.compute.integers import ceil_div
from clvet.compute.kernel import Kernel
from clvet.compute.launch import Launch
from clvet.compute.ops.attention import hopper
from clvet.compute.ops.attention.params import BUFFERS, params
from clvet.compute.ops.planning.tensors import strided_claims, strided_launch
from clvet.compute.problem import Problem
from clvet.compute.rules import Rule
from clvet.compute.tuning import Setting, Tuning

PLAIN_WIDTH = 64
"""The columns of the result that a work item of plain.cl makes."""


class Tile(NamedTuple):
    """The build options of tiled.cl."""

    lanes: int
    rows: int
    vectors: int
    group_m: int
    group_n: int

    @property
    def queries(self) -> int:
        return self.group_m * self.rows

    @property
    def keys(self) -> int:
        return self.group_n * self.lanes

    @property
    def width(self) -> int:
        return self.keys * self.vectors

    @property
    def group(self) -> int:
        return self.group_m * self.group_n

    @property
    def local_bytes(self) -> int:
        return 4 * (self.queries * (self.keys + self.group_n) + self.keys * (self.width + self.lanes))


TILES = {
    Tuning.PORTABLE: Tile(lanes=4, rows=4, vectors=2, group_m=4, group_n=8),
    Tuning.CPU: Tile(lanes=8, rows=4, vectors=2, group_m=8, group_n=4),
    Tuning.GPU: Tile(lanes=4, rows=4, vectors=1, group_m=16, group_n=16),
}


class AttentionKernel(Kernel[Problem]):
    operator = "attention"
    claims = strided_claims(mask=(False, True), mask_dtype=(DType.BOOL, *FLOAT_TYPES))
    rules = (
        Rule(
            "attention-blocked-layout",
            lambda p: any(tensor.layout.blocks for tensor in p.tensors.values()),
            "takes no operand in a blocked layout; give it strides instead",
        ),
    )

    def launch(
        self, problem: Problem, setting: Setting, per_block: int, width: int, **more: Any
    ) -> Sequence[Launch]:
        """Of `per_block` work items for each head and each `width` columns of its result."""
        batch, heads, _, dv = problem.dst.shape
        # Without any column there may still be an `lse` to make.
        blocks = max(ceil_div(dv, width), 1)
        items = batch * heads * blocks * per_block
        return [strided_launch(self, problem, setting, BUFFERS, params(problem, blocks), items, **more)]


class Plain(AttentionKernel):
    name, source, entry = "plain", "plain.cl", "attention_plain"

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        return self.launch(problem, setting, problem.src.shape[2], PLAIN_WIDTH, WIDTH=PLAIN_WIDTH)


class Tiled(AttentionKernel):
    name, source, entry = "tiled", "tiled.cl", "attention_tiled"
    priority = 1

    def suits(self, problem: Problem) -> bool:
        """Most of a tile would be idle on fewer keys."""
        return problem.inputs["k"].shape[2] >= 16

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        tile = _fitted(setting)
        return hopper.plan(problem, setting) or self.launch(
            problem,
            setting,
            ceil_div(problem.src.shape[2], tile.queries) * tile.group,
            tile.width,
            group=tile.group,
            lanes=tile.lanes,
            GROUP_M=tile.group_m,
            GROUP_N=tile.group_n,
            ROWS=tile.rows,
            VECTORS=tile.vectors,
        )


KERNELS = (Tiled(), Plain())


def _fitted(setting: Setting) -> Tile:
    tile, device = TILES[setting.tuning], setting.device
    while tile.group > 1 and (tile.group > device.max_group_size or tile.local_bytes > device.local_bytes):
        if tile.group_m > tile.group_n:
            tile = tile._replace(group_m=tile.group_m // 2)
        else:
            tile = tile._replace(group_n=tile.group_n // 2)
    return tile
