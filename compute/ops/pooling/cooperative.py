"""The cooperative kernels, in which a partition of a work-group shares a window."""

from collections.abc import Sequence

from clvet.compute.integers import ceil_div, even_part, floor_power_of_two
from clvet.compute.launch import Launch, Workspace
from clvet.compute.layouts import Layout
from clvet.compute.ops.planning import shape as shapes
from clvet.compute.ops.planning import tile_order
from clvet.compute.ops.planning.launching import fused_claims
from clvet.compute.ops.planning.rowwise import BUSY_ITEMS
from clvet.compute.ops.planning.shape import Shape
from clvet.compute.ops.pooling import rules
from clvet.compute.ops.pooling.base import PoolingKernel
from clvet.compute.ops.pooling.params import accumulator_size
from clvet.compute.ops.pooling.problem import PoolingProblem
from clvet.compute.ops.pooling.tiles import takes_running_rows
from clvet.compute.tuning import Build, Setting, Tuning

_LARGE_WINDOW = 128
# From so many outputs, tiles fill a device, and their running results save most reads.
_MANY_OUTPUTS = 2**16
# Large planes come with few outputs, so a group grows until each member has about this many loads.
_MEMBER_LOADS = 64
_LARGEST_GROUP = 512
# The vectors whose results a generic and a fixed build keep side by side on a CPU.
_BUNCH = {Build.GENERIC: 3, Build.FIXED: 16}
# A window is not split further than leaves each work item so many loads, on a GPU and on a CPU.
_LEAST_LOADS, _LEAST_CPU_LOADS = 16, 2**12
_BUSY_CPU = 32


class Reduce(PoolingKernel):
    """A partition of work items per window, for large windows and few outputs."""

    name = "reduce"
    source = "reduce.cl"
    entry = "pool_reduce"
    priority = 40
    claims = fused_claims(Layout, Layout)
    rules = (*rules.SHIPPED, rules.NARROW_TREE)

    def suits(self, problem: PoolingProblem) -> bool:
        if takes_running_rows(problem) and problem.dst.size >= _MANY_OUTPUTS:
            return False
        return problem.taps_on_data >= _LARGE_WINDOW and problem.dst.size < problem.taps_on_data * 2**10

    def plan(self, problem: PoolingProblem, setting: Setting) -> Sequence[Launch]:
        across_outputs = problem.src.layout is not Layout.NCHW
        shape = _partitioned(problem, setting, across_outputs)
        generic_cpu = setting.tuning is Tuning.CPU and setting.build is Build.GENERIC
        defines = {"GROUP": shape.group, "BUNCH": _BUNCH[Build.GENERIC] if generic_cpu else shape.grid.bunch}
        fields = {"across_outputs": across_outputs, "flat": problem.is_global and not problem.src.row_padding}
        pieces = _pieces(problem, setting, shape)
        if pieces <= 1:
            return self._launch(problem, setting, shape, defines, None, **fields)
        # A Scan is an index and the accumulators, each aligned as the larger.
        scan = 2 * max(8, shape.lanes * accumulator_size(problem))
        results = Workspace("pieces", pieces * shape.grid.items * shape.grid.bunch * scan)
        joining = shape._replace(partition=min(shape.partition, floor_power_of_two(pieces)))
        return (
            *self._launch(problem, setting, shape._replace(pieces=pieces), defines, results, **fields),
            *self._launch(problem, setting, joining, defines, results, to_join=pieces, **fields),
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
        largest_partition = _partition_group(setting, vectors // _MEMBER_LOADS, accumulator_size(problem))
        group = max(largest_partition, shapes.group_size(setting))
        partition = min(largest_partition, floor_power_of_two(vectors // 3))
        defines = {
            "SRC_LANES": lanes,
            "GROUP": group,
            "UNROLLS": setting.build is Build.FIXED and vectors <= 16 * partition,
        }
        shape = shapes.one_each(problem)._replace(src_aligned=aligned, group=group, partition=partition)
        return self._launch(problem, setting, shape, defines)


def _partitioned(problem: PoolingProblem, setting: Setting, across_outputs: bool) -> Shape:
    shape = shapes.one_each(problem)
    vectors = setting.tuning is not Tuning.PORTABLE and not problem.info.return_indices
    if vectors and shapes.takes_channel_vectors(problem):
        shape = shapes.over_channels(problem, setting)
    if setting.tuning is Tuning.CPU:
        shape = shape._replace(grid=shape.grid.swept(even_part(shape.grid.inner, _BUNCH[setting.build])))
    # Rounded down to a power of two, so many members to each window still keep a GPU busy.
    members = floor_power_of_two(
        min(2 * BUSY_ITEMS // shape.grid.items, problem.taps_on_data // _LEAST_LOADS)
    )
    neighbours = _neighbours(problem, setting, shape, members) if across_outputs else 1
    # A member's part is its accumulators and an index.
    group = _partition_group(setting, neighbours * members, shape.lanes * accumulator_size(problem) + 8)
    partition = floor_power_of_two(min(group // neighbours, problem.taps_on_data // 2))
    return shape._replace(group=group, partition=partition)


def _neighbours(problem: PoolingProblem, setting: Setting, shape: Shape, members: int) -> int:
    """The outputs that a group reads together. Half a cache line leaves room for more `members`."""
    vector_bytes = shape.lanes * problem.src.dtype.size
    together = shapes.SECTOR
    if shapes.is_fixed_for_gpu(setting):
        together = (
            shapes.LINE if members * shapes.LINE // vector_bytes <= _LARGEST_GROUP else shapes.LINE // 2
        )
    return max(1, min(shape.grid.inner, together // vector_bytes))


def _pieces(problem: PoolingProblem, setting: Setting, shape: Shape) -> int:
    """The pieces of each window that would keep the device busy, if it is large enough for so many."""
    on_cpu = setting.tuning is Tuning.CPU
    busy, least = (_BUSY_CPU, _LEAST_CPU_LOADS) if on_cpu else (BUSY_ITEMS, _LEAST_LOADS)
    loads = problem.taps_on_data * shape.grid.bunch // shape.partition
    return min(busy // (shape.count_groups(shape.group) * shape.group), loads // least)


def _partition_group(setting: Setting, wanted: int, part: int) -> int:
    """About the `wanted` number of work items, each with a `part` of so many bytes in local memory."""
    # A CPU runs a group's items one after another, so a partition only adds work there.
    if setting.tuning is Tuning.CPU:
        return 1
    most = min(_LARGEST_GROUP, setting.device.max_group_size, tile_order.local_bytes(setting) // part)
    usual = min(shapes.group_size(setting), floor_power_of_two(most))
    if not shapes.is_fixed_for_gpu(setting):
        return usual
    return max(usual, floor_power_of_two(min(wanted, most)))
