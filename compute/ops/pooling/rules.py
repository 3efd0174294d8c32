"""The rules of the shipped pooling kernels, beyond those of the operator."""

from clvet.compute.destination import MAX_EXTENT
from clvet.compute.integers import ceil_div
from clvet.compute.ops.planning.layout import has_whole_rows, row_pixel
from clvet.compute.ops.planning.shape import PORTABLE_LANES
from clvet.compute.ops.pooling.info import PoolKind, Rounding
from clvet.compute.ops.pooling.problem import PoolingProblem
from clvet.compute.rules import Rule

PoolingRule = Rule[PoolingProblem]

MAX_SPAN = 64
"""Elements of a row that one work item of the rows kernel holds."""
MAX_FIXED_DIVISOR = 2**22
# shifted_taps.h has a branch for each.
_STRIDED_CHANNELS = 3

SHIPPED: tuple[PoolingRule, ...] = (
    Rule(
        "pool3d-ceil-asymmetric-padding",
        lambda p: (
            p.src.rank == 3
            and p.info.rounding is not Rounding.FLOOR
            and any(axis.begin != axis.end for axis in p.axes)
        ),
        "3D pooling cannot round up with asymmetric padding; use rounding floor, or pad both ends alike",
    ),
    Rule(
        "pool3d-quantized-avg-include-padding",
        lambda p: (
            p.src.rank == 3
            and p.src.quant is not None
            and p.info.kind is PoolKind.AVG
            and not p.info.exclude_padding
        ),
        "quantized 3D average pooling cannot count padding in its divisor; use exclude_padding=True",
    ),
)

FIXED_DIVISOR: tuple[PoolingRule, ...] = (
    Rule(
        "quantized-avg-exclude-padding",
        lambda p: p.info.exclude_padding and p.fixed_divisor is None,
        "with exclude_padding=True the divisor varies from window to window; "
        "use exclude_padding=False, no padding, or another kernel",
    ),
    Rule(
        "fixed-divisor-overhang",
        lambda p: p.fixed_divisor is None,
        "the last window overhangs the padding, so its divisor differs; use rounding floor or another kernel",
    ),
    Rule(
        "fixed-divisor-too-large",
        lambda p: p.taps > MAX_FIXED_DIVISOR,
        f"takes windows of at most {MAX_FIXED_DIVISOR} taps; use another kernel",
    ),
)


def row_span(problem: PoolingProblem, lanes: int) -> int:
    """The most elements of a row that the windows of so many neighbouring `lanes` span."""
    x, pixel = problem.axes[-1], row_pixel(problem.src)
    skipped = ceil_div(lanes - 1, pixel) * (x.stride - 1)
    return lanes + (skipped + x.span - 1) * pixel


ROW_SPAN: PoolingRule = Rule(
    "row-span",
    lambda p: row_span(p, PORTABLE_LANES) > MAX_SPAN,
    f"{PORTABLE_LANES} neighbouring windows must span at most {MAX_SPAN} elements; use another kernel",
)

INTERLEAVED: tuple[PoolingRule, ...] = (
    Rule(
        "interleaved-view",
        lambda p: not (has_whole_rows(p.src) and has_whole_rows(p.dst)),
        "takes whole rows, which a view of some channels of nhwc is not; use another kernel",
    ),
    Rule(
        "interleaved-stride",
        lambda p: p.axes[-1].stride > 1 and row_pixel(p.src) > _STRIDED_CHANNELS,
        f"needs a stride of 1 along the row, or {_STRIDED_CHANNELS} channels at most; use another kernel",
    ),
    Rule(
        "interleaved-row-length",
        lambda p: ((x := p.axes[-1]).size + x.begin + x.end) * row_pixel(p.src) > MAX_EXTENT,
        "takes padded rows of at most 2^30 elements; use another kernel",
    ),
)

NARROW_DEPTH: PoolingRule = Rule(
    "narrow-sum-depth",
    lambda p: p.sums_narrow and p.zyx[0].window > 1,
    "cannot keep the window order of mixed_precision=False through a window's depth; use the plain kernel",
)

NARROW_TREE: PoolingRule = Rule(
    "narrow-sum-tree",
    lambda p: p.sums_narrow,
    "sums as a tree, but mixed_precision=False is defined in window order; use another kernel",
)

WHOLE_PLANES: tuple[PoolingRule, ...] = (
    Rule("planes-not-global", lambda p: not p.is_global, "pools whole planes only; use window=None"),
    Rule(
        "planes-padded-rows",
        lambda p: p.src.row_padding > 0,
        "needs each source plane in one piece; use unpadded rows or another kernel",
    ),
)
