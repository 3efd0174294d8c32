"""Liger-Kernel as a target: clvet run --target examples/peers/liger.py

It needs liger-kernel. Without a GPU, Triton's interpreter runs it.
"""

import torch
from liger_kernel import ops

DEVICE = "cuda"
SUPPORTS = {
    "dtype": ["float32", "float16", "bfloat16"],
    "unary": {"kind": ["silu", "gelu_tanh"], "shape": lambda shape: len(shape) > 0},
}


def fitting(x):
    if x.shape[-1] > 65536:
        raise NotImplementedError("Liger-Kernel refuses rows of over 65,536 elements")
    return x


def softmax(x):
    return ops.LigerSoftmaxFunction.apply(x)


def layer_norm(x, weight, bias, eps):
    return ops.LigerLayerNormFunction.apply(fitting(x), weight, bias, eps)


def rms_norm(x, weight, eps):
    # Gemma's mode rounds once. Llama's rounds before the weight too.
    return ops.LigerRMSNormFunction.apply(fitting(x), weight, eps, 0.0, "gemma")


def group_norm(x, weight, bias, groups, eps):
    return ops.LigerGroupNormFunction.apply(x, weight, bias, x.shape[1], groups, eps)


def unary(x, kind):
    gated = ops.LigerSiLUMulFunction if kind == "silu" else ops.LigerGELUMulFunction
    return gated.apply(fitting(x), torch.ones_like(x))
