"""A problem in KernelBench's format: residual, layer norm, linear and GELU."""

import torch
from torch import nn

batch = 32
features = 256


class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.norm = nn.LayerNorm(features)
        self.linear = nn.Linear(features, features)

    def forward(self, x, residual):
        return nn.functional.gelu(self.linear(self.norm(x + residual)))


def get_inputs():
    return [torch.randn(batch, features), torch.randn(batch, features)]


def get_init_inputs():
    return [features]
