"""The plans that `tiled` and `rows` follow on NVIDIA's Hopper, for the types that its tensor cores take."""

from collections.abc import Sequence

from clvet.compute.launch import Launch
from clvet.compute.ops.matmul.hopper import rows, tiled
from clvet.compute.ops.matmul.params import FEW_ROWS, tiles
from clvet.compute.ops.planning.hopper import PIECE, uses_tensor_cores
from clvet.compute.problem import Problem
from clvet.compute.tuning import Setting

_REACH = 2**30
"""The kernels count rows, columns, terms, tiles and pieces of 16 bytes in ints."""


def plan(problem: Problem, setting: Setting) -> Sequence[Launch]:
    """Empty if the portable kernel is to run."""
    if not (uses_tensor_cores(setting) and problem.src.size):
        return ()
    pieces = (info.nbytes // PIECE for info in problem.tensors.values())
    if max(*problem.src.shape, *problem.dst.shape, *pieces, tiles(problem, FEW_ROWS, 32)) >= _REACH:
        return ()
    return rows.plan(problem, setting) or tiled.plan(problem, setting)
