"""The launches of the norms under the `cpu` tuning."""

from collections.abc import Mapping

from clvet.compute.launch import Launch
from clvet.compute.ops.norms.info import RmsNormInfo
from clvet.compute.ops.planning.rowwise import launch_phases
from clvet.compute.ops.planning.sweep import (
    SweptAxes,
    along_rows,
    broadcast_strides,
    by_memory,
    kept_vectors,
    split_run,
    sweep_launch,
)
from clvet.compute.ops.planning.variant import Variant
from clvet.compute.problem import Problem
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Setting, Tuning

Tensors = Mapping[str, TensorInfo | None]

_MOST_KEPT = 256
"""Vectors of channels."""

_MOMENTS = Variant(__file__, "sweep.cl", "norm_sweep")
_BATCH = Variant(__file__, "batch_sweep.cl", "batch_norm_sweep")


def apply(problem: Problem, setting: Setting) -> bool:
    """A blocked axis has no one stride."""
    return setting.tuning is Tuning.CPU and not any(info.layout.blocks for info in problem.tensors.values())


def moments_launches(problem: Problem, setting: Setting, tensors: Tensors, first: int) -> list[Launch]:
    """The elements that share a mean lie along the axes from the `first` on, or in a group of channels."""
    info, shape = problem.info, problem.src.shape
    present = {name: tensor for name, tensor in tensors.items() if tensor}
    if groups := getattr(info, "groups", 0):
        present = {name: _grouped(tensor, shape, groups) for name, tensor in present.items()}
        first, shape = 2, present["x"].shape
    x, dst = present["x"], present["dst"]
    axes = SweptAxes(
        range(first), *split_run(present.values(), shape, by_memory(x, range(first, len(shape))))
    )
    sweep = along_rows(setting, x, axes, dst, passes=True)
    params = axes.views(map(present.get, tensors), shape), not isinstance(info, RmsNormInfo), float(info.eps)
    parts, phases = launch_phases(sweep.rows, sweep.pieces, sums=4)
    return [
        sweep_launch(_MOMENTS, problem, setting, (*tensors, parts), (params, phase), sweep)
        for phase in phases
    ]


def batch_launch(problem: Problem, setting: Setting, tensors: Tensors) -> Launch:
    x, dst = problem.src, problem.dst
    rows, along = split_run(filter(None, tensors.values()), x.shape, by_memory(dst, range(len(x.shape))))
    axes = SweptAxes(rows, (), along)
    params = axes.views(tensors.values(), x.shape), float(problem.info.eps)
    sweep, kept = along_rows(setting, x, axes, dst, passes=False), kept_vectors(setting, 4, _MOST_KEPT)
    return sweep_launch(_BATCH, problem, setting, tensors, params, sweep, KEPT=kept)


def _grouped(tensor: TensorInfo, shape: tuple[int, ...], groups: int) -> TensorInfo:
    """Broadcast to `shape`, with the channels as two axes: the groups, and the channels of one."""
    (images, channels, *spatial), (image, channel, *others) = shape, broadcast_strides(tensor, len(shape))
    share = channels // groups
    strides = image, channel * share, channel, *others
    return TensorInfo((images, groups, share, *spatial), tensor.dtype, offset=tensor.offset, strides=strides)
