"""The kernels of the matrix product: what each takes and suits, and how it is launched."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from clvet.compute.claims import Claims
from clvet.compute.dtypes import DATA_TYPES, FLOAT8_TYPES, FLOAT_TYPES, DType
from clvet.compute.integers import ceil_div
from clvet.compute.kernel import Kernel
from clvet.compute.launch import Launch
from clvet.compute.ops.matmul import cpu, hopper
from clvet.compute.ops.matmul.info import BYTES, WEIGHTS
from clvet.compute.ops.matmul.params import FEW_ROWS, few_rows, product_launch, runs_along_k, tiles
from clvet.compute.ops.planning.products import Tile, fitted_tile
from clvet.compute.ops.planning.tensors import (
    PACKINGS,
    group_size,
    strided_claims,
)
from clvet.compute.problem import Problem
from clvet.compute.rules import Rule
from clvet.compute.tuning import Build, Setting, Tuning


class Split(NamedTuple):
    """How rows.cl shares out k: the lanes of a vector, and the work items of a column."""

    lanes: int
    items: int


_PORTABLE_SPLIT, _GPU_SPLIT = Split(4, 8), Split(8, 32)


def _claims(dtypes: Sequence[DType]) -> Claims:
    return strided_claims(
        dtypes,
        (*DATA_TYPES, *FLOAT8_TYPES),
        quantized=True,
        block_quantized=True,
        post_ops=True,
        b_dtype=dict.fromkeys((*dtypes, *WEIGHTS)),
        bias=(False, True),
        bias_dtype=FLOAT_TYPES,
        c=(False, True),
        packing=PACKINGS,
    )


class MatMulKernel(Kernel[Problem]):
    operator = "matmul"
    claims = _claims((*FLOAT_TYPES, *FLOAT8_TYPES, *BYTES))
    rules = (
        Rule(
            "matmul-blocked-layout",
            lambda p: any(tensor.layout.blocks for tensor in p.tensors.values()),
            "takes no operand in a blocked layout; give it strides instead",
        ),
    )


class Plain(MatMulKernel):
    name, source, entry = "plain", "plain.cl", "matmul_plain"

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        return [product_launch(self, problem, setting, problem.dst.size, group_size(setting))]


class Tiled(MatMulKernel):
    name, source, entry = "tiled", "tiled.cl", "matmul_tiled"
    priority = 1

    def suits(self, problem: Problem) -> bool:
        """Most of a tile would be idle on a smaller matrix."""
        return math.prod(problem.dst.shape[-2:]) >= 64

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        if launches := hopper.plan(problem, setting) or cpu.plan_tiled(problem, setting):
            return launches
        buffers = 2 if setting.tuning is Tuning.GPU else 1
        tile = fitted_tile(setting, lambda tile: buffers * tile.local_bytes)
        if setting.tuning is Tuning.GPU and setting.build is Build.FIXED:
            tile = _balanced(problem, tile, setting.device.compute_units)
        items = tiles(problem, tile.m, tile.n) * tile.group
        defines = {"INTEGERS": problem.src.dtype in BYTES, "BUFFERS": buffers, **tile.defines}
        return [product_launch(self, problem, setting, items, tile.group, tile.lanes, **defines)]


class Rows(MatMulKernel):
    name, source, entry = "rows", "rows.cl", "matmul_rows"
    priority = 2
    claims = _claims(FLOAT_TYPES)

    def suits(self, problem: Problem) -> bool:
        """A shorter sum is not worth splitting."""
        m, k = problem.src.shape[-2:]
        return m <= FEW_ROWS and k >= 32

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        if launches := hopper.plan(problem, setting) or cpu.plan_rows(problem, setting):
            return launches
        lanes, split = _GPU_SPLIT if setting.tuning is Tuning.GPU else _PORTABLE_SPLIT
        rows = few_rows(problem, setting)
        group = group_size(setting, 4 * rows * lanes)
        split = min(split, group)
        width = group // split * (1 if runs_along_k(problem, "b", lanes) else lanes)
        items = tiles(problem, rows, width) * group
        return [
            product_launch(self, problem, setting, items, group, lanes, ROWS=rows, GROUP=group, SPLIT=split)
        ]


def _balanced(problem: Problem, tile: Tile, units: int) -> Tile:
    """Half as wide, if the busiest compute unit then ends sooner although it runs a tenth slower."""
    half = tile._replace(group_n=ceil_div(tile.group_n, 2))
    whole_time, half_time = (ceil_div(tiles(problem, t.m, t.n), units) * t.n for t in (tile, half))
    return half if 1.1 * half_time < whole_time else tile


KERNELS = (Rows(), Tiled(), Plain())
