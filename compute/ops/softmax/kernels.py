"""The kernels of softmax, and how each is launched."""

from collections.abc import Sequence
from typing import Any

from clvet.compute.kernel import Kernel
from clvet.compute.launch import Launch
from clvet.compute.ops.planning.rowwise import Rows, plain_launch, shared_launches
from clvet.compute.ops.planning.tensors import strided_claims, view
from clvet.compute.problem import Problem
from clvet.compute.tuning import Setting

_BUFFERS = ("x", "dst")


class Plain(Kernel[Problem]):
    name, operator, source, entry = "plain", "softmax", "plain.cl", "softmax_plain"
    claims = strided_claims()

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        return [plain_launch(self, problem, setting, _BUFFERS, _params(problem), _rows(problem))]


class Cooperative(Kernel[Problem]):
    name, operator, source, entry = "cooperative", "softmax", "cooperative.cl", "softmax_cooperative"
    priority = 1
    claims = strided_claims()

    def suits(self, problem: Problem) -> bool:
        """A shorter row fills no vector."""
        return bool(problem.src.shape[problem.info.axis] >= 4)

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        params, rows = _params(problem), _rows(problem)
        return shared_launches(self, problem, setting, _BUFFERS, params, rows, [_axis(problem)], sums=2)


KERNELS = (Cooperative(), Plain())


def _axis(problem: Problem) -> int:
    return int(problem.info.axis % len(problem.src.shape))


def _rows(problem: Problem) -> Rows:
    length = problem.src.shape[_axis(problem)]
    return Rows(problem.src.size // length, length)


def _params(problem: Problem) -> tuple[Any, ...]:
    axis = _axis(problem)
    others = [other for other in range(len(problem.src.shape)) if other != axis]
    return view(problem.src, others, axis), view(problem.dst, others, axis), problem.info.log
