"""The launch of separable.cl, which takes the place of tiles.cl for wide windows on a GPU."""

from collections.abc import Mapping, Sequence

from clvet.compute.integers import ceil_div, even_part, floor_power_of_two
from clvet.compute.launch import Launch
from clvet.compute.ops.planning import shape as shapes
from clvet.compute.ops.planning import tile_order
from clvet.compute.ops.planning.shape import Shape
from clvet.compute.ops.pooling.base import PoolingKernel
from clvet.compute.ops.pooling.params import accumulator_size
from clvet.compute.ops.pooling.problem import PoolingProblem
from clvet.compute.tuning import Setting

_WIDTHS = range(4, 66)
# The taps of a column, through the window's depth, are unrolled.
_COLUMN_TAPS = 256
_GROUP = 256
# The most outputs that a work item makes in one pass.
_NEIGHBOURS = 10


class Separable(PoolingKernel):
    source = "separable.cl"
    entry = "pool_separable"

    def takes(self, problem: PoolingProblem, setting: Setting, shape: Shape) -> bool:
        """For a problem whose windows are tall enough for running results."""
        x = problem.axes[-1]
        slides = x.stride == x.dilation == 1 and x.window in _WIDTHS and not problem.info.return_indices
        fits = _largest_group(problem, setting, shape) >= 2 * x.window
        unrolls = problem.taps // x.window <= _COLUMN_TAPS
        return shapes.is_fixed_for_gpu(setting) and not shape.along_row and slides and fits and unrolls

    def in_passes(
        self,
        problem: PoolingProblem,
        setting: Setting,
        shape: Shape,
        more: Mapping[str, object],
        **fields: int,
    ) -> Sequence[Launch]:
        _, y, x = problem.zyx
        most = _largest_group(problem, setting, shape)
        # A cache line of each pixel, unless that leaves so few columns that neighbouring groups share most.
        line = shapes.LINE // (shape.lanes * problem.src.dtype.size)
        wanted = min(max(x.size, x.outputs), 3 * (x.window - 1))
        grid = shape.grid.narrowed(min(line, floor_power_of_two(most // wanted)))
        columns = most // grid.inner
        run = even_part(x.outputs, columns if x.size <= columns else columns - x.window + 1)
        held = min(x.size, run + x.window - 1)
        room = tile_order.local_bytes(setting) // (held * grid.inner * _held_bytes(problem, shape))
        across = even_part(run, min(_NEIGHBOURS, x.window))
        blocks = ceil_div(run, across)
        down = even_part(y.outputs, min(_NEIGHBOURS, y.window, room, columns // blocks))
        group = grid.inner * max(held, down * blocks)
        grid = grid.tiled(down).in_runs(run)
        # A whole group shares the grid's items that lie in one pixel.
        shape = shape._replace(grid=grid, group=group, partition=group // grid.inner)
        defines = {"INNER": grid.inner, "HELD": held, "DOWN": down, "ACROSS": across, **more}
        return self._launch(problem, setting, shape, defines, **fields)


def _held_bytes(problem: PoolingProblem, shape: Shape) -> int:
    # maximum_ptx.h holds a byte in two.
    return shape.lanes * max(2, accumulator_size(problem))


def _largest_group(problem: PoolingProblem, setting: Setting, shape: Shape) -> int:
    room = tile_order.local_bytes(setting) // _held_bytes(problem, shape)
    return min(_GROUP, setting.device.max_group_size, room)
