"""How the `cpu` tuning shares rows between cores: the host's side of sweep.h."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from clvet.compute.integers import ceil_div, floor_power_of_two
from clvet.compute.kernel import Kernel
from clvet.compute.launch import Argument, Launch
from clvet.compute.ops.planning.tensors import View, strided_launch, view
from clvet.compute.ops.planning.tile_order import CACHE_LINE, CACHE_SHARERS
from clvet.compute.problem import Problem
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Build, Setting

_LANES = 16
_ITEMS = 32
"""For each compute unit, so that none waits long for the last."""
_ENOUGH_ITEMS = 8
"""For each compute unit, where more would cost a second launch or shorter reads."""
_LONGEST_PIECE = 2**17
"""Elements that stay in a core's own cache."""
_SHORTEST_PIECE = {Build.FIXED: 2**15, Build.GENERIC: 2**10}
"""A generic build's pieces are short, so that small cases have several."""
_LEAD_BYTES = 2**12
"""How far prefetches run ahead, at least."""
_BATCH_BYTES, _MOST_BATCH = 2**10, 16
_ACROSS_VECTORS, _LEAST_ACROSS_BYTES = 16, 2**8
"""What a work item takes of each run, where it goes across them."""


class SweptAxes(NamedTuple):
    """Those of a tensor that count the rows, that count a row's runs, and that run on along a run."""

    rows: Sequence[int]
    runs: Sequence[int]
    along: Sequence[int]

    def views(self, tensors: Iterable[TensorInfo | None], shape: Sequence[int]) -> tuple[View, ...]:
        return tuple(view(tensor, *self, shape=shape) for tensor in tensors)


class Sweep(NamedTuple):
    """The `Sweep` of sweep.h."""

    rows: int
    runs: int
    width: int
    bunch: int = 1
    batch: int = 1
    pieces: int = 1
    span: int = 0
    ahead: int = 0
    streams: bool = False


def broadcast_strides(tensor: TensorInfo, rank: int) -> list[int]:
    own = [stride if extent > 1 else 0 for extent, stride in zip(tensor.shape, tensor.strides, strict=True)]
    return [0] * (rank - len(own)) + own


def by_memory(tensor: TensorInfo, axes: Iterable[int]) -> list[int]:
    """The slowest first."""
    return sorted(axes, key=lambda axis: -abs(tensor.strides[axis]))


def split_run(
    tensors: Iterable[TensorInfo], shape: Sequence[int], axes: Iterable[int]
) -> tuple[list[int], list[int]]:
    """The first `axes`, and the last ones, which run on in every tensor. Those of one element are dropped."""
    strides = [broadcast_strides(tensor, len(shape)) for tensor in tensors]
    outer = [axis for axis in axes if shape[axis] != 1]
    inner: list[int] = []
    while outer and not (inner and any(own[outer[-1]] != own[inner[0]] * shape[inner[0]] for own in strides)):
        inner.insert(0, outer.pop())
    return outer, inner


def along_rows(
    setting: Setting,
    x: TensorInfo,
    axes: SweptAxes,
    dst: TensorInfo | None,
    *,
    passes: bool,
    whole: bool = False,
) -> Sweep:
    """Work items take rows, or pieces of them unless they must be `whole`. Some make several `passes`.

    `dst` is given if it has the shape of `x`.
    """
    sweep = _unshared(setting, x, axes, dst)
    pieces = ceil_div(sweep.width, _LONGEST_PIECE)
    if not passes or shortfall(setting, sweep) > 1:
        wanted = ceil_div(_ITEMS * setting.device.compute_units, sweep.rows)
        pieces = max(pieces, min(wanted, sweep.width // _SHORTEST_PIECE[setting.build]))
    sweep = _shared(sweep, setting, 1 if whole else pieces)
    # With several passes, what is prefetched is the next piece or row.
    lead, row_bytes = _LEAD_BYTES // x.dtype.size, max(sweep.runs * sweep.width, 1) * x.dtype.size
    if sweep.pieces > 1 or (not passes and sweep.width >= lead):
        return sweep._replace(ahead=(sweep.span if passes else lead) * _stride(x, axes.along))
    return sweep._replace(
        batch=max(min(_BATCH_BYTES // row_bytes, _MOST_BATCH), 1),
        ahead=ceil_div(_LEAD_BYTES, row_bytes) * _stride(x, axes.rows),
    )


def across_runs(
    setting: Setting, x: TensorInfo, axes: SweptAxes, dst: TensorInfo | None, lane_bytes: int
) -> tuple[Sweep, int]:
    """Work items take a piece of each run of a row. Also how many vectors they keep, with `lane_bytes` each.

    `dst` is given if it has the shape of `x`. Rows cannot be cut then, so too few get narrower pieces.
    """
    sweep, kept = _unshared(setting, x, axes, dst), kept_vectors(setting, lane_bytes, _ACROSS_VECTORS + 1)
    # The last piece may have one vector more.
    pieces = ceil_div(sweep.width // _lanes(setting, sweep), kept - 1)
    if dst:
        pieces = max(
            pieces, min(shortfall(setting, sweep), sweep.width * x.dtype.size // _LEAST_ACROSS_BYTES)
        )
    sweep = _shared(sweep, setting, pieces)
    return sweep._replace(
        ahead=ceil_div(_LEAD_BYTES, sweep.span * x.dtype.size) * _stride(x, axes.runs)
    ), kept


def shortfall(setting: Setting, sweep: Sweep) -> int:
    """The factor by which the pieces of all rows are too few to keep the device busy, or 1."""
    return ceil_div(_ENOUGH_ITEMS * setting.device.compute_units, sweep.rows * sweep.pieces)


def kept_vectors(setting: Setting, lane_bytes: int, most: int) -> int:
    """How many fit in half the local memory."""
    return max(min(most, setting.device.local_bytes // (2 * lane_bytes * _LANES)), 2)


def sweep_launch(
    kernel: Kernel[Any],
    problem: Problem,
    setting: Setting,
    arguments: Iterable[str | Argument],
    params: tuple[Any, ...],
    sweep: Sweep,
    items: int = 0,
    **options: Any,
) -> Launch:
    """`sweep` follows the other `params`, and gives the number of `items`, unless that is given."""
    items = items or ceil_div(sweep.rows, sweep.bunch) * sweep.pieces
    options |= {"group": 1, "lanes": _lanes(setting, sweep), "SWEEPS": True}
    return strided_launch(kernel, problem, setting, arguments, (params, sweep), items, **options)


def _unshared(setting: Setting, x: TensorInfo, axes: SweptAxes, dst: TensorInfo | None) -> Sweep:
    """It streams whole cache lines, if the operands outgrow their share of the cache.

    A generic build streams at any size, so that small cases do.
    """
    rows, runs, width = (math.prod(x.shape[axis] for axis in some) for some in axes)
    if dst is None or _stride(dst, axes.along) != 1:
        return Sweep(rows, runs, width)
    whole = width >= _LANES and (width * dst.dtype.size % CACHE_LINE == 0 or rows * runs == 1)
    pays = x.nbytes + dst.nbytes >= setting.device.cache_bytes // CACHE_SHARERS
    return Sweep(rows, runs, width, streams=whole and (pays or setting.build is Build.GENERIC))


def _shared(sweep: Sweep, setting: Setting, most_pieces: int) -> Sweep:
    lanes = _lanes(setting, sweep)
    vectors = max(sweep.width // lanes, 1)
    span = ceil_div(vectors, max(most_pieces, 1))
    pieces = ceil_div(vectors, span)
    bunch = ceil_div(sweep.rows, _ITEMS * setting.device.compute_units) if pieces == 1 else 1
    return sweep._replace(bunch=bunch, pieces=pieces, span=span * lanes)


def _lanes(setting: Setting, sweep: Sweep) -> int:
    """Only a fixed build narrows its vectors to the runs, since that would multiply the generic programs."""
    return floor_power_of_two(min(sweep.width, _LANES)) if setting.build is Build.FIXED else _LANES


def _stride(tensor: TensorInfo, axes: Sequence[int]) -> int:
    """That of the last of the `axes` that has several elements."""
    return next((tensor.strides[axis] for axis in reversed(axes) if tensor.shape[axis] > 1), 0)
