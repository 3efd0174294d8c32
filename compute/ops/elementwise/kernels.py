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
from clvet.compute.ops.planning.tensors import strided_claims, strided_launch, view
from clvet.compute.problem import Problem
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Setting, Tuning

_CODES = {kind: code for kinds in (UnaryKind, BinaryKind) for code, kind in enumerate(kinds)}


class Piece(NamedTuple):
    """What one work item makes of a row."""

    lanes: int
    vectors: int
    held: int = 1
    """The vectors that it loads at once. If that is not all, it sweeps a run of the row."""


PIECES = {Tuning.PORTABLE: Piece(4, 4), Tuning.CPU: Piece(8, 32), Tuning.GPU: Piece(4, 2, 2)}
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
        shape, kind = problem.dst.shape, problem.info.kind
        height, width = (math.prod(shape[axis] for axis in axes) for axes in rows)
        pieces = ceil_div(width, piece.lanes * piece.vectors)
        params = (
            *(view(tensor, *rows, shape=shape) for tensor in problem.tensors.values()),
            (_CODES[kind], problem.info.conventions.nan is NanRule.IGNORE),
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
            _strides(tensor, len(shape))[inner[-1]] in (0, 1) for tensor in problem.tensors.values()
        )

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        rows, piece = _rows(problem), PIECES[setting.tuning]
        width = math.prod(problem.dst.shape[axis] for axis in rows.inner)
        if is_refined(setting):
            lanes = lanes_for(problem, setting, piece.lanes, width if rows.outer else 0)
            held = ceil_div(_BYTES_UNDER_WAY, lanes * problem.src.dtype.size * len(problem.inputs))
            piece = Piece(lanes, held, held)
        return self.launch(problem, setting, rows, piece)


def _strides(tensor: TensorInfo, rank: int) -> list[int]:
    """After it is broadcast."""
    own = [stride if extent > 1 else 0 for extent, stride in zip(tensor.shape, tensor.strides, strict=True)]
    return [0] * (rank - len(own)) + own


def _rows(problem: Problem) -> Rows:
    """The longest rows, in the order of the result's memory."""
    shape, tensors = problem.dst.shape, problem.tensors.values()
    strides = [_strides(tensor, len(shape)) for tensor in tensors]
    outer = sorted((axis for axis, extent in enumerate(shape) if extent > 1), key=lambda a: -strides[-1][a])
    inner: list[int] = []
    while outer and not any(tensor.layout.blocks for tensor in tensors):
        if inner and any(own[outer[-1]] != own[inner[0]] * shape[inner[0]] for own in strides):
            break
        inner.insert(0, outer.pop())
    return Rows(outer, inner)
