"""Losses, as the loss of each element and then a reduction."""

from typing import Any

import torch

from clvet.reference.traced.decompositions.table import Call, decomposes
from clvet.reference.traced.tensors import Tensor


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    return (losses, losses.mean(), losses.sum())[reduction]


def _spread(c: Call, slopes: Tensor) -> Tensor:
    """The gradient of a loss, from that of each element's."""
    return slopes * (1 / slopes.numel() if c.reduction == 1 else 1) * c.grad_output


def _huber(c: Call, delta: float) -> Tensor:
    size = (c.self - c.target).abs()
    return torch.where(size < delta, 0.5 * (size * size), delta * (size - 0.5 * delta))


decomposes("mse_loss")(lambda c: _reduced((c.self - c.target) ** 2, c.reduction))
decomposes("huber_loss")(lambda c: _reduced(_huber(c, c.delta), c.reduction))
decomposes("smooth_l1_loss")(
    lambda c: _reduced(_huber(c, c.beta) / c.beta if c.beta else (c.self - c.target).abs(), c.reduction)
)
decomposes("mse_loss_backward")(lambda c: _spread(c, 2 * (c.self - c.target)))
decomposes("huber_loss_backward")(lambda c: _spread(c, (c.self - c.target).clamp(-c.delta, c.delta)))
decomposes("smooth_l1_loss_backward")(
    lambda c: _spread(
        c, ((c.self - c.target) / c.beta).clamp(-1, 1) if c.beta else (c.self - c.target).sign()
    )
)


@decomposes("binary_cross_entropy_backward")
def _cross_entropy_gradient(c: Call) -> Any:
    slopes = (c.self - c.target) / ((1 - c.self) * c.self).clamp_min(1e-12)
    return _spread(c, slopes if c.weight is None else slopes * c.weight)


@decomposes("nll_loss_forward nll_loss2d_forward")
def _negative_log_likelihood(c: Call) -> Any:
    classes, counted = min(1, c.self.ndim - 1), c.target != c.ignore_index
    target = c.target * counted
    losses = -c.self.gather(classes, target.unsqueeze(classes)).squeeze(classes)
    weights = counted if c.weight is None else c.weight[target.reshape(-1)].reshape(target.shape) * counted
    losses = torch.where(counted, losses if c.weight is None else losses * weights, 0)
    total = weights.sum().to(c.self.dtype)
    return (losses, losses.sum() / total, losses.sum())[c.reduction], total
