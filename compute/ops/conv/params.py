"""The host's side of conv.h."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from clvet.compute.kernel import Kernel
from clvet.compute.launch import Launch, Workspace
from clvet.compute.ops.conv.info import BYTES, ConvAxis
from clvet.compute.ops.planning.hopper import HALVES
from clvet.compute.ops.planning.products import is_exact
from clvet.compute.ops.planning.tensors import Axes, fixed_steps, result, scale_views, strided_launch, view
from clvet.compute.options import altered
from clvet.compute.problem import Problem
from clvet.compute.storage import shape_with_lanes
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Setting

_BUFFERS = ("src", "w", "w_scale", "w_zero_point", "bias", "dst")


def conv_launch(
    kernel: Kernel[Problem],
    problem: Problem,
    setting: Setting,
    items: int,
    copies: Mapping[str, Workspace] | None = None,
    lanes: int = 1,
    first: Sequence[int] = (),
    **options: Any,
) -> Launch:
    """`copies` take the place of those operands' buffers. The arguments `first` go before them."""
    src, w, dst, info = problem.src, problem.inputs["w"], problem.dst, problem.info
    spatial, lacking = range(2, len(src.shape)), 3 - src.rank
    image: list[Axes] = [0, 1, *[()] * lacking, *spatial]
    weights: list[Axes] = [0, 1, spatial]
    stored, chain = result(problem, *image)
    options["FIXED_STEPS"] = fixed_steps(setting, stored, chain)
    whole = altered(dst, shape=shape_with_lanes(dst), quant=None)
    shares = src.shape[1] // info.groups, dst.shape[1] // info.groups
    params = (
        (view(src, *image), view(w, *weights), scale_views(problem, "w", *weights)),
        (view(problem.inputs.get("bias"), 0), view(whole, *image), stored),
        tuple((a.size, a.outputs, a.window, a.stride, a.begin, a.dilation) for a in three_axes(problem)),
        (src.shape[0], info.groups, shares, whole.shape[1], math.prod(w.spatial)),
        (info.transposed, is_channels_last(problem), src.dtype in BYTES, is_exact(problem, "w")),
        dst.dtype in HALVES and has_aligned_channels(dst, lanes),
    )
    buffers = ((copies or {}).get(name, name) for name in _BUFFERS)
    return strided_launch(
        kernel, problem, setting, (*first, *buffers, chain), params, items, lanes=lanes, **options
    )


def three_axes(problem: Problem) -> list[ConvAxis]:
    axes: list[ConvAxis] = problem.info.axes(problem.src.spatial, problem.inputs["w"].spatial)
    return [ConvAxis(1, 1)] * (3 - len(axes)) + axes


def is_channels_last(problem: Problem) -> bool:
    return problem.src.strides[1] == 1


def has_aligned_channels(info: TensorInfo, lanes: int) -> bool:
    """Whether the channels make whole vectors, each at a multiple of its size."""
    others = (
        s for axis, (n, s) in enumerate(zip(info.shape, info.strides, strict=True)) if axis != 1 and n > 1
    )
    return info.strides[1] == 1 and math.gcd(info.shape[1], info.offset, *others) % lanes == 0


def has_dense_taps(w: TensorInfo, unit: int) -> bool:
    """Whether a filter's taps follow each other, `unit` elements apart."""
    pairs = zip(w.spatial, w.strides[2:], dense_strides(w.spatial, unit), strict=True)
    return all(extent == 1 or stride == wanted for extent, stride, wanted in pairs)


def dense_strides(extents: Sequence[int], unit: int) -> list[int]:
    return [unit * math.prod(extents[axis + 1 :]) for axis in range(len(extents))]
