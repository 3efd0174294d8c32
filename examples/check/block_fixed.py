"""block_buggy.py, mended: the variance is taken about the mean, so that no large squares cancel.

clvet check examples/check/block.py examples/check/block_fixed.py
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
        variance = (h - mean).square().mean(-1, keepdim=True)
        y = (h - mean) * torch.rsqrt(variance + self.norm.eps) * self.norm.weight + self.norm.bias
        return 0.5 * y * (1 + torch.erf(y * 0.5**0.5))
