"""Arithmetic, comparisons and elementary functions, element by element."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from clvet.reference.bounded import Bounded, NoRule, either, rsqrt
from clvet.reference.bounded.arithmetic import regroupable
from clvet.reference.bounded.array import operands
from clvet.reference.bounded.casts import anywhere_rounded, folded, is_narrow
from clvet.reference.rounding import is_power_of_two
from clvet.reference.traced.rules.table import pointwise, rule, scaled, stepwise

_floored: Callable[[Any, Any], Any] = stepwise(np.floor_divide)

_UNARY: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(np, name) for name in ("abs", "ceil", "floor", "trunc", "signbit", "sqrt")},
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: getattr(np, name) for name in ("sinh", "cosh", "asinh", "acosh", "atanh")},
    **{name: getattr(np, name) for name in ("isnan", "isinf", "logical_not", "bitwise_not", "reciprocal")},
    "neg": np.negative,
    "sign sgn": lambda x: either(np.sign(x), lambda: np.where(np.isnan(x), 0, np.sign(x))),
    "rsqrt": stepwise(rsqrt),
}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{name: getattr(np, name) for name in ("maximum", "minimum", "fmax", "fmin", "hypot", "atan2")},
    **{name: getattr(np, name) for name in ("remainder", "fmod", "logaddexp")},
    **{
        f"{kind}_{op}": getattr(np, f"{kind}_{op}")
        for kind in ("logical", "bitwise")
        for op in ("and", "or", "xor")
    },
    "bitwise_left_shift __lshift": np.left_shift,
    "bitwise_right_shift __rshift": np.right_shift,
    "mul": lambda x, y: _scaling(np.multiply, x, y),
    "floor_divide": _floored,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "xlogy": stepwise(lambda x, y: np.where(np.logical_and(x == 0, y == y), 0, x * np.log(y))),
    # The same value in two forms, which round differently.
    "either": lambda x, y: either(x, lambda: y),
}


def _scaling(function: np.ufunc, x: Any, y: Any) -> Any:
    result = function(x, y)
    total, factor = (x, y) if isinstance(x, Bounded) and x.terms else (y, x)
    if not result.terms:
        return result
    return folded(result, total.dtype, ~is_power_of_two(np.abs(getattr(factor, "value", factor))))


_term = stepwise(scaled)


def _sum(x: Any, y: Any) -> Any:
    # 16-bit terms are all but exact in any order, and have no weights for a later scale to be folded into.
    narrow = any(is_narrow(getattr(term, "dtype", None)) for term in (x, y))
    return x + y if narrow else regroupable(x, y)


def _unary(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda self: function(self)


def _binary(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda self, other: function(self, other)


for _name, _one in _UNARY.items():
    pointwise(_name)(_unary(_one))
for _name, _two in _BINARY.items():
    pointwise(_name)(_binary(_two))

pointwise("add")(lambda self, other, alpha=1: _sum(self, _term(other, alpha)))
pointwise("sub")(lambda self, other, alpha=1: _sum(self, -_term(other, alpha)))
pointwise("rsub")(lambda self, other, alpha=1: _sum(other, -_term(self, alpha)))
pointwise("addcmul")(lambda self, tensor1, tensor2, value=1: self + scaled(tensor1 * tensor2, value))
pointwise("addcdiv")(lambda self, tensor1, tensor2, value=1: self + scaled(tensor1 / tensor2, value))
pointwise("where")(lambda condition, self, other: np.where(condition, self, other))
pointwise("masked_fill")(lambda self, mask, value: np.where(mask, value, self))
pointwise("clamp clamp_min clamp_max")(lambda self, min=None, max=None: np.clip(self, min, max))
rule("_to_copy", pointwise=True)(lambda self, dtype: self.astype(dtype))
rule("rounded", pointwise=True)(lambda self, dtype: anywhere_rounded(self, dtype))


@pointwise("round")
def _round(self: Bounded, decimals: int = 0) -> Any:
    return np.round(self, decimals)


@pointwise("div")
def _divide(self: Any, other: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode is None:
        return _scaling(np.divide, self, other)
    if rounding_mode == "floor":
        return _floored(self, other)
    return np.sign(self) * np.sign(other) * _floored(abs(self), abs(other))


@pointwise("pow")
def _power(self: Any, exponent: Any) -> Any:
    one_step = isinstance(exponent, Bounded) or exponent in (0, 1, 2, 0.5)
    return (_raised if one_step else stepwise(_raised))(self, exponent)


def _raised(self: Any, exponent: Any) -> Any:
    """PyTorch and kernels take roots and products where they can."""
    if isinstance(exponent, Bounded):
        result, whole = self**exponent, not operands(self, exponent)[0].is_float
        return np.where(exponent < 0, np.trunc(result), np.rint(result)) if whole else result
    if exponent in (0, 1):
        return self if exponent else np.ones_like(self)
    if exponent in (0.5, -0.5):
        return np.sqrt(self) if exponent > 0 else rsqrt(self)
    if exponent in (-1, -2) and self.is_float:
        return 1 / _raised(self, -exponent)
    if not self.is_float and isinstance(exponent, int):
        if exponent < 0:
            raise NoRule("a negative power of an integer has no rule")
        return math.prod([self] * exponent)
    return self**exponent


@pointwise("lerp")
def _blend(self: Any, end: Any, weight: Any) -> Any:
    return either(
        self + weight * (end - self),
        lambda: end - (end - self) * (1 - weight),
        lambda: (1 - weight) * self + weight * end,
    )


@rule("nan_to_num", pointwise=True)
def _finite(self: Bounded, nan: float | None, posinf: float | None, neginf: float | None) -> Any:
    return np.nan_to_num(self, nan=nan or 0, posinf=posinf, neginf=neginf)
