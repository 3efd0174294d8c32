"""The kernels of the norms, and how each is launched. The three that work out their own moments share two."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from clvet.compute.claims import Claims
from clvet.compute.dtypes import FLOAT_TYPES
from clvet.compute.integers import ceil_div
from clvet.compute.kernel import Kernel
from clvet.compute.launch import Launch
from clvet.compute.layouts import Layout
from clvet.compute.operands import Operand
from clvet.compute.ops.norms import sweeps
from clvet.compute.ops.norms.info import BATCH_READS, GROUP_READS, LAYER_READS, RMS_READS
from clvet.compute.ops.planning.rowwise import LANES, Rows, plain_launch, shared_launches
from clvet.compute.ops.planning.sweep import by_memory
from clvet.compute.ops.planning.tensors import View, strided_claims, strided_launch, view
from clvet.compute.problem import Problem
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Setting

_BUFFERS = ("x", "weight", "bias", "dst")
_BATCH_BUFFERS = (*_BUFFERS, "mean", "variance")


class NormKernel(Kernel[Problem]):
    def __init__(self, operator: str, reads: Sequence[Operand]) -> None:
        self.operator, self.claims = operator, _claims(reads)


class MomentsKernel(NormKernel):
    def rows(self, problem: Problem) -> tuple[Rows, range]:
        """The runs of elements that share a mean, and the axes that they lie along."""
        shape, info = problem.src.shape, problem.info
        first = 1 if self.operator == "group_norm" else len(shape) - info.axes
        groups = getattr(info, "groups", 1)
        rows = Rows(math.prod(shape[:first]) * groups, math.prod(shape[first:]) // groups)
        return rows, range(first, len(shape))

    def params(self, problem: Problem, along: range) -> tuple[Any, ...]:
        views, info = _views(problem, _BUFFERS, range(along.start), along), problem.info
        return views, getattr(info, "groups", 1), self.operator != "rms_norm", float(info.eps)


class Plain(MomentsKernel):
    name, source, entry = "plain", "plain.cl", "norm_plain"

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        rows, along = self.rows(problem)
        return [plain_launch(self, problem, setting, _BUFFERS, self.params(problem, along), rows)]


class Cooperative(MomentsKernel):
    name, source, entry = "cooperative", "cooperative.cl", "norm_cooperative"
    priority = 1

    def suits(self, problem: Problem) -> bool:
        """A shorter row fills no vector."""
        return self.rows(problem)[0].length >= 4

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        rows, along = self.rows(problem)
        if sweeps.apply(problem, setting):
            return sweeps.moments_launches(problem, setting, _tensors(problem, _BUFFERS), along.start)
        params = self.params(problem, along)
        return shared_launches(self, problem, setting, _BUFFERS, params, rows, along, sums=4)


class Elements(NormKernel):
    name, source, entry = "plain", "batch.cl", "batch_norm"

    def lanes(self, setting: Setting) -> int:
        return 1

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        dst, lanes, buffers = problem.dst, self.lanes(setting), _BATCH_BUFFERS
        # One row, which goes through the result in the order of its memory.
        along = by_memory(dst, range(len(dst.shape)))
        params = _views(problem, buffers, (), along), dst.size, float(problem.info.eps)
        return [
            strided_launch(self, problem, setting, buffers, params, ceil_div(dst.size, lanes), lanes=lanes)
        ]


class Vectors(Elements):
    name = "vectors"
    priority = 1

    def lanes(self, setting: Setting) -> int:
        return LANES[setting.tuning]

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        if sweeps.apply(problem, setting):
            return [sweeps.batch_launch(problem, setting, _tensors(problem, _BATCH_BUFFERS))]
        return super().plan(problem, setting)


def _claims(reads: Sequence[Operand]) -> Claims:
    options: dict[str, Any] = {operand.name: (False, True) for operand in reads if operand.optional}
    options |= {f"{operand.name}_dtype": FLOAT_TYPES for operand in reads if operand.typed}
    return strided_claims(layouts=tuple(Layout) if reads[0].image else ("nchw",), **options)


def _views(problem: Problem, names: Sequence[str], *axes: Sequence[int]) -> tuple[View, ...]:
    """Each operand broadcast to x, so that one index finds an element in all of them."""
    return tuple(view(tensor, *axes, shape=problem.src.shape) for tensor in _tensors(problem, names).values())


def _tensors(problem: Problem, names: Sequence[str]) -> dict[str, TensorInfo | None]:
    """With their axes lined up with the last ones of x."""
    spatial = len(problem.src.shape) - 2 if problem.operands["x"].image else 0

    def aligned(info: TensorInfo | None) -> TensorInfo | None:
        if info is None or not spatial or len(info.shape) > 1:
            return info
        strides = (*info.strides, *(0,) * spatial)
        return TensorInfo((*info.shape, *(1,) * spatial), info.dtype, offset=info.offset, strides=strides)

    return {name: aligned(problem.tensors.get(name)) for name in names}


KERNELS: Mapping[str, Sequence[Kernel[Problem]]] = {
    name: (Cooperative(name, reads), Plain(name, reads))
    for name, reads in (("layer_norm", LAYER_READS), ("rms_norm", RMS_READS), ("group_norm", GROUP_READS))
} | {"batch_norm": (Vectors("batch_norm", BATCH_READS), Elements("batch_norm", BATCH_READS))}
