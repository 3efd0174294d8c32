"""The pooling kernels: what each takes, when it suits, and how it is launched."""

import math
from collections.abc import Mapping, Sequence

from clvet.compute.dtypes import DType
from clvet.compute.kernel import Kernel, Numerics
from clvet.compute.launch import DST, INDICES, SRC, Launch
from clvet.compute.layouts import Layout
from clvet.compute.planning import shape as shapes
from clvet.compute.planning import walks
from clvet.compute.planning.launching import CHANNEL_LAYOUTS, CHANNEL_VECTORS, fused_claims, launch, uses_ptx
from clvet.compute.planning.layout import ceil_div, floor_power_of_two, is_dense, row_alignment
from clvet.compute.planning.shape import PORTABLE_LANES, Shape
from clvet.compute.pooling import rules
from clvet.compute.pooling.info import PoolKind
from clvet.compute.pooling.params import accumulator_size, common_defines, plan_params, reach
from clvet.compute.pooling.problem import PoolingProblem
from clvet.compute.tuning import Build, Setting, Tuning

# A fixed build unrolls at most this many loads.
_UNROLLED_LOADS = 160
# The rows whose results a generic and a fixed build can keep.
_KEPT = {Build.GENERIC: 4, Build.FIXED: 12}
_LARGE_WINDOW = 128
_PACKED_SUM_TAPS = 257


class PoolingKernel(Kernel[PoolingProblem]):
    operator = "pool"
    rules = rules.SHIPPED

    def _launch(
        self,
        problem: PoolingProblem,
        setting: Setting,
        shape: Shape,
        defines: Mapping[str, object],
        **fields: int,
    ) -> Sequence[Launch]:
        params, chain = plan_params(problem, shape)
        params = params._replace(**fields)  # type: ignore[arg-type]
        group = shape.group or shapes.group_size(setting)
        return (
            launch(
                self,
                problem,
                setting,
                shape=shape,
                defines={**common_defines(problem), **defines},
                buffers=(SRC, DST, INDICES),
                params=params,
                chain=chain,
                reach=reach(problem),
                groups=shape.count_groups(group // params.team),
                group=group,
            ),
        )


class Plain(PoolingKernel):
    """One work item per output. Takes everything."""

    name = "plain"
    source = "plain.cl"
    entry = "pool_plain"
    claims = fused_claims(Layout, Layout)

    def numerics(self, problem: PoolingProblem) -> Numerics:
        return Numerics(in_window_order=True)

    def plan(self, problem: PoolingProblem, setting: Setting) -> Sequence[Launch]:
        return self._launch(problem, setting, shapes.one_each(problem), {})


class Tiles(PoolingKernel):
    """The kernels of tiles.cl."""

    source = "tiles.cl"
    entry = "pool_tiles"
    priority = 20

    def suits(self, problem: PoolingProblem) -> bool:
        # These visit the taps in padding too.
        return problem.taps <= 8 * problem.taps_on_data

    def numerics(self, problem: PoolingProblem) -> Numerics:
        return Numerics(in_window_order=problem.sums_narrow)

    def _walk(
        self,
        problem: PoolingProblem,
        setting: Setting,
        shape: Shape,
        more: Mapping[str, object],
        **fields: int,
    ) -> Sequence[Launch]:
        fixed = setting.build is Build.FIXED
        kept = _kept_rows(problem, setting)
        room = kept if fixed else _KEPT[Build.GENERIC]
        unrolls = fixed and problem.taps <= _UNROLLED_LOADS
        defines = {
            _taps(problem, setting, shape, unrolls): 1,
            "KEPT": max(room, 1),
            "UNROLLS": unrolls,
            "UNROLLS_TILE": unrolls and setting.tuning is Tuning.GPU,
            "PACKED": _packs(problem, setting, shape),
            **more,
        }
        if shape.chunk:
            x = problem.axes[-1]
            length = (shape.lanes - 1) * x.stride + x.span if fixed else rules.MAX_SPAN
            defines |= {"CHUNK": shape.chunk, "SPAN_CHUNKS": ceil_div(length + shape.chunk - 1, shape.chunk)}
        if setting.tuning is Tuning.CPU:
            shape = walks.swept(shape, setting, room * shape.lanes * accumulator_size(problem))
        elif kept < problem.zyx[1].stride:
            # Long walks scatter the reads, and pay only where rows are shared.
            shape = walks.walked(shape, problem, setting, 1)
        elif setting.tuning is Tuning.GPU and shape.lanes == 1 and is_dense(problem.dst):
            shape = walks.staged(shape, problem, setting)
        else:
            shape = walks.walked(shape, problem, setting, 4 if shape.along_row else min(8, 2 * max(kept, 2)))
        return self._launch(problem, setting, shape, defines, kept=kept, **fields)


class Channels(Tiles):
    """Vectors of channels, for nhwc and the blocked layouts."""

    name = "channels"
    claims = fused_claims(CHANNEL_LAYOUTS, CHANNEL_LAYOUTS, return_indices=[False])
    rules = (*rules.SHIPPED, CHANNEL_VECTORS, rules.NARROW_DEPTH)

    def plan(self, problem: PoolingProblem, setting: Setting) -> Sequence[Launch]:
        return self._walk(problem, setting, shapes.over_channels(problem, setting), {})


class Rows(Tiles):
    """Vectors along the rows of nchw."""

    name = "rows"
    claims = fused_claims([Layout.NCHW], return_indices=[False])
    rules = (*rules.SHIPPED, rules.ROW_SPAN, rules.NARROW_DEPTH)

    def plan(self, problem: PoolingProblem, setting: Setting) -> Sequence[Launch]:
        return self._walk(problem, setting, _over_columns(problem, setting), {})


class AvgFixedDivisor(Tiles):
    """8-bit averages whose windows share one divisor: a multiplication and a shift, with exact ties."""

    name = "avg_fixed_divisor"
    priority = 30
    claims = fused_claims(Layout, Layout, dtypes=(DType.INT8, DType.UINT8), kind=[PoolKind.AVG])
    rules = (*rules.SHIPPED, *rules.FIXED_DIVISOR)

    def plan(self, problem: PoolingProblem, setting: Setting) -> Sequence[Launch]:
        if shapes.takes_channel_vectors(problem):
            shape = shapes.over_channels(problem, setting)
        elif problem.src.layout is problem.dst.layout is Layout.NCHW and not rules.ROW_SPAN.broken(problem):
            shape = _over_columns(problem, setting)
        else:
            shape = shapes.one_each(problem)
        # With 2^(shift - 31) >= twice, the rounded-up reciprocal is exact for numerators below 2^31.
        twice = 2 * (problem.fixed_divisor or 1)
        shift = 31 + (twice - 1).bit_length()
        multiplier = ceil_div(1 << shift, twice)
        defines = {"FIXED_DIVISOR": 1}
        return self._walk(problem, setting, shape, defines, multiplier=_as_int32(multiplier), shift=shift)


class Reduce(PoolingKernel):
    """A team of work items per window, for large windows and few outputs."""

    name = "reduce"
    source = "reduce.cl"
    entry = "pool_reduce"
    priority = 40
    claims = fused_claims(Layout, Layout)
    rules = (*rules.SHIPPED, rules.NARROW_TREE)

    def suits(self, problem: PoolingProblem) -> bool:
        return problem.taps_on_data >= _LARGE_WINDOW and problem.dst.size < problem.taps_on_data * 2**10

    def plan(self, problem: PoolingProblem, setting: Setting) -> Sequence[Launch]:
        shape = shapes.one_each(problem)
        vectors = setting.tuning is not Tuning.PORTABLE and not problem.info.return_indices
        if vectors and shapes.takes_channel_vectors(problem):
            shape = shapes.over_channels(problem, setting)
        interleaved = problem.src.layout is not Layout.NCHW
        group = _team_group(setting)
        # Interleaved teams leave room for enough neighbours to read 32 bytes together.
        neighbours = min(shape.grid.inner, 32 // (shape.lanes * problem.src.dtype.size)) if interleaved else 1
        team = min(
            floor_power_of_two(group // max(neighbours, 1)), floor_power_of_two(problem.taps_on_data // 2)
        )
        return self._launch(
            problem,
            setting,
            shape._replace(group=group),
            {"GROUP": group},
            team=team,
            interleaved=interleaved,
        )


class Planes(PoolingKernel):
    """Global pooling of nchw, whose planes are read as flat vectors."""

    name = "planes"
    source = "planes.cl"
    entry = "pool_planes"
    priority = 50
    claims = fused_claims([Layout.NCHW], Layout, return_indices=[False])
    rules = (*rules.SHIPPED, *rules.WHOLE_PLANES, rules.NARROW_TREE)

    def plan(self, problem: PoolingProblem, setting: Setting) -> Sequence[Launch]:
        lanes = shapes.widest_lanes(setting, problem.src.dtype.size)
        aligned = setting.tuning is not Tuning.CPU and problem.src.storage_size % lanes == 0
        vectors = ceil_div(problem.taps + lanes - 1, lanes)
        group = shapes.group_size(setting)
        team = min(_team_group(setting), floor_power_of_two(vectors // 3))
        defines = {
            "SRC_LANES": lanes,
            "GROUP": group,
            "UNROLLS": setting.build is Build.FIXED and vectors <= 16 * team,
        }
        shape = shapes.one_each(problem)._replace(src_aligned=aligned)
        return self._launch(problem, setting, shape, defines, team=team)


def _kept_rows(problem: PoolingProblem, setting: Setting) -> int:
    """The input rows that one output shares with the next, if their results can be kept."""
    y = problem.zyx[1]
    shared = y.window - y.stride
    keeps = y.dilation == 1 and not problem.sums_narrow and y.outputs > 1
    return shared if keeps and 0 < shared <= _KEPT[setting.build] else 0


def _over_columns(problem: PoolingProblem, setting: Setting) -> Shape:
    if setting.tuning is Tuning.CPU:
        most = max(PORTABLE_LANES, floor_power_of_two(2 * problem.dst.shape[-1] - 1))
        return shapes.over_columns(problem, setting, most=most)
    x = problem.axes[-1]
    most = floor_power_of_two((rules.MAX_SPAN - x.span) // x.stride + 1)
    shape = shapes.over_columns(problem, setting, most=most)
    widest = shapes.widest_lanes(setting, problem.src.dtype.size)
    chunk = math.gcd(widest, row_alignment(problem.src), shape.lanes * x.stride)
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


def _team_group(setting: Setting) -> int:
    # A CPU runs a group's items one after another, so a team only adds work there.
    return 1 if setting.tuning is Tuning.CPU else shapes.group_size(setting)


def _as_int32(number: int) -> int:
    return number - 2**32 if number >= 2**31 else number


KERNELS = (Plain(), Channels(), Rows(), AvgFixedDivisor(), Reduce(), Planes())
