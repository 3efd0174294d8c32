"""The kernels of `unary` and `binary`, which share their sources."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from clvet.compute.conventions import NanRule
from clvet.compute.integers import ceil_div
from clvet.compute.kernel import Kernel
from clvet.compute.launch import Launch
from clvet.compute.ops.elementwise.info import BinaryKind, UnaryKind
from clvet.compute.ops.planning.rowwise import is_refined, lanes_for, takes_ptx
from clvet.compute.ops.planning.sweep import (
    SweptAxes,
    along_rows,
    broadcast_strides,
    by_memory,
    split_run,
    sweep_launch,
)
from clvet.compute.ops.planning.tensors import strided_claims, strided_launch, view
from clvet.compute.ops.planning.variant import Variant
from clvet.compute.problem import Problem
from clvet.compute.tuning import Setting, Tuning

_CODES = {kind: code for kinds in (UnaryKind, BinaryKind) for code, kind in enumerate(kinds)}
_SWEEP = Variant(__file__, "sweep.cl", "elementwise_sweep")


class Piece(NamedTuple):
    """What one work item makes of a row."""

    lanes: int
    vectors: int
    held: int = 1
    """The vectors that it loads at once. If that is not all, it sweeps a run of the row."""


PIECES = {Tuning.PORTABLE: Piece(4, 4), Tuning.GPU: Piece(4, 2, 2)}
_BYTES_UNDER_WAY = 32
"""What a work item of a fixed build for a GPU loads at once."""


class Rows(NamedTuple):
    """The result's axes: those that count the rows, and those that run on along a row in every operand."""

    outer: list[int]
    inner: list[int]


class ElementwiseKernel(Kernel[Problem]):
    claims = strided_claims()

    def __init__(self, operator: str) -> None:
        self.operator = operator

    def launch(self, problem: Problem, setting: Setting, rows: Rows, piece: Piece) -> Sequence[Launch]:
        shape = problem.dst.shape
        height, width = (math.prod(shape[axis] for axis in axes) for axes in rows)
        pieces = ceil_div(width, piece.lanes * piece.vectors)
        params = (
            *(view(tensor, *rows, shape=shape) for tensor in problem.tensors.values()),
            _function(problem),
            (height, width, pieces, piece.vectors, piece.held < piece.vectors),
        )
        arguments, items = problem.tensors, height * pieces
        options: dict[str, Any] = {
            "BINARY": len(problem.inputs) == 2,
            "HELD": piece.held,
            "PTX": takes_ptx(setting),
        }
        return [
            strided_launch(self, problem, setting, arguments, params, items, lanes=piece.lanes, **options)
        ]


class Plain(ElementwiseKernel):
    name, source, entry = "plain", "plain.cl", "elementwise_plain"

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        return self.launch(problem, setting, Rows([*range(len(problem.dst.shape))], []), Piece(1, 1))


class Vectors(ElementwiseKernel):
    name, source, entry = "vectors", "vectors.cl", "elementwise_vectors"
    priority = 1

    def suits(self, problem: Problem) -> bool:
        """Rows that fill a vector, and are contiguous or constant in every operand."""
        inner, shape = _rows(problem).inner, problem.dst.shape
        return math.prod(shape[axis] for axis in inner) >= 4 and all(
            broadcast_strides(tensor, len(shape))[inner[-1]] in (0, 1) for tensor in problem.tensors.values()
        )

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        if setting.tuning is Tuning.CPU:
            return [_sweep(problem, setting)]
        rows, piece = _rows(problem), PIECES[setting.tuning]
        width = math.prod(problem.dst.shape[axis] for axis in rows.inner)
        if is_refined(setting):
            lanes = lanes_for(problem, setting, piece.lanes, width if rows.outer else 0)
            held = ceil_div(_BYTES_UNDER_WAY, lanes * problem.src.dtype.size * len(problem.inputs))
            piece = Piece(lanes, held, held)
        return self.launch(problem, setting, rows, piece)


def _sweep(problem: Problem, setting: Setting) -> Launch:
    dst, (outer, inner) = problem.dst, _rows(problem)
    axes = SweptAxes(outer, (), inner)
    params = axes.views(problem.tensors.values(), dst.shape), _function(problem)
    sweep = along_rows(setting, dst, axes, dst, passes=False)
    binary = len(problem.inputs) == 2
    return sweep_launch(_SWEEP, problem, setting, problem.tensors, params, sweep, BINARY=binary)


def _function(problem: Problem) -> tuple[int, bool]:
    return _CODES[problem.info.kind], problem.info.conventions.nan is NanRule.IGNORE


def _rows(problem: Problem) -> Rows:
    """The longest rows, in the order of the result's memory."""
    dst, tensors = problem.dst, problem.tensors.values()
    axes = by_memory(dst, range(len(dst.shape)))
    if any(tensor.layout.blocks for tensor in tensors):
        return Rows(axes, [])
    return Rows(*split_run(tensors, dst.shape, axes))
