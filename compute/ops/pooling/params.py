"""The `Params` of window.h, and the build options that every pooling kernel has."""

import math
from typing import NamedTuple

import numpy as np

from clvet.compute.conventions import EmptyMax, NanRule
from clvet.compute.dtypes import UNQUANTIZED, DType
from clvet.compute.ops.planning.chain import Chain, float_bits
from clvet.compute.ops.planning.finish import Result, Route, plan_result
from clvet.compute.ops.planning.layout import Grid, View
from clvet.compute.ops.planning.shape import MOST_LANES, Shape
from clvet.compute.ops.pooling.geometry import WindowAxis, tap_range
from clvet.compute.ops.pooling.info import PoolKind
from clvet.compute.ops.pooling.problem import PoolingProblem

# An int32 holds the sum of fewer 8-bit codes than this, with room for a partition's neutral ones.
_INT_SUM_TAPS = 2**22
_FEW_TAPS = 1024
_FRACTION_BITS = {DType.FLOAT32: 23, DType.FLOAT16: 10, DType.BFLOAT16: 7}


class Params(NamedTuple):
    src: View
    zyx: tuple[tuple[int, ...], ...]
    grid: Grid
    result: Result
    squares: bool
    narrow: bool
    neutral: int
    nan_bias: int
    empty: int
    divisor: int
    few_taps: bool
    multiplier: int = 0
    shift: int = 0
    indexed: bool = False
    aligned: bool = False
    kept: int = 0
    partition: int = 1
    across_outputs: bool = False
    pieces: int = 1
    to_join: int = 0
    flat: bool = False


def plan_params(problem: PoolingProblem, shape: Shape) -> tuple[Params, Chain]:
    info = problem.info
    selects = info.kind is PoolKind.MAX
    has_empty = selects and problem.has_empty_window
    result, chain = plan_result(problem, shape, selects, has_empty)
    counts_padding = not selects and not info.exclude_padding
    z, y, x = problem.zyx
    params = Params(
        src=View.of(problem.src, shape.grid.pixel),
        zyx=(_axis(z, counts_padding), _axis(y, counts_padding), _axis(x, counts_padding, shape.grid.pixel)),
        grid=shape.grid,
        result=result,
        squares=info.kind is PoolKind.L2,
        narrow=problem.sums_narrow,
        neutral=_neutral_maximum(problem) if selects else result.src_zero,
        nan_bias=_nan_bias(problem),
        empty=_empty_maximum(problem, result) if has_empty else 0,
        divisor=int(not has_empty) if selects else problem.fixed_divisor or 0,
        few_taps=problem.taps <= _FEW_TAPS,
        indexed=info.return_indices,
        aligned=shape.src_aligned,
        partition=shape.partition,
        pieces=shape.pieces,
    )
    return params, chain


def common_defines(problem: PoolingProblem) -> dict[str, object]:
    if problem.info.kind is PoolKind.MAX:
        return {"SELECTS": 1}
    integer = "long" if _sums_in_long(problem) else "int"
    return {"SELECTS": 0, "ACC": "float" if problem.src.dtype.is_float else integer}


def accumulator_size(problem: PoolingProblem) -> int:
    if problem.info.kind is PoolKind.MAX:
        return problem.src.dtype.size
    return 8 if _sums_in_long(problem) else 4


def _sums_in_long(problem: PoolingProblem) -> bool:
    dtype = problem.src.dtype
    return not dtype.is_float and (dtype.size > 1 or problem.taps > _INT_SUM_TAPS)


def reach(problem: PoolingProblem) -> int:
    """A bound on the offsets computed, those of taps in padding and of lanes past a row included."""
    strides = problem.src.strides[2:]
    ends = ((axis.outputs + MOST_LANES) * axis.stride + axis.span + axis.begin for axis in problem.axes)
    return max(problem.taps, sum(end * stride for end, stride in zip(ends, strides, strict=True)))


def _axis(axis: WindowAxis, counts_padding: bool, pixel: int = 1) -> tuple[int, ...]:
    """Positions count elements, of which each `pixel` has so many."""
    padded = tap_range(axis)[0] < axis.window
    size, begin, dilation, low, high = (
        n * pixel for n in (axis.size, axis.begin, axis.dilation, *axis.counted(counts_padding))
    )
    return size, axis.window, axis.stride, begin, dilation, low, high, padded


def _neutral_maximum(problem: PoolingProblem) -> int:
    dtype = problem.src.dtype
    if not dtype.is_float:
        return int(dtype.lowest)
    loser = math.nan if problem.info.conventions.nan is NanRule.IGNORE else -math.inf
    return int(np.array(loser, dtype.numpy).view(f"i{dtype.size}"))


def _nan_bias(problem: PoolingProblem) -> int:
    dtype = problem.src.dtype
    if not dtype.is_float:
        return 0
    nans_of_one_sign = (1 << _FRACTION_BITS[dtype]) - 1
    return nans_of_one_sign if problem.info.conventions.nan is NanRule.IGNORE else -nans_of_one_sign


def _empty_maximum(problem: PoolingProblem, result: Result) -> int:
    """A destination code on the exact route, otherwise the bits of a real value."""
    convention = problem.info.conventions.empty_max
    if result.route is Route.EXACT:
        if convention is not EmptyMax.SRC_LOWEST:
            return result.lowest
        code = int(problem.src.dtype.lowest) - result.src_zero + result.dst_zero
        return min(max(code, result.lowest), result.highest)
    return float_bits(empty_real(problem))


def empty_real(problem: PoolingProblem) -> float:
    """The real value of a window wholly in padding."""
    convention = problem.info.conventions.empty_max
    # -inf saturates to the lowest code, which an int32's real value in float32 could miss.
    saturates = convention is EmptyMax.DST_LOWEST and not problem.dst.dtype.is_float
    if convention is EmptyMax.NEGATIVE_INFINITY or (saturates and not problem.info.post_ops):
        return -math.inf
    tensor = problem.src if convention is EmptyMax.SRC_LOWEST else problem.dst
    scale, zero = tensor.quant or UNQUANTIZED
    return float(scale * (tensor.dtype.lowest - zero))
