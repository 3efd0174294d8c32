"""Operators on OpenCL devices, and the records that describe them.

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
from clvet.compute.launch import DST, INDICES, SRC, Buffer, Image, Launch, Local, Sampler, Workspace
from clvet.compute.layouts import Layout
from clvet.compute.moved import keep_released_paths
from clvet.compute.operands import Operand
from clvet.compute.ops.attention.function import Attention, attention
from clvet.compute.ops.attention.info import AttentionInfo
from clvet.compute.ops.conv.function import Conv, ConvTranspose, conv, conv_transpose
from clvet.compute.ops.conv.info import ConvInfo, ConvTransposeInfo
from clvet.compute.ops.elementwise.function import Binary, Unary, binary, unary
from clvet.compute.ops.elementwise.info import BinaryInfo, UnaryInfo
from clvet.compute.ops.matmul.function import MatMul, matmul
from clvet.compute.ops.matmul.info import MatMulInfo
from clvet.compute.ops.norms.functions import (
    BatchNorm,
    GroupNorm,
    LayerNorm,
    RmsNorm,
    batch_norm,
    group_norm,
    layer_norm,
    rms_norm,
)
from clvet.compute.ops.norms.info import BatchNormInfo, GroupNormInfo, LayerNormInfo, RmsNormInfo
from clvet.compute.ops.pooling.backward import PoolingBackward, pool_backward
from clvet.compute.ops.pooling.function import Pooling, pool
from clvet.compute.ops.pooling.info import PoolingBackwardInfo, PoolingInfo
from clvet.compute.ops.reduction.function import Reduce, Scan, reduce, scan
from clvet.compute.ops.reduction.info import ReduceInfo, ScanInfo
from clvet.compute.ops.resampling.backward import ResampleBackward, resample_backward
from clvet.compute.ops.resampling.function import Resample, resample
from clvet.compute.ops.resampling.info import ResampleBackwardInfo, ResampleInfo
from clvet.compute.ops.softmax.function import Softmax, softmax
from clvet.compute.ops.softmax.info import SoftmaxInfo
from clvet.compute.options import Options
from clvet.compute.post_ops import Add, Clip, Linear, Max, Min, Mul, PostOp, Quantize, Relu, Scale, Sub, Sum
from clvet.compute.precision import Precision
from clvet.compute.problem import Problem
from clvet.compute.quantization import BlockQuant, QuantScheme
from clvet.compute.rules import Rule
from clvet.compute.stored import Stored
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
    "Attention",
    "AttentionInfo",
    "BatchNorm",
    "BatchNormInfo",
    "Binary",
    "BinaryInfo",
    "BlockQuant",
    "Buffer",
    "BuildError",
    "Claims",
    "Clip",
    "Conv",
    "ConvInfo",
    "ConvTranspose",
    "ConvTransposeInfo",
    "Conventions",
    "DType",
    "Device",
    "DeviceError",
    "DeviceInfo",
    "Function",
    "GroupNorm",
    "GroupNormInfo",
    "Image",
    "Kernel",
    "Launch",
    "LayerNorm",
    "LayerNormInfo",
    "Layout",
    "Linear",
    "Local",
    "MatMul",
    "MatMulInfo",
    "Max",
    "Min",
    "Mul",
    "NoDevice",
    "Numerics",
    "Operand",
    "Options",
    "Pooling",
    "PoolingBackward",
    "PoolingBackwardInfo",
    "PoolingInfo",
    "PostOp",
    "Precision",
    "Problem",
    "Quant",
    "QuantScheme",
    "Quantize",
    "Reduce",
    "ReduceInfo",
    "Refused",
    "Relu",
    "Resample",
    "ResampleBackward",
    "ResampleBackwardInfo",
    "ResampleInfo",
    "RmsNorm",
    "RmsNormInfo",
    "Rule",
    "Sampler",
    "Scale",
    "Scan",
    "ScanInfo",
    "Softmax",
    "SoftmaxInfo",
    "Status",
    "Stored",
    "Sub",
    "Sum",
    "Tensor",
    "TensorInfo",
    "TooLarge",
    "Unary",
    "UnaryInfo",
    "Workspace",
    "attention",
    "batch_norm",
    "binary",
    "conv",
    "conv_transpose",
    "group_norm",
    "layer_norm",
    "list_devices",
    "matmul",
    "pool",
    "pool_backward",
    "reduce",
    "resample",
    "resample_backward",
    "rms_norm",
    "scan",
    "softmax",
    "unary",
]

keep_released_paths(__name__)

# pyopencl reads this when it is imported. Its database of generated code raises when damaged or unwritable.
os.environ.setdefault("PYOPENCL_NO_CACHE", "1")

_RUNTIME = {"Device": "device", "DeviceInfo": "discovery", "list_devices": "discovery", "Tensor": "tensor"}


def __getattr__(name: str) -> Any:
    if name not in _RUNTIME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.runtime.{_RUNTIME[name]}"), name)
    return globals()[name]
