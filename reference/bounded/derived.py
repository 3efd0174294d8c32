"""NumPy's functions that are a few steps of others."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from clvet.reference.bounded.activations import sigmoid
from clvet.reference.bounded.array import Bounded, NoRule, either, operands, rule
from clvet.reference.bounded.exponentials import logsumexp
from clvet.reference.bounded.logic import truth
from clvet.reference.bounded.moving import broadcast, plain
from clvet.reference.bounded.reductions import Axes
from clvet.reference.bounded.units import loosened

_SCALING = 16
"""The roundings of a square whose element was divided by the largest first, as BLAS does against overflow."""


def _stacked(*values: Any) -> Any:
    return np.stack(broadcast(*operands(*values, floats=True)))


rule("sign")(lambda x: np.where(x > 0, 1, np.where(x < 0, -1, np.where(np.isnan(x), x, 0))))
rule("fmax")(lambda a, b: np.where(np.isnan(a), b, np.where(np.isnan(b), a, np.maximum(a, b))))
rule("fmin")(lambda a, b: np.where(np.isnan(a), b, np.where(np.isnan(b), a, np.minimum(a, b))))
rule("logical_xor")(lambda a, b: operator.ne(*map(truth, operands(a, b))))
rule("logaddexp")(lambda a, b: logsumexp(_stacked(a, b), 0))
rule("logaddexp.reduce")(lambda x, axis, *, keepdims=False: logsumexp(x, axis, keepdims=keepdims))
rule("hypot")(lambda a, b: np.linalg.vector_norm(_stacked(a, b), axis=0))
rule("cosh")(lambda x: loosened(0.5 * np.exp(x / 2) ** 2 + 0.5 * np.exp(-x), 2))
rule("arccos")(lambda x: math.pi / 2 - np.arcsin(x))
rule("expit")(sigmoid)
rule("copysign")(lambda a, b: np.where(np.signbit(b), -abs(a), abs(a)).astype(np.float32))
rule("heaviside")(lambda a, b: np.where(a == 0, b, np.maximum(np.sign(a), 0)))
rule(np.isneginf)(lambda x: x == -np.inf)
rule(np.isposinf)(lambda x: x == np.inf)
rule(np.nansum)(
    lambda x, axis=None, *, keepdims=False: np.where(np.isnan(x), 0, x).sum(axis, keepdims=keepdims)
)
rule("deg2rad", "radians")(lambda x: x * (math.pi / 180))
rule("left_shift")(lambda a, b: a * 2 ** np.asarray(plain(b), np.int64))
rule("right_shift")(lambda a, b: a // 2 ** np.asarray(plain(b), np.int64))
rule(np.count_nonzero)(lambda x, axis=None, *, keepdims=False: truth(x).sum(axis, keepdims=keepdims))
rule(np.ptp)(
    lambda x, axis=None, *, keepdims=False: x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims)
)
rule(np.trace)(lambda x, offset=0, axis1=0, axis2=1: x.diagonal(offset, axis1, axis2).sum(-1))


@rule("arctan2")
def _angle(a: Any, b: Any) -> Any:
    y, x = operands(a, b, floats=True)
    # The sign of a zero is not followed, so on the negative axis both half turns are right.
    turn = either(np.where(y < 0, -math.pi, math.pi), lambda: np.where(y <= 0, -math.pi, math.pi))
    slope = np.where(y == 0, 0, np.where(np.isinf(x) & np.isinf(y), np.sign(x) * np.sign(y), y / x))
    result = np.arctan(slope) + np.where(x < 0, turn, 0)
    return np.where(
        x == 0, np.where(y == 0, either(0 * turn, lambda: turn), np.sign(y) * (math.pi / 2)), result
    )


@rule(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


@rule(np.round)
def _round(x: Bounded, decimals: int = 0) -> Any:
    return np.rint(x * 10.0**decimals) / 10.0**decimals if decimals else np.rint(x)


@rule(np.nan_to_num)
def _finite(x: Bounded, *, nan: float = 0, posinf: float | None = None, neginf: float | None = None) -> Any:
    if not x.is_float:
        return x.copy()
    largest = float(ml_dtypes.finfo(x.dtype if x.dtype.itemsize < 4 else np.float32).max)  # type: ignore[no-untyped-call]
    result = np.where(x == np.inf, largest if posinf is None else posinf, x)
    result = np.where(x == -np.inf, -largest if neginf is None else neginf, result)
    return np.where(np.isnan(x), nan, result)


@rule(np.diff)
def _differences(x: Any, n: int = 1, axis: int = -1) -> Any:
    for _ in range(n):
        x = np.take(x, np.arange(1, x.shape[axis]), axis) - np.take(x, np.arange(x.shape[axis] - 1), axis)
    return x


@rule(np.average)
def _average(x: Any, axis: Axes = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return x.mean(axis, keepdims=keepdims)
    x, weights = operands(x, weights)
    if weights.ndim == 1 and isinstance(axis, int):
        weights = weights.reshape(-1, *(1,) * (x.ndim - 1 - axis % x.ndim))
    return (x * weights).sum(axis, keepdims=keepdims) / np.broadcast_to(weights, x.shape).sum(
        axis, keepdims=keepdims
    )


@rule(np.linalg.vector_norm)
def vector_norm(x: Any, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Any:
    total: Callable[[Any], Any] = partial(np.sum, axis=axis, keepdims=keepdims)
    if ord == 2:
        return np.sqrt(total(loosened(x * x, _SCALING)))
    if math.isinf(ord):
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    if ord in (0, 1):
        return total(abs(x) if ord else x != 0)
    return total(abs(x) ** float(ord)) ** (1 / ord)


@rule(np.linalg.norm)
def _norm(x: Bounded, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Any:
    of_matrix = x.ndim > 1 if axis is None else np.size(axis) > 1
    if of_matrix and ord not in (None, "fro"):
        raise NoRule("bounded arrays have a rule for the Frobenius norm of a matrix, and for no other")
    return vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if ord in (None, "fro") else ord)
