"""A problem in KernelBench's format: RMS norm, gated by SiLU."""

import torch
from torch import nn

batch = 16
features = 512


class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.norm = nn.RMSNorm(features, eps=1e-6)

    def forward(self, x, gate):
        return self.norm(x) * nn.functional.silu(gate)


def get_inputs():
    return [torch.randn(batch, features), torch.randn(batch, features)]


def get_init_inputs():
    return [features]
