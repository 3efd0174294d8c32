"""Runs a function object once, from a host array to host arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clvet.compute.dtypes import Array, QuantLike
from clvet.compute.errors import Refused
from clvet.compute.function import Function
from clvet.compute.post_ops import Sum
from clvet.compute.result import ResultOptions
from clvet.compute.runtime.tensor import DeviceLike, Tensor
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Build

# On a CPU, a build takes about as long as a generic program needs for this many element reads.
_FIXED_BUILD_WORK = 2**26


def run_once(
    function: Function[Any],
    x: ArrayLike,
    info: ResultOptions,
    layout: str,
    src_quant: QuantLike,
    old_dst: ArrayLike | None,
    kernel: str | None,
    device: DeviceLike,
) -> dict[str, Array]:
    values = np.asarray(x)
    # Refusals come before a device is opened or memory spent.
    problem = function.describe(TensorInfo(values.shape, values.dtype, layout, src_quant), info)
    chosen = function.select(problem, kernel)
    if old_dst is None and any(isinstance(step, Sum) for step in info.post_ops):
        raise Refused("sum-needs-destination", "Sum adds the old destination; pass it as old_dst=")
    if old_dst is not None:
        old_dst = np.asarray(old_dst)
        function.describe(problem.src, info, _like(old_dst, problem.dst))
    src = Tensor.from_numpy(values, layout, src_quant, device=device)
    build = Build.FIXED if problem.work >= _FIXED_BUILD_WORK else Build.GENERIC
    dst = function.configure(src, info, kernel=chosen, build=build)
    if old_dst is not None:
        dst.write(old_dst)
    function.run().wait()
    return {name: tensor.numpy() for name, tensor in function.outputs.items()}


def _like(old: Array, dst: TensorInfo) -> TensorInfo:
    info = TensorInfo(old.shape, old.dtype, dst.layout, dst.quant)
    if info.dtype is not dst.dtype:
        raise Refused("dst-type", f"old_dst is {info.dtype} but the result is {dst.dtype}; make them agree")
    return info
