"""The kernels of convolution and its transpose: what each takes and suits, and how it is launched."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from clvet.compute.claims import Claims
from clvet.compute.dtypes import DATA_TYPES, FLOAT_TYPES, DType
from clvet.compute.integers import ceil_div
from clvet.compute.kernel import Kernel
from clvet.compute.launch import Launch
from clvet.compute.layouts import Layout
from clvet.compute.ops.conv import hopper, sliding
from clvet.compute.ops.conv.info import BYTES
from clvet.compute.ops.conv.params import conv_launch, is_channels_last
from clvet.compute.ops.planning import panels
from clvet.compute.ops.planning.products import Tile, fitted_tile
from clvet.compute.ops.planning.tensors import strided_claims
from clvet.compute.ops.planning.variant import Variant
from clvet.compute.options import altered
from clvet.compute.problem import Problem
from clvet.compute.rules import Rule
from clvet.compute.storage import shape_with_lanes
from clvet.compute.tuning import Setting, Tuning

RUN = 4
"""The outputs along a row that a work item of `depthwise` makes."""
DEPTHWISE_LANES = {Tuning.PORTABLE: 4, Tuning.CPU: 8, Tuning.GPU: 4}

_UNBLOCKED = (Layout.NCHW, Layout.NHWC)
_PACKED = Variant(__file__, "packed.cl", "conv_packed")


def _claims(dtypes: Sequence[DType], layouts: Iterable[Layout], **more: Any) -> Claims:
    return strided_claims(
        dtypes,
        DATA_TYPES,
        layouts,
        quantized=True,
        block_quantized=True,
        post_ops=True,
        w_dtype=dtypes,
        bias=(False, True),
        bias_dtype=FLOAT_TYPES,
        **more,
    )


class ConvKernel(Kernel[Problem]):
    operator = "conv"
    rules = (
        Rule(
            "conv-blocked-weights",
            lambda p: bool(p.inputs["w"].layout.blocks),
            "takes no weights in a blocked layout; give them strides instead",
        ),
    )


class Plain(ConvKernel):
    name, source, entry = "plain", "plain.cl", "conv_plain"
    claims = _claims((*FLOAT_TYPES, *BYTES), Layout, zeroed_lanes=True)

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        return [conv_launch(self, problem, setting, math.prod(shape_with_lanes(problem.dst)))]


class Tiled(ConvKernel):
    name, source, entry = "tiled", "tiled.cl", "conv_tiled"
    priority = 1
    claims = _claims((*FLOAT_TYPES, *BYTES), _UNBLOCKED)

    def suits(self, problem: Problem) -> bool:
        """Most of a tile would be idle with fewer filters or pixels."""
        filters, pixels = _matrix(problem)
        return filters >= 4 and pixels >= 8

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        if launches := hopper.plan(problem, setting):
            return launches
        (filters, pixels), integers = _matrix(problem), problem.src.dtype in BYTES
        if cut := panels.tiling(setting, problem.info.groups, pixels, filters, integers):
            first, lanes = (cut.down, cut.across), panels.LANES
            return [
                conv_launch(_PACKED, problem, setting, cut.tiles, None, lanes, first, group=1, **cut.defines)
            ]
        tile = fitted_tile(setting, _local_bytes)
        tiles = problem.info.groups * ceil_div(filters, tile.m) * ceil_div(pixels, tile.n)
        options: dict[str, Any] = {"INTEGERS": integers, **tile.defines}
        return [
            conv_launch(
                self, problem, setting, tiles * tile.group, group=tile.group, lanes=tile.lanes, **options
            )
        ]


class Depthwise(ConvKernel):
    name, source, entry = "depthwise", "depthwise.cl", "conv_depthwise"
    priority = 2
    claims = _claims(FLOAT_TYPES, _UNBLOCKED, group_channels=[1], group_filters=[1])

    def suits(self, problem: Problem) -> bool:
        """Elsewhere its vectors are gathered lane by lane."""
        return is_channels_last(problem) and problem.info.groups >= 4

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        if launches := sliding.plan(problem, setting):
            return launches
        (batch, channels, *rows, width), lanes = problem.dst.shape, DEPTHWISE_LANES[setting.tuning]
        items = batch * math.prod(rows) * ceil_div(width, RUN) * ceil_div(channels, lanes)
        return [conv_launch(self, problem, setting, items, lanes=lanes, RUN=RUN)]


KERNELS: tuple[ConvKernel, ...] = (Depthwise(), Tiled(), Plain())
TRANSPOSE_KERNELS = tuple(altered(kernel, operator="conv_transpose") for kernel in KERNELS)


def _matrix(problem: Problem) -> tuple[int, int]:
    """The result of one group, as filters by pixels."""
    batch, filters, *size = problem.dst.shape
    return filters // problem.info.groups, batch * math.prod(size)


def _local_bytes(tile: Tile) -> int:
    """With tiled.cl's tables of zero points, pixels and terms."""
    return tile.local_bytes + 4 * tile.m + 32 * tile.n + 40 * tile.step
