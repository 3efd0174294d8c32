"""The kernels of softmax, and how each is launched."""

from collections.abc import Sequence
from typing import Any

from clvet.compute.kernel import Kernel
from clvet.compute.launch import Launch
from clvet.compute.ops.planning.rowwise import Rows, launch_phases, lies_across, plain_launch, shared_launches
from clvet.compute.ops.planning.sweep import (
    SweptAxes,
    across_runs,
    along_rows,
    by_memory,
    kept_vectors,
    split_run,
    sweep_launch,
)
from clvet.compute.ops.planning.tensors import strided_claims, view
from clvet.compute.ops.planning.variant import Variant
from clvet.compute.problem import Problem
from clvet.compute.tuning import Setting, Tuning

_BUFFERS = ("x", "dst")
_MOST_KEPT = 2**12
"""Vectors of exponentials. Those of a longer row would push it out of a core's own cache."""
_SWEEP = Variant(__file__, "sweep.cl", "softmax_sweep")
_COLUMNS = Variant(__file__, "columns.cl", "softmax_columns")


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
        if setting.tuning is Tuning.CPU:
            return (_sweep_columns if lies_across(problem, [_axis(problem)]) else _sweep_rows)(
                problem, setting
            )
        params, rows = _params(problem), _rows(problem)
        return shared_launches(self, problem, setting, _BUFFERS, params, rows, [_axis(problem)], sums=2)


KERNELS = (Cooperative(), Plain())


def _sweep_rows(problem: Problem, setting: Setting) -> list[Launch]:
    x, dst, axes = problem.src, problem.dst, SweptAxes(_others(problem), (), [_axis(problem)])
    sweep, kept = along_rows(setting, x, axes, dst, passes=True), kept_vectors(setting, 4, _MOST_KEPT)
    parts, phases = launch_phases(sweep.rows, sweep.pieces, sums=2)
    params = axes.views((x, dst), x.shape), problem.info.log
    return [
        sweep_launch(_SWEEP, problem, setting, (*_BUFFERS, parts), (params, phase), sweep, KEPT=kept)
        for phase in phases
    ]


def _sweep_columns(problem: Problem, setting: Setting) -> list[Launch]:
    x, dst = problem.src, problem.dst
    rows, along = split_run((x, dst), x.shape, by_memory(x, _others(problem)))
    axes = SweptAxes(rows, [_axis(problem)], along)
    sweep, kept = across_runs(setting, x, axes, dst, lane_bytes=8)
    params = axes.views((x, dst), x.shape), problem.info.log, 0
    return [sweep_launch(_COLUMNS, problem, setting, _BUFFERS, params, sweep, KEPT=kept)]


def _axis(problem: Problem) -> int:
    return int(problem.info.axis % len(problem.src.shape))


def _others(problem: Problem) -> list[int]:
    return [other for other in range(len(problem.src.shape)) if other != _axis(problem)]


def _rows(problem: Problem) -> Rows:
    length = problem.src.shape[_axis(problem)]
    return Rows(problem.src.size // length, length)


def _params(problem: Problem) -> tuple[Any, ...]:
    axis, others = _axis(problem), _others(problem)
    return view(problem.src, others, axis), view(problem.dst, others, axis), problem.info.log
