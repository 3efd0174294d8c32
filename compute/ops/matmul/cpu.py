"""The plans of `tiled` and `rows` under the `cpu` tuning. Each is empty if the portable kernel is to run."""

import math
from collections.abc import Sequence
from typing import Any

from clvet.compute.integers import ceil_div, floor_power_of_two
from clvet.compute.launch import Launch
from clvet.compute.ops.matmul.info import BYTES
from clvet.compute.ops.matmul.params import BUFFERS, batches, few_rows, product_launch, runs_along_k, tiles
from clvet.compute.ops.planning.panels import LANES, tiling
from clvet.compute.ops.planning.variant import Variant
from clvet.compute.problem import Problem
from clvet.compute.tuning import Build, Setting, Tuning

_HELD = 4096
"""The terms that dots.cl keeps of all its rows: half of a small first cache."""
_COLUMN_UNIT, _MOST_COLUMNS, _LONGEST_RUN = 4, 128, 128

_PACKED = Variant(__file__, "packed.cl", "matmul_packed")
_DOTS = Variant(__file__, "dots.cl", "matmul_dots")


def plan_tiled(problem: Problem, setting: Setting) -> Sequence[Launch]:
    (m, n), along_n = problem.dst.shape[-2:], not runs_along_k(problem, "b", LANES)
    if not (cut := tiling(setting, batches(problem), m, n, problem.src.dtype in BYTES, along_n)):
        return ()
    buffers = cut.down, cut.across, *BUFFERS
    return [product_launch(_PACKED, problem, setting, cut.tiles, 1, LANES, buffers=buffers, **cut.defines)]


def plan_rows(problem: Problem, setting: Setting) -> Sequence[Launch]:
    if not runs_along_k(problem, "b", LANES):
        return plan_tiled(problem, setting)
    rows, run, device = few_rows(problem, setting), LANES, setting.device
    # The rows may take half of the local memory, and the totals the rest.
    floats = device.local_bytes // 8
    if setting.tuning is not Tuning.CPU or floats < _HELD:
        return ()
    width = min(_MOST_COLUMNS, floats // (rows * LANES))
    if setting.build is Build.FIXED:
        scheme = problem.inputs["b"].scheme
        run = math.gcd(_LONGEST_RUN, (scheme and scheme.block) or 0)
        share = problem.dst.shape[-1] // ceil_div(device.compute_units, batches(problem))
        width = min(width, max(share, _COLUMN_UNIT))
    width = floor_power_of_two(width)
    defines: dict[str, Any] = {
        "ROWS": rows,
        "WIDTH": width,
        "STEP": floor_power_of_two(_HELD // rows),
        "RUN": run,
    }
    return [product_launch(_DOTS, problem, setting, tiles(problem, rows, width), 1, LANES, **defines)]
