"""PyTorch's types and tensors as NumPy's."""

from typing import Any

import numpy as np
import torch

from clvet.compute.dtypes import Array, DType
from clvet.reference.bounded import NoRule
from clvet.reference.traced.graph import Value

Tensor = Any

_TYPES = {getattr(torch, dtype): dtype.numpy for dtype in DType if not dtype.endswith("int4")}


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    if dtype not in _TYPES:
        raise NoRule(f"tensors of {dtype} have no rules")
    return _TYPES[dtype]


def value_like(tensor: Tensor) -> Value:
    return Value(tuple(tensor.shape), numpy_dtype(tensor.dtype))


def to_array(tensor: Tensor) -> Array:
    """A copy on the host. It travels as bytes, since `Tensor.numpy` knows neither bfloat16 nor fp8."""
    data = torch.empty(tensor.numel(), dtype=tensor.dtype, device="cpu").copy_(tensor.detach().reshape(-1))
    return np.asarray(data.view(torch.uint8).numpy().view(numpy_dtype(tensor.dtype)).reshape(tensor.shape))
