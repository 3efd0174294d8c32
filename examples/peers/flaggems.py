"""FlagGems as a target: clvet run --target examples/peers/flaggems.py

It needs flag-gems and a GPU, without which FlagGems cannot be imported.
"""

import os

import triton

# Timing each configuration on each shape would take hours. Take the first, and store no such choice.
os.environ["FLAGGEMS_DB_URL"] = "sqlite:///:memory:"
triton.runtime.Autotuner.prune_configs = lambda self, kwargs: self.configs[:1]
triton.runtime.Autotuner.do_bench = lambda self, call, quantiles: [1.0, 1.0, 1.0]

import flag_gems as gems  # noqa: E402

DEVICE = "cuda"
SUPPORTS = {
    "dtype": ["float32", "float16", "bfloat16"],
    "unary": {"kind": ["gelu", "gelu_tanh", "silu", "sigmoid", "softplus", "elu", "tanh"]},
    "reduce": {"kind": ["sum", "mean", "max", "argmax", "variance", "l2"]},
    "scan": {"kind": ["sum", "max"]},
    "matmul": {"batch": [()]},
    # Each window, stride and padding is compiled by itself.
    "pool": {
        "kind": ["max", "avg"],
        "rounding": ["floor", "ceil"],
        "window": [2, 3],
        "stride": [1, 2],
        "padding": [0, 1],
    },
}


def softmax(x, axis, log):
    return (gems.log_softmax if log else gems.softmax)(x, axis)


def layer_norm(x, eps, axes, weight=None, bias=None):
    return gems.layer_norm(x, x.shape[-axes:], weight, bias, eps)[0]


def rms_norm(x, weight, eps, axes):
    return gems.rms_norm(x, x.shape[-axes:], weight, eps)


def group_norm(x, groups, eps, weight=None, bias=None):
    return gems.group_norm(x, weight, bias, *x.shape[:2], x[0, 0].numel(), groups, eps)[0]


def unary(x, kind):
    return gems.gelu(x, approximate="tanh") if kind == "gelu_tanh" else getattr(gems, kind)(x)


def reduce(x, kind, axis, keepdims):
    if kind == "variance":
        return gems.var_mean(x, [axis], correction=0, keepdim=keepdims)[0]
    if kind == "l2":
        return gems.vector_norm(x, 2, [axis], keepdims)
    if kind == "argmax":
        return gems.argmax(x, axis, keepdims)
    return {"sum": gems.sum_dim, "mean": gems.mean_dim, "max": gems.amax}[kind](x, [axis], keepdims)


def scan(x, kind, axis):
    return gems.cumsum(x, axis) if kind == "sum" else gems.cummax(x, axis)[0]


def matmul(a, b, bias=None):
    return gems.mm(a, b) if bias is None else gems.addmm(bias, a, b)


def pool(x, kind, window, stride, padding, rounding, exclude_padding):
    pads = [begin for begin, _ in padding]
    if kind == "max":
        return gems.max_pool2d_with_indices(x, window, stride, pads, ceil_mode=rounding == "ceil")[0]
    return gems.avg_pool2d(x, window, stride, pads, rounding == "ceil", not exclude_padding)
