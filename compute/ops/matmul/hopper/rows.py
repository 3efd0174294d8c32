"""The plan for rows.cl: few rows of 16-bit floats, or any number against integer weights."""

import math
from collections.abc import Sequence

from clvet.compute.integers import ceil_div, even_part
from clvet.compute.kernel import Kernel
from clvet.compute.launch import Launch, Local
from clvet.compute.ops.matmul.info import WEIGHTS
from clvet.compute.ops.matmul.params import (
    BUFFERS,
    FEW_ROWS,
    has_aligned_lines,
    product_launch,
    runs_along_k,
    tiles,
)
from clvet.compute.ops.planning.hopper import HALVES, PTX_TYPES, WARP, build_defines
from clvet.compute.problem import Problem
from clvet.compute.tuning import Build, Setting

_REGISTERS = 2**16
"""Of a compute unit."""


class _Rows(Kernel[Problem]):
    source, entry = "rows.cl", "matmul_hopper_rows"
    registers = 64
    build_options = f"-cl-nv-maxrregcount={registers}"


class _WideRows(_Rows):
    """For 8 columns, whose sums would spill."""

    registers = 128
    build_options = f"-cl-nv-maxrregcount={registers}"


def plan(problem: Problem, setting: Setting) -> Sequence[Launch]:
    """Empty for other types, and for storage that it cannot read in whole steps."""
    a, b = problem.src, problem.inputs["b"]
    if a.dtype not in HALVES or (b.dtype not in WEIGHTS and a.shape[-2] > FEW_ROWS):
        return ()
    across = not runs_along_k(problem, "b")
    columns = _columns(b.dtype.bits, across)
    if not (run := _run(problem, across, columns)):
        return ()
    groups, steps = tiles(problem, FEW_ROWS, 8 * columns), a.shape[-1] // (4 * run)
    kernel = _WideRows() if columns == 8 else _Rows()
    warps = _warps(setting, groups, steps, kernel.registers)
    launch = product_launch(
        kernel,
        problem,
        setting,
        groups * warps * WARP,
        warps * WARP,
        buffers=(Local(4 * warps * FEW_ROWS * 8 * columns), *BUFFERS),
        TYPE=PTX_TYPES[a.dtype],
        BITS=b.dtype.bits,
        ACROSS=across,
        PACKING=b.packing,
        RUN=run,
        COLUMNS=columns,
        WARPS=warps if setting.build is Build.FIXED else None,
        **build_defines(setting),
    )
    return [launch]


def _columns(bits: int, across: bool) -> int:
    """Across a line, they must fill a word."""
    return 8 if across and bits == 4 else 4


def _warps(setting: Setting, groups: int, steps: int, registers: int) -> int:
    """As many as let all the groups run at once, with even shares of the steps."""
    most = _REGISTERS // (registers * WARP) // ceil_div(groups, setting.device.compute_units)
    return even_part(steps, max(most, 1))


def _run(problem: Problem, across: bool, columns: int) -> int:
    """The best that the registers, the factors' storage and the blocks allow, or 0."""
    a, b = problem.src, problem.inputs["b"]
    if not has_aligned_lines(a, -1, 8) or (across and (b.packing > 2 or b.shape[-1] % columns)):
        return 0
    whole = math.gcd(a.shape[-1], (b.scheme and b.scheme.block) or 0)
    # A run of 32 takes two cache lines from each row of `a`. With 5 to 8 rows, those loads set the pace.
    nibble_runs = (16, 32, 8) if b.packing == 2 and 4 < a.shape[-2] <= FEW_ROWS else (32, 16, 8)
    for run in nibble_runs if b.dtype.bits == 4 and not across else (16, 8):
        # A load has at most 16 bytes.
        unit = max(b.packing, columns if across else min(run, 128 // b.dtype.bits))
        packs_in_step = b.packing == 2 or run <= b.packing <= 4 * run
        if packs_in_step and whole % (4 * run) == 0 and has_aligned_lines(b, -1 if across else -2, unit):
            return run
    return 0
