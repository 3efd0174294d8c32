"""The arguments that every kernel of the matrix product takes: the host's side of product.h."""

import math
from collections.abc import Iterable
from typing import Any

from clvet.compute.dtypes import FLOAT_TYPES
from clvet.compute.integers import ceil_div
from clvet.compute.kernel import Kernel
from clvet.compute.launch import Argument, Launch
from clvet.compute.ops.matmul.info import BYTES
from clvet.compute.ops.planning.products import is_exact
from clvet.compute.ops.planning.tensors import fixed_steps, result, scale_views, strided_launch, view
from clvet.compute.options import altered
from clvet.compute.problem import Problem
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Build, Setting

FEW_ROWS = 8
"""The most rows that suit `rows`."""

BUFFERS = ("a", "a_scale", "a_zero_point", "b", "b_scale", "b_zero_point", "bias", "c", "dst")
AXES = {"a": (-2, -1), "b": (-1, -2)}
"""Each factor's outer axis, and its k."""


def product_launch(
    kernel: Kernel[Problem],
    problem: Problem,
    setting: Setting,
    items: int,
    group: int,
    lanes: int = 1,
    *,
    buffers: Iterable[str | Argument] = BUFFERS,
    boxed_size: int = 0,
    **defines: Any,
) -> Launch:
    info, dst = problem.info, problem.dst
    axes = range(len(dst.shape) - 2), -2, -1
    stored, chain = result(problem, *axes)
    defines["FIXED_STEPS"] = fixed_steps(setting, stored, chain)
    # `c` has the result's quantization.
    c = altered(problem.inputs["c"], quant=dst.quant) if info.beta else None
    params = (
        _factor(problem, "a", lanes),
        _factor(problem, "b", lanes),
        view(problem.inputs.get("bias"), 0),
        view(c, *axes, shape=dst.shape),
        stored,
        (batches(problem), problem.src.shape[-1], float(info.alpha), float(info.beta)),
        (problem.src.dtype in BYTES, is_integer_sum(problem), boxed_size),
    )
    arguments = *buffers, chain
    return strided_launch(
        kernel, problem, setting, arguments, params, items, group=group, lanes=lanes, **defines
    )


def few_rows(problem: Problem, setting: Setting) -> int:
    """The rows that a work-group of `rows` makes."""
    return min(problem.dst.shape[-2], FEW_ROWS) if setting.build is Build.FIXED else FEW_ROWS


def batches(problem: Problem) -> int:
    return math.prod(problem.dst.shape[:-2])


def tiles(problem: Problem, rows: int, columns: int) -> int:
    """How many of that size cover the result."""
    m, n = problem.dst.shape[-2:]
    return batches(problem) * ceil_div(m, rows) * ceil_div(n, columns)


def is_integer_sum(problem: Problem) -> bool:
    """Whether the result never passes through a float."""
    return is_exact(problem, "b") and problem.info.alpha == 1 and problem.info.beta in (0, 1)


def runs_along_k(problem: Problem, name: str, lanes: int = 1) -> bool:
    """Whether k is the factor's closer axis in memory, and no vector along it would span two scales."""
    info, (outer, depth) = problem.inputs[name], AXES[name]
    if info.scheme and (info.scheme.block or lanes) % lanes:
        return False
    distance = {a: abs(info.strides[a]) if info.shape[a] > 1 else 0 for a in (outer, depth)}
    return (distance[depth] or math.inf) <= (distance[outer] or math.inf)


def has_aligned_lines(info: TensorInfo, axis: int, unit: int) -> bool:
    """Whether elements are neighbours along `axis`, and each such line starts at a multiple of `unit`."""
    axis %= len(info.shape)
    strides = {a: stride for a, stride in enumerate(info.strides) if info.shape[a] > 1}
    return strides.pop(axis, 1) == 1 and not any(start % unit for start in (info.offset, *strides.values()))


def _factor(problem: Problem, name: str, lanes: int) -> tuple[Any, ...]:
    """A `Factor` of product.h."""
    info, batch, (outer, depth) = problem.inputs[name], problem.dst.shape[:-2], AXES[name]
    axes, shape = (range(len(batch)), outer, depth), (*batch, *info.shape[-2:])
    # Weights become real values before they meet floats. Other codes are multiplied as they are.
    scales_terms = problem.src.dtype in FLOAT_TYPES and bool(info.quant or info.scheme)
    along_k = runs_along_k(problem, name, lanes)
    along = depth if along_k else outer
    whole = info.size > 0 and info.shape[along] % lanes == 0 and has_aligned_lines(info, along, lanes)
    return (
        view(info, *axes, shape=shape),
        scale_views(problem, name, *axes, shape=shape),
        (info.shape[outer], along_k, scales_terms, whole and not (info.quant or info.scheme)),
    )
