"""The launches of reductions and scans under the `cpu` tuning."""

from typing import Any

from clvet.compute.integers import ceil_div
from clvet.compute.launch import Launch
from clvet.compute.ops.planning.sweep import (
    Sweep,
    SweptAxes,
    across_runs,
    along_rows,
    by_memory,
    shortfall,
    split_run,
    sweep_launch,
)
from clvet.compute.ops.planning.variant import Variant
from clvet.compute.ops.reduction.info import ReduceKind
from clvet.compute.ops.reduction.params import kept_axes, line_axes, line_params, workspaces
from clvet.compute.problem import Problem
from clvet.compute.tuning import Setting

_BUFFERS = ("x", "dst")
_PLACES = ReduceKind.ARGMAX, ReduceKind.ARGMIN
_TWO_PASSES = *_PLACES, ReduceKind.LOGSUMEXP, ReduceKind.VARIANCE
_SHORTEST_PIECE = 128
"""Of a line that runs across memory. Each piece leaves a result to be joined."""
_FOLD_BYTES = 16
"""For each lane."""

_ROWS = Variant(__file__, "sweep.cl", "reduce_sweep")
_COLUMNS = Variant(__file__, "sweep_columns.cl", "reduce_sweep_columns")
_SCAN_ROWS = Variant(__file__, "scan_sweep.cl", "scan_sweep")
_SCAN_COLUMNS = Variant(__file__, "scan_columns.cl", "scan_columns")


def reduce_rows(problem: Problem, setting: Setting) -> list[Launch]:
    x, kind, along = problem.src, problem.info.kind, line_axes(problem)
    axes = SweptAxes(
        kept_axes(problem), *split_run([x], x.shape, along if kind in _PLACES else by_memory(x, along))
    )
    sweep = along_rows(setting, x, axes, None, passes=kind in _TWO_PASSES)
    params = line_params(problem, axes.rows, (), pieces=sweep.pieces, run=axes.along)
    return _reduce(_ROWS, problem, setting, params, sweep, sweep.pieces)


def reduce_columns(problem: Problem, setting: Setting) -> list[Launch]:
    x = problem.src
    outer, inner = split_run([x], x.shape, by_memory(x, kept_axes(problem)))
    sweep, kept = across_runs(setting, x, SweptAxes(outer, line_axes(problem), inner), None, _FOLD_BYTES)
    pieces = 1
    if (most := min(shortfall(setting, sweep), sweep.runs // _SHORTEST_PIECE)) > 1:
        runs = ceil_div(sweep.runs, most)
        pieces = ceil_div(sweep.runs, runs)
        sweep = sweep._replace(rows=sweep.rows * pieces, runs=runs)
    params = line_params(problem, outer, inner, pieces=pieces)
    return _reduce(_COLUMNS, problem, setting, params, sweep, pieces, KEPT=kept)


def scan_rows(problem: Problem, setting: Setting) -> list[Launch]:
    axes = SweptAxes(kept_axes(problem), (), line_axes(problem))
    # A reversed scan prefetches the next line, as several passes do.
    sweep = along_rows(setting, problem.src, axes, problem.dst, passes=problem.info.reverse, whole=True)
    params = line_params(problem, axes.rows, (), run=axes.along)
    return [sweep_launch(_SCAN_ROWS, problem, setting, _BUFFERS, params, sweep)]


def scan_columns(problem: Problem, setting: Setting) -> list[Launch]:
    x, dst = problem.src, problem.dst
    outer, inner = split_run((x, dst), x.shape, by_memory(x, kept_axes(problem)))
    sweep, kept = across_runs(setting, x, SweptAxes(outer, line_axes(problem), inner), dst, lane_bytes=4)
    if problem.info.reverse:
        sweep = sweep._replace(ahead=-sweep.ahead)
    params = line_params(problem, outer, inner)
    return [sweep_launch(_SCAN_COLUMNS, problem, setting, _BUFFERS, params, sweep, KEPT=kept)]


def _reduce(
    program: Variant,
    problem: Problem,
    setting: Setting,
    params: tuple[Any, ...],
    sweep: Sweep,
    pieces: int,
    **defines: Any,
) -> list[Launch]:
    """If a line has several `pieces`, a second launch joins them."""
    defines |= {"GROUP": 1, "DEPTH": 1}
    spaces = workspaces(problem, pieces) if pieces > 1 else (None, None)
    first = sweep_launch(program, problem, setting, (*_BUFFERS, *spaces), params, sweep, **defines)
    if pieces == 1:
        return [first]
    defines |= {"entry": "reduce_pieces", "items": problem.dst.size}
    return [first, sweep_launch(program, problem, setting, ("dst", *spaces), params, sweep, **defines)]
