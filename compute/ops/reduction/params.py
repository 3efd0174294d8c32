"""The arguments of the kernels of reductions and scans: the host's side of lines.h and pieces.h."""

import math
from collections.abc import Sequence
from typing import Any

from clvet.compute.conventions import NanRule
from clvet.compute.dtypes import DType
from clvet.compute.launch import Workspace
from clvet.compute.ops.planning.tensors import view
from clvet.compute.ops.reduction.info import EXTREMES, ReduceKind, axes_of, length
from clvet.compute.problem import Problem


def line_axes(problem: Problem) -> Sequence[int]:
    return axes_of(problem.info.axis, len(problem.src.shape))


def kept_axes(problem: Problem) -> list[int]:
    return [axis for axis in range(len(problem.src.shape)) if axis not in line_axes(problem)]


def count(problem: Problem, axes: Sequence[int]) -> int:
    return math.prod(problem.src.shape[axis] for axis in axes)


def line_params(
    problem: Problem,
    outer: Sequence[int],
    inner: Sequence[int],
    split: int = 1,
    pieces: int = 1,
    run: Sequence[int] = (),
) -> tuple[Any, ...]:
    """The kept axes are `outer` or `inner`. A line's last axes may form a `run`, in place of inner ones."""
    x, dst, info, kept = problem.src, problem.dst, problem.info, kept_axes(problem)
    along = [axis for axis in line_axes(problem) if axis not in run]
    if len(dst.shape) == len(x.shape):
        stored = view(dst, outer, along, run or inner)
    else:
        stored = view(dst, map(kept.index, outer), (), map(kept.index, inner))
    return (
        view(x, outer, along, run or inner),
        stored,
        (count(problem, outer), length(problem), count(problem, inner), split, pieces),
        list(ReduceKind).index(info.kind),
        info.kind in EXTREMES and info.conventions.nan is NanRule.IGNORE,
        (getattr(info, "exclusive", False), getattr(info, "reverse", False)),
    )


def workspaces(problem: Problem, pieces: int) -> tuple[Workspace, Workspace]:
    slots = problem.dst.size * pieces
    return Workspace("parts", 4 * slots, DType.FLOAT32), Workspace("indices", slots, DType.INT64)
