"""The plan that `depthwise` follows in a fixed build for a GPU."""

import math
from collections.abc import Sequence

from clvet.compute.integers import ceil_div, even_part
from clvet.compute.launch import Launch
from clvet.compute.ops.conv.info import ConvAxis
from clvet.compute.ops.conv.params import conv_launch, has_aligned_channels, has_dense_taps, three_axes
from clvet.compute.ops.planning.launching import uses_ptx
from clvet.compute.ops.planning.variant import Variant
from clvet.compute.problem import Problem
from clvet.compute.tuning import Build, Setting, Tuning

_MOST_TAPS, _MOST_INPUTS = 49, 256
"""Of a window and of a block. The weights stay in registers, and the loops over the inputs are unrolled."""

_SLIDING = Variant(__file__, "sliding.cl", "conv_sliding")


def plan(problem: Problem, setting: Setting) -> Sequence[Launch]:
    """Empty if depthwise.cl is to run."""
    src, w, (_, down, across) = problem.src, problem.inputs["w"], three_axes(problem)
    if setting.build is not Build.FIXED or setting.tuning is not Tuning.GPU:
        return ()
    rows, run = _block(down, across)
    height, width = (rows - 1) * down.stride + down.span, (run - 1) * across.stride + across.span
    taps = math.prod(w.spatial)
    if problem.info.transposed or src.rank > 2 or taps > _MOST_TAPS or height * width > _MOST_INPUTS:
        return ()
    # More weights or inputs would take so many registers that too few work items run at once.
    is_small = taps <= 9 and height * width <= 36 and across.stride == 1
    lanes = 4 if is_small and has_aligned_channels(src, 4) else 2
    is_dense = has_dense_taps(w, 1) and w.strides[0] == taps and w.offset % lanes == 0
    if not (is_dense and has_aligned_channels(src, lanes)):
        return ()
    blocks = src.shape[0] * ceil_div(down.outputs, rows) * ceil_div(across.outputs, run)
    launch = conv_launch(
        _SLIDING,
        problem,
        setting,
        blocks * src.shape[1] // lanes,
        lanes=lanes,
        group=min(128 if rows * run > 4 else 256, setting.device.max_group_size),
        ROWS=rows,
        RUN=run,
        SPAN_Y=height,
        SPAN_X=width,
        TAPS=taps,
        WINDOW_X=across.window,
        SIZE=src.dtype.size,
        PTX=uses_ptx(setting, 80),
    )
    return [launch]


def _block(down: ConvAxis, across: ConvAxis) -> tuple[int, int]:
    """A work item's outputs. Where windows share few inputs, a large block only costs registers."""
    rows, run = 4 if down.span - down.stride > 1 else 2, 4 if across.stride == 1 else 2
    return even_part(down.outputs, rows), even_part(across.outputs, run)
