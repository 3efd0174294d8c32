"""The kernels of reductions and scans: what each suits, and how it is launched."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from clvet.compute.claims import ANY
from clvet.compute.integers import ceil_div, even_part, floor_power_of_two
from clvet.compute.kernel import Kernel
from clvet.compute.launch import Argument, Launch
from clvet.compute.ops.planning.rowwise import (
    BUSY_ITEMS,
    LEAST_PIECES,
    LEAST_SPLIT,
    is_refined,
    lanes_for,
    takes_ptx,
)
from clvet.compute.ops.planning.tensors import group_size, strided_claims, strided_launch
from clvet.compute.ops.reduction import sweeps
from clvet.compute.ops.reduction.info import length
from clvet.compute.ops.reduction.params import count, kept_axes, line_params, workspaces
from clvet.compute.problem import Problem
from clvet.compute.tuning import Setting, Tuning

LANES = 4
MOST_SPLIT = {Tuning.PORTABLE: 64, Tuning.GPU: 256}
"""The work items that may share a line."""

_SHORT = 16
"""A shorter line is not worth sharing out."""
_PARTIAL_BYTES = 32
_TURNS, _SCAN_TURNS = 8, 4
"""Vectors for a work item, beside which joining costs little."""
_PIECE_TURNS = 16
_DEPTH = 4
"""Loads that a work item keeps under way."""


class Sharing(NamedTuple):
    """How work items share the lines. `inner` is the kept axis along which a vector lies, if any."""

    split: int = 1
    pieces: int = 1
    inner: Sequence[int] = ()
    lanes: int = 1
    depth: int = 1


class LineKernel(Kernel[Problem]):
    """A line is the elements that are reduced or scanned together."""

    def launch(
        self,
        problem: Problem,
        setting: Setting,
        items: int,
        sharing: Sharing,
        arguments: Sequence[str | Argument] = ("x", "dst"),
        entry: str | None = None,
    ) -> Launch:
        outer = [axis for axis in kept_axes(problem) if axis not in sharing.inner]
        params = line_params(problem, outer, sharing.inner, sharing.split, sharing.pieces)
        group = _group(setting)
        return strided_launch(
            self,
            problem,
            setting,
            arguments,
            params,
            items,
            group=group,
            lanes=sharing.lanes,
            entry=entry,
            GROUP=group,
            DEPTH=sharing.depth,
            PTX=takes_ptx(setting),
        )

    def in_pieces(
        self, problem: Problem, setting: Setting, items: int, turns: int, sharing: Sharing
    ) -> Sequence[Launch]:
        """Shares the lines between groups too, if the `items` are few, and the `turns` of each many."""
        group, lines = _group(setting), problem.dst.size
        items = ceil_div(items, group) * group
        pieces = floor_power_of_two(min(BUSY_ITEMS // items, turns // _PIECE_TURNS))
        sharing = sharing._replace(depth=_DEPTH if is_refined(setting) else 1)
        if pieces < LEAST_PIECES:
            return [self.launch(problem, setting, items, sharing, ("x", "dst", None, None))]
        sharing, spaces = sharing._replace(pieces=pieces), workspaces(problem, pieces)
        return [
            self.launch(problem, setting, items * pieces, sharing, ("x", "dst", *spaces)),
            self.launch(
                problem, setting, lines * min(pieces, group), sharing, ("dst", *spaces), "reduce_pieces"
            ),
        ]


class Plain(LineKernel):
    name, operator, source, entry = "plain", "reduce", "plain.cl", "reduce_plain"
    claims = strided_claims(axis=ANY)

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        return [self.launch(problem, setting, count(problem, kept_axes(problem)), Sharing())]


class Rows(LineKernel):
    name, operator, source, entry = "rows", "reduce", "rows.cl", "reduce_rows"
    priority = 1
    claims = Plain.claims

    def suits(self, problem: Problem) -> bool:
        return length(problem) >= _SHORT

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        if setting.tuning is Tuning.CPU:
            return sweeps.reduce_rows(problem, setting)
        lines = problem.dst.size
        lanes = lanes_for(problem, setting, LANES, length(problem) if lines > 1 else 0)
        vectors = length(problem) // lanes
        split = _split(setting, vectors, lines, _TURNS, _group(setting))
        return self.in_pieces(problem, setting, lines * split, vectors // split, Sharing(split, lanes=lanes))


class Columns(LineKernel):
    name, operator, source, entry = "columns", "reduce", "columns.cl", "reduce_columns"
    priority = 2
    claims = Plain.claims

    def suits(self, problem: Problem) -> bool:
        return _lies_across(problem)

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        if setting.tuning is Tuning.CPU:
            return sweeps.reduce_columns(problem, setting)
        inner, group = _closest(problem, kept_axes(problem)), _group(setting)
        width = count(problem, inner)
        lanes = lanes_for(problem, setting, LANES, width)
        vectors = problem.dst.size // width * ceil_div(width, lanes)
        # Up to an eighth of a group lies side by side, so that its reads coalesce.
        beside = floor_power_of_two(min(vectors, max(group // 8, 1)))
        split = _split(setting, length(problem) // 2, vectors, _TURNS, group // beside, least=1)
        sharing = Sharing(split, inner=inner, lanes=lanes)
        return self.in_pieces(problem, setting, vectors * split, length(problem) // split, sharing)


class PlainScan(Plain):
    name, operator, source, entry = "plain", "scan", "scan_plain.cl", "scan_plain"
    claims = strided_claims()

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        if setting.tuning is Tuning.CPU and _lies_across(problem):
            return sweeps.scan_columns(problem, setting)
        return super().plan(problem, setting)


class RowsScan(Rows):
    name, operator, source, entry = "rows", "scan", "scan_rows.cl", "scan_rows"
    claims = strided_claims()

    def suits(self, problem: Problem) -> bool:
        """The plain kernel's neighbouring work items read neighbouring lines."""
        return super().suits(problem) and not _lies_across(problem)

    def plan(self, problem: Problem, setting: Setting) -> Sequence[Launch]:
        if setting.tuning is Tuning.CPU:
            return sweeps.scan_rows(problem, setting)
        lines = count(problem, kept_axes(problem))
        lanes = lanes_for(problem, setting, LANES, length(problem) if lines > 1 else 0)
        vectors = ceil_div(length(problem), lanes)
        split = _split(setting, vectors, lines, _SCAN_TURNS, _group(setting))
        depth = even_part(ceil_div(vectors, split), _DEPTH) if is_refined(setting) else 1
        return [self.launch(problem, setting, lines * split, Sharing(split, lanes=lanes, depth=depth))]


REDUCE_KERNELS = (Columns(), Rows(), Plain())
SCAN_KERNELS = (RowsScan(), PlainScan())


def _closest(problem: Problem, axes: Sequence[int]) -> list[int]:
    """The one of `axes` whose elements lie closest in memory, or none if each has one element."""
    long = (axis for axis in axes if problem.src.shape[axis] > 1)
    return sorted(long, key=lambda axis: abs(problem.src.strides[axis]) or math.inf)[:1]


def _lies_across(problem: Problem) -> bool:
    """Whether memory runs across the lines, for at least a vector."""
    closest = _closest(problem, range(len(problem.src.shape)))
    return set(closest) <= set(kept_axes(problem)) and count(problem, closest) >= LANES


def _group(setting: Setting) -> int:
    return group_size(setting, _PARTIAL_BYTES)


def _split(
    setting: Setting, vectors: int, lines: int, turns: int, room: int, least: int = LEAST_SPLIT
) -> int:
    """Enough work items for each to take so many `turns`, and more if the lines are few."""
    wanted = max(vectors // turns, BUSY_ITEMS // lines, least)
    return floor_power_of_two(min(wanted, vectors, room, MOST_SPLIT[setting.tuning]))
