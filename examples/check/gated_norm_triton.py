"""The gated norm as one Triton kernel. Without a GPU, Triton's interpreter runs it.

clvet check examples/check/gated_norm.py examples/check/gated_norm_triton.py
"""

import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit
def gated_norm(src, gates, weights, dst, features, eps, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    live = lanes < features
    at = tl.program_id(0).to(tl.int64) * features + lanes
    x = tl.load(src + at, live, 0.0).to(tl.float32)
    gate = tl.load(gates + at, live, 0.0).to(tl.float32)
    normed = x * tl.rsqrt(tl.sum(x * x) / features + eps) * tl.load(weights + lanes, live, 0.0)
    tl.store(dst + at, normed * gate * tl.sigmoid(gate), live)


class ModelNew(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.norm = nn.RMSNorm(features, eps=1e-6)

    def forward(self, x, gate):
        assert x.is_cuda
        x, gate = x.contiguous(), gate.contiguous()
        out = torch.empty_like(x)
        rows, features = x.shape
        block = triton.next_power_of_2(features)
        gated_norm[(rows,)](x, gate, self.norm.weight, out, features, self.norm.eps, BLOCK=block)
        return out
