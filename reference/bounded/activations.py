"""Activations, on plain or bounded arrays. Each bound is that of the least accurate textbook formulas.

Those cancel for negative x, so there the error is absolute. None overflows where the result is finite.
"""

import math
from typing import Any

import numpy as np

from clvet.reference.bounded.array import Bounded, either
from clvet.reference.bounded.functions import erf
from clvet.reference.bounded.steps import within
from clvet.reference.bounded.units import loosened, unit
from clvet.reference.bounds.interval import UNIT


@unit
def rsqrt(x: Any) -> Any:
    return 1 / np.sqrt(x)


@unit
def sigmoid(x: Any) -> Any:
    # The further roundings are those of exp(x) / (1 + exp(x)).
    return loosened(either(1 / (1 + np.exp(-x)), lambda: 0.5 + 0.5 * np.tanh(0.5 * x)), 2)


@unit
def silu(x: Any) -> Any:
    return _gated(x, sigmoid(x))


@unit
def gelu(x: Any) -> Any:
    return _gated(x, gelu_gate(x))


@unit
def gelu_gate(x: Any) -> Any:
    # erfc's 16 ulp are of the whole gate, and polynomials for erf err as much near 0 as near 1.
    return _single(0.5 + 0.5 * erf(x * math.sqrt(0.5)), 16, 8)


@unit
def gelu_tanh(x: Any) -> Any:
    return _gated(x, gelu_tanh_gate(x))


@unit
def gelu_tanh_gate(x: Any) -> Any:
    # The constants may be multiplied out.
    return sigmoid(loosened(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * (x * x)), 2))


@unit
def softplus(x: Any) -> Any:
    tail = np.exp(-abs(x))
    result = np.maximum(x, 0) + either(np.log1p(tail), lambda: np.log(1 + tail))
    # For positive x, log(1 + exp(x)) has the errors of both functions at the size of the result.
    return loosened(_single(result, 16), 2, 1)


@unit
def mish(x: Any) -> Any:
    return _gated(x, mish_gate(x))


@unit
def mish_gate(x: Any) -> Any:
    # The further roundings are those of (s - 1) / (s + 1) with s = (1 + exp(x))^2.
    return loosened(np.tanh(softplus(x)), 4, 4)


@unit
def hardswish(x: Any) -> Any:
    return _gated(x, hardsigmoid(x))


@unit
def hardsigmoid(x: Any) -> Any:
    return either(np.clip(x + 3, 0, 6) / 6, lambda: np.clip(x / 6 + 0.5, 0, 1))


@unit
def elu(x: Any, alpha: float = 1.0) -> Any:
    below = np.minimum(x, 0)
    tail = either(alpha * np.expm1(below), lambda: alpha * np.exp(below) - alpha)
    return np.maximum(x, 0) + np.where(x > 0, 0, tail)


def _gated(x: Any, gate: Any) -> Any:
    """At -inf the formula gives NaN and the limit is 0. Both are right."""
    result = x * gate
    if not isinstance(x, Bounded) or not (vanishes := x.interval.high == -np.inf).any():
        return result
    p = result.interval
    ends = p.between(np.where(vanishes, 0.0, p.low), np.where(vanishes, 0.0, p.high), vanishes)
    return result.exact(np.where(vanishes, np.nan, result.value), ends, result.dtype)


def _single(x: Any, relative: float, absolute: float = 0) -> Any:
    """With more error from a function, which is in float32 roundings whatever the intermediates."""
    if not isinstance(x, Bounded):
        return x
    return x.exact(x.value, within(x.interval.grown(absolute * UNIT), relative), x.dtype)
