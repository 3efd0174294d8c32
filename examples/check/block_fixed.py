"""block_buggy.py, mended: the variance is taken about the mean, so that no large squares cancel.

clvet check examples/check/block.py examples/check/block_fixed.py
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
        variance = (h - mean).square().mean(-1, keepdim=True)
        h = (h - mean) * torch.rsqrt(variance + self.norm.eps) * self.norm.weight + self.norm.bias
        y = torch.addmm(self.linear.bias, h, self.linear.weight.T)
        return 0.5 * y * (1 + torch.erf(y * 0.5**0.5))
