"""Activations, and their gradients. At a kink, a gradient is the one that PyTorch gives."""

import math
from functools import partial
from typing import Any

import numpy as np

from clvet.reference.bounded import (
    either,
    elu,
    erf,
    gelu,
    gelu_tanh,
    hardswish,
    mish,
    sigmoid,
    silu,
    softplus,
)
from clvet.reference.bounded.activations import gelu_gate, gelu_tanh_gate, hardsigmoid, mish_gate
from clvet.reference.bounded.units import finished, loosened
from clvet.reference.traced.rules.table import pointwise, rule, scaled, stepwise

activation = partial(rule, pointwise=True)

activation("relu")(lambda self: np.maximum(self, 0))
activation("sigmoid")(lambda self: sigmoid(self))
# Kernels write these two by formulas that cancel near 0. That also admits the GELUs and mish written out.
activation("tanh")(lambda self: either(np.tanh(self), lambda: 2 * sigmoid(2 * finished(self)) - 1))
activation("erf")(lambda self: _erf(self))
activation("erfc")(lambda self: 1 - _erf(self))
activation("silu")(lambda self: silu(self))
activation("mish")(lambda self: mish(self))
activation("hardswish")(lambda self: hardswish(self))
activation("hardsigmoid")(lambda self: hardsigmoid(self))
activation("gelu")(lambda self, approximate: gelu_tanh(self) if approximate == "tanh" else gelu(self))
activation("log_sigmoid_forward")(lambda self: (-softplus(-self), self))
activation("_prelu_kernel")(lambda self, weight: _leaky(self, weight))
pointwise("leaky_relu")(lambda self, negative_slope: _leaky(self, negative_slope))
pointwise("hardtanh")(lambda self, min_val, max_val: np.clip(self, min_val, max_val))
pointwise("threshold")(lambda self, threshold, value: np.where(self <= threshold, value, self))


def _erf(x: Any) -> Any:
    return either(erf(x), lambda: 2 * gelu_gate(math.sqrt(2) * finished(x)) - 1)


def _leaky(x: Any, slope: Any) -> Any:
    return np.where(x > 0, np.maximum(x, 0), np.minimum(x, 0) * slope)


@activation("elu")
def _elu(self: Any, alpha: float, scale: float, input_scale: float) -> Any:
    inner = self if input_scale == 1 else _leaky(self, input_scale)
    return scaled(elu(inner, alpha), scale)


activation("celu")(lambda self, alpha: _elu(self, alpha, 1, 1 / alpha))


@activation("softplus")
def _softplus(self: Any, beta: float, threshold: float) -> Any:
    x = scaled(self, beta)
    smooth = scaled(softplus(x), 1 / beta)
    # From 17 on the two differ by less than a rounding, so a kernel may do without such a threshold.
    return np.where((x > threshold) & (threshold < 17), self, smooth)


activation("sigmoid_backward")(stepwise(lambda grad_output, output: grad_output * ((1 - output) * output)))
activation("tanh_backward")(stepwise(lambda grad_output, output: grad_output * (1 - output * output)))
activation("log_sigmoid_backward")(stepwise(lambda grad_output, self, buffer: grad_output * sigmoid(-self)))
activation("hardsigmoid_backward")(lambda grad_output, self: np.where(abs(self) < 3, grad_output / 6, 0))
pointwise("threshold_backward")(
    lambda grad_output, self, threshold: np.where(self <= threshold, 0, grad_output)
)


pointwise("hardshrink_backward softshrink_backward")(
    lambda self, lambd, grad_out=None, grad_output=None: np.where(
        abs(self) <= lambd, 0, grad_output if grad_out is None else grad_out
    )
)


@pointwise("hardtanh_backward")
def _hardtanh_gradient(grad_output: Any, self: Any, min_val: Any, max_val: Any) -> Any:
    return np.where((self <= min_val) | (self >= max_val), 0, grad_output)


@pointwise("leaky_relu_backward")
def _leaky_gradient(grad_output: Any, self: Any, negative_slope: Any, self_is_result: bool) -> Any:
    return np.where(self > 0, grad_output, grad_output * negative_slope)


@activation("_prelu_kernel_backward")
def _prelu_gradients(grad_output: Any, self: Any, weight: Any) -> Any:
    return _leaky_gradient(grad_output, self, weight, False), np.minimum(self, 0) * grad_output


@activation("hardswish_backward")
def _hardswish_gradient(grad_output: Any, self: Any) -> Any:
    inner = np.where(self < 3, grad_output * (self / 3 + 0.5), grad_output)
    return np.where(self <= -3, 0, inner)


@activation("elu_backward")
def _elu_gradient(
    grad_output: Any, alpha: float, scale: float, input_scale: float, is_result: bool, self_or_result: Any
) -> Any:
    x, depth = np.minimum(self_or_result, 0), alpha * scale
    # A kernel may work from the result even if PyTorch does not, and add back the 1 that it took away.
    slope = x + depth if is_result else loosened(np.exp(scaled(x, input_scale)), 2, 2) * depth
    return grad_output * np.where(self_or_result <= 0, scaled(slope, input_scale), scale)


@activation("softplus_backward")
def _softplus_gradient(grad_output: Any, self: Any, beta: float, threshold: float) -> Any:
    x = scaled(self, beta)
    return grad_output * np.where(x > threshold, 1, sigmoid(x))


@activation("silu_backward")
def _silu_gradient(grad_output: Any, self: Any) -> Any:
    gate = sigmoid(self)
    return grad_output * either(gate * (1 + self * (1 - gate)), lambda: gate + self * gate * (1 - gate))


@activation("mish_backward")
def _mish_gradient(grad_output: Any, self: Any) -> Any:
    gate = mish_gate(self)
    return grad_output * (gate + self * sigmoid(self) * (1 - gate * gate))


@activation("gelu_backward")
def _gelu_gradient(grad_output: Any, self: Any, approximate: str) -> Any:
    square = self * self
    if approximate == "tanh":
        gate = gelu_tanh_gate(self)
        inner = math.sqrt(8 / math.pi) * (1 + 3 * 0.044715 * square)
        # The second form is that of 1 - tanh^2.
        slope = inner * either(gate * (1 - gate), lambda: (1 - (2 * gate - 1) ** 2) / 4)
    else:
        gate, slope = gelu_gate(self), np.exp(-0.5 * square) / math.sqrt(2 * math.pi)
    return grad_output * (gate + self * slope)
