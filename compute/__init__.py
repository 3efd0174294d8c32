"""Pooling and resampling on OpenCL devices, and the records that describe them.

Importing this package does not import pyopencl; the first use of `Tensor` or `Device` does.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from clvet.compute.claims import Claims
from clvet.compute.conventions import Conventions
from clvet.compute.dtypes import DType, Quant
from clvet.compute.errors import BuildError, DeviceError, NoDevice, Refused, Status, TooLarge
from clvet.compute.function import Function
from clvet.compute.kernel import Kernel, Numerics
from clvet.compute.launch import DST, INDICES, SRC, Buffer, Launch, Local
from clvet.compute.layouts import Layout
from clvet.compute.pooling.function import Pooling, pool
from clvet.compute.pooling.info import PoolingInfo
from clvet.compute.post_ops import Add, Clip, Linear, Max, Min, Mul, PostOp, Quantize, Relu, Scale, Sub, Sum
from clvet.compute.problem import Problem
from clvet.compute.resampling.function import Resample, resample
from clvet.compute.resampling.info import ResampleInfo
from clvet.compute.rules import Rule
from clvet.compute.tensor_info import TensorInfo

if TYPE_CHECKING:
    from clvet.compute.runtime.device import Device
    from clvet.compute.runtime.discovery import DeviceInfo, list_devices
    from clvet.compute.runtime.tensor import Tensor

__all__ = [
    "DST",
    "INDICES",
    "SRC",
    "Add",
    "Buffer",
    "BuildError",
    "Claims",
    "Clip",
    "Conventions",
    "DType",
    "Device",
    "DeviceError",
    "DeviceInfo",
    "Function",
    "Kernel",
    "Launch",
    "Layout",
    "Linear",
    "Local",
    "Max",
    "Min",
    "Mul",
    "NoDevice",
    "Numerics",
    "Pooling",
    "PoolingInfo",
    "PostOp",
    "Problem",
    "Quant",
    "Quantize",
    "Refused",
    "Relu",
    "Resample",
    "ResampleInfo",
    "Rule",
    "Scale",
    "Status",
    "Sub",
    "Sum",
    "Tensor",
    "TensorInfo",
    "TooLarge",
    "list_devices",
    "pool",
    "resample",
]

# pyopencl reads this when it is imported. Its database of generated code raises when damaged or unwritable.
os.environ.setdefault("PYOPENCL_NO_CACHE", "1")

_RUNTIME = {"Device": "device", "DeviceInfo": "discovery", "list_devices": "discovery", "Tensor": "tensor"}


def __getattr__(name: str) -> Any:
    if name not in _RUNTIME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.runtime.{_RUNTIME[name]}"), name)
    return globals()[name]
