"""The block as a fused kernel computes it, with both moments from one pass over a row.

It passes allclose at 1e-4 on the problem's inputs. This does not pass it:
clvet check examples/check/block.py examples/check/block_buggy.py
"""

import torch
from torch import nn


class ModelNew(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.norm = nn.LayerNorm(features)
        self.linear = nn.Linear(features, features)

    def forward(self, x, residual):
        h = x + residual
        mean = h.mean(-1, keepdim=True)
        variance = (h * h).mean(-1, keepdim=True) - mean * mean
        h = (h - mean) * torch.rsqrt(variance + self.norm.eps) * self.norm.weight + self.norm.bias
        y = torch.addmm(self.linear.bias, h, self.linear.weight.T)
        return 0.5 * y * (1 + torch.erf(y * 0.5**0.5))
