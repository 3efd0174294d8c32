"""The block as a fused kernel computes it, with both moments from one pass over a row.

It passes allclose at 1e-4 on the problem's inputs. This does not pass it:
clvet check examples/check/block.py examples/check/block_buggy.py
"""

import torch
from torch import nn


class ModelNew(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.linear = nn.Linear(features, features)
        self.norm = nn.LayerNorm(features)

    def forward(self, x, residual):
        h = torch.addmm(residual + self.linear.bias, x, self.linear.weight.T)
        mean = h.mean(-1, keepdim=True)
        variance = (h * h).mean(-1, keepdim=True) - mean * mean
        y = (h - mean) * torch.rsqrt(variance + self.norm.eps) * self.norm.weight + self.norm.bias
        return 0.5 * y * (1 + torch.erf(y * 0.5**0.5))
