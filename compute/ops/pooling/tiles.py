"""The kernels of tiles.cl: what each takes, when it suits, and how it is launched."""

import math
from collections.abc import Mapping, Sequence

from clvet.compute.dtypes import DType
from clvet.compute.integers import ceil_div, floor_power_of_two
from clvet.compute.kernel import Numerics
from clvet.compute.launch import Launch
from clvet.compute.layouts import Layout
from clvet.compute.ops.planning import shape as shapes
from clvet.compute.ops.planning import tile_order
from clvet.compute.ops.planning.launching import CHANNEL_LAYOUTS, CHANNEL_VECTORS, fused_claims, uses_ptx
from clvet.compute.ops.planning.layout import is_dense, row_alignment, row_pixel
from clvet.compute.ops.planning.shape import PORTABLE_LANES, Shape
from clvet.compute.ops.pooling import rules
from clvet.compute.ops.pooling.base import PoolingKernel
from clvet.compute.ops.pooling.info import PoolKind
from clvet.compute.ops.pooling.params import accumulator_size
from clvet.compute.ops.pooling.problem import PoolingProblem
from clvet.compute.ops.pooling.separable import Separable
from clvet.compute.tuning import Build, Setting, Tuning

# The rows whose results a generic and a fixed build can keep.
_KEPT = {Build.GENERIC: 4, Build.FIXED: 12}
_UNROLLED_TAPS = (_KEPT[Build.FIXED] + 1) ** 2
# The rows that a fixed build keeps as running results instead, at a stride of 1.
_RUNNING = range(5, 65)
_PACKED_SUM_TAPS = 257
_SEPARABLE = Separable()


class Tiles(PoolingKernel):
    source = "tiles.cl"
    entry = "pool_tiles"
    priority = 20

    def suits(self, problem: PoolingProblem) -> bool:
        # These visit the taps in padding too.
        return problem.taps <= 8 * problem.taps_on_data

    def numerics(self, problem: PoolingProblem) -> Numerics:
        return Numerics(in_window_order=problem.sums_narrow, divides_last=True)

    def _in_tiles(
        self,
        problem: PoolingProblem,
        setting: Setting,
        shape: Shape,
        more: Mapping[str, object],
        **fields: int,
    ) -> Sequence[Launch]:
        fixed = setting.build is Build.FIXED
        running = fixed and takes_running_rows(problem)
        if running and _SEPARABLE.takes(problem, setting, shape):
            loads = {_taps(problem, setting, shape, True): 1, "PACKED": _packs(problem, setting, shape)}
            return _SEPARABLE.in_passes(problem, setting, shape, {**loads, **more}, **fields)
        kept = problem.shared_rows if running or problem.shared_rows <= _KEPT[setting.build] else 0
        room = kept + running if fixed else _KEPT[Build.GENERIC]
        small = fixed and problem.taps <= _UNROLLED_TAPS
        # Running results leave one row of the window to unroll, unless all are read again for the indices.
        one_row = running and not problem.info.return_indices
        unrolls = small or (one_row and problem.taps // (kept + 1) <= _UNROLLED_TAPS)
        defines = {
            _taps(problem, setting, shape, unrolls): 1,
            "KEPT": max(room, 1),
            "RUNNING": running,
            "SKIPS_PIXELS": not fixed or (shape.along_row and _skips_pixels(problem)),
            "UNROLLS": unrolls,
            "UNROLLS_TILE": small and setting.tuning is Tuning.GPU,
            "PACKED": _packs(problem, setting, shape),
            **more,
        }
        if shape.chunk:
            length = rules.row_span(problem, shape.lanes) if fixed else rules.MAX_SPAN
            defines |= {"CHUNK": shape.chunk, "SPAN_CHUNKS": ceil_div(length + shape.chunk - 1, shape.chunk)}
        if setting.tuning is Tuning.CPU:
            long_rows = fixed and shape.along_row and shape.grid.columns > tile_order.UNROLLED_RUN
            defines["LONG_ROWS"] = long_rows
            carried = room * shape.lanes * accumulator_size(problem)
            shape = tile_order.swept(shape, setting, carried, long_rows=long_rows)
        elif kept < problem.zyx[1].stride:
            # Long walks scatter the reads, and pay only where rows are shared.
            shape = tile_order.down_rows(shape, problem, setting, 1)
        elif setting.tuning is Tuning.GPU and shape.lanes == 1 and is_dense(problem.dst):
            shape = tile_order.staged(shape, problem, setting)
        else:
            rows = max(4, 2 * kept - 4 if shape.along_row else 2 * kept)
            shape = tile_order.down_rows(shape, problem, setting, rows)
        return self._launch(problem, setting, shape, defines, kept=kept, **fields)


class Channels(Tiles):
    """Vectors of channels, for nhwc and the blocked layouts."""

    name = "channels"
    claims = fused_claims(CHANNEL_LAYOUTS, CHANNEL_LAYOUTS)
    rules = (*rules.SHIPPED, CHANNEL_VECTORS, rules.NARROW_DEPTH)

    def plan(self, problem: PoolingProblem, setting: Setting) -> Sequence[Launch]:
        return self._in_tiles(problem, setting, _over_channels(problem, setting), {})


class Rows(Tiles):
    """Vectors along the rows of nchw."""

    name = "rows"
    claims = fused_claims([Layout.NCHW])
    rules = (*rules.SHIPPED, rules.ROW_SPAN, rules.NARROW_DEPTH)

    def plan(self, problem: PoolingProblem, setting: Setting) -> Sequence[Launch]:
        return self._in_tiles(problem, setting, _over_columns(problem, setting), {})


class Interleaved(Rows):
    """Vectors along the rows of nhwc: for images, whose pixels are shorter than a vector."""

    name = "interleaved"
    priority = 10
    claims = fused_claims([Layout.NHWC], return_indices=[False])
    rules = (*rules.SHIPPED, *rules.INTERLEAVED, rules.ROW_SPAN, rules.NARROW_DEPTH)


class AvgFixedDivisor(Tiles):
    """8-bit averages whose windows share one divisor: a multiplication and a shift, with exact ties."""

    name = "avg_fixed_divisor"
    priority = 30
    claims = fused_claims(Layout, Layout, dtypes=(DType.INT8, DType.UINT8), kind=[PoolKind.AVG])
    rules = (*rules.SHIPPED, *rules.FIXED_DIVISOR)

    def plan(self, problem: PoolingProblem, setting: Setting) -> Sequence[Launch]:
        if shapes.takes_channel_vectors(problem):
            shape = _over_channels(problem, setting)
        elif _takes_row_vectors(problem):
            shape = _over_columns(problem, setting)
        else:
            shape = shapes.one_each(problem)
        # With 2^(shift - 31) >= twice, the rounded-up reciprocal is exact for numerators below 2^31.
        twice = 2 * (problem.fixed_divisor or 1)
        shift = 31 + (twice - 1).bit_length()
        multiplier = ceil_div(1 << shift, twice)
        defines = {"FIXED_DIVISOR": 1}
        return self._in_tiles(problem, setting, shape, defines, multiplier=_as_int32(multiplier), shift=shift)


def takes_running_rows(problem: PoolingProblem) -> bool:
    """Whether a fixed build keeps running results down the rows."""
    return problem.zyx[1].stride == 1 and problem.shared_rows in _RUNNING


def _most_lanes(problem: PoolingProblem, setting: Setting) -> int:
    indexed = problem.info.return_indices and setting.tuning is Tuning.GPU
    return shapes.SECTOR // DType.INT64.size if indexed else shapes.MOST_LANES


def _takes_row_vectors(problem: PoolingProblem) -> bool:
    layout = problem.src.layout
    needs = (rules.ROW_SPAN, *(rules.INTERLEAVED if layout is Layout.NHWC else ()))
    has_rows = layout is problem.dst.layout and layout in (Layout.NCHW, Layout.NHWC)
    return has_rows and not any(rule.broken(problem) for rule in needs)


def _skips_pixels(problem: PoolingProblem) -> bool:
    """Whether vectors along a row, and their lanes, would lie unevenly apart in the source."""
    return row_pixel(problem.src) > 1 and problem.axes[-1].stride > 1


def _over_channels(problem: PoolingProblem, setting: Setting) -> Shape:
    if (
        shapes.prefers_rows(problem, setting)
        and _takes_row_vectors(problem)
        and not problem.info.return_indices
    ):
        return _over_columns(problem, setting)
    return shapes.over_channels(problem, setting, most=_most_lanes(problem, setting))


def _over_columns(problem: PoolingProblem, setting: Setting) -> Shape:
    x = problem.axes[-1]
    if setting.tuning is Tuning.CPU:
        most = max(PORTABLE_LANES, floor_power_of_two(2 * x.outputs * row_pixel(problem.src) - 1))
        return shapes.over_columns(problem, setting, most=most)
    # A GPU cannot pick unevenly spaced lanes out of its registers.
    most = 1 if setting.tuning is Tuning.GPU and _skips_pixels(problem) else _most_lanes(problem, setting)
    while rules.row_span(problem, most) > rules.MAX_SPAN:
        most //= 2
    if shapes.is_fixed_for_gpu(setting):
        most = min(most, floor_power_of_two(shapes.SECTOR // (x.stride * problem.src.dtype.size)))
    shape = shapes.over_columns(problem, setting, most=most)
    widest = shapes.widest_lanes(setting, problem.src.dtype.size)
    step = 1 if _skips_pixels(problem) else shape.lanes * x.stride
    chunk = math.gcd(widest, row_alignment(problem.src), step)
    if setting.tuning is Tuning.PORTABLE:
        return shape._replace(chunk=widest, src_aligned=chunk == widest)
    return shape._replace(chunk=chunk, src_aligned=chunk > 1)


def _taps(problem: PoolingProblem, setting: Setting, shape: Shape, unrolls: bool) -> str:
    narrowest = min(shape.lanes, shape.chunk or shape.lanes) * problem.src.dtype.size
    if unrolls and shape.src_aligned and narrowest >= 4 and uses_ptx(setting):
        return "PTX_TAPS"
    return "SPAN_TAPS" if shape.chunk else "SHIFTED_TAPS" if shape.along_row else "CHANNEL_TAPS"


def _packs(problem: PoolingProblem, setting: Setting, shape: Shape) -> bool:
    """Whether maximum_ptx.h or sum_ptx.h serves."""
    dtype = problem.src.dtype
    if shape.lanes * dtype.size < 4:
        return False
    if problem.info.kind is PoolKind.MAX:
        return dtype is not DType.INT32 and uses_ptx(setting, 80 if dtype.is_float else 90)
    return dtype.size == 1 and problem.taps <= _PACKED_SUM_TAPS and shape.src_aligned and uses_ptx(setting)


def _as_int32(number: int) -> int:
    return number - 2**32 if number >= 2**31 else number
