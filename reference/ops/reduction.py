"""Reductions and scans."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from clvet.compute.conventions import Conventions, NanRule
from clvet.compute.describing import describe_operands
from clvet.compute.dtypes import Array
from clvet.compute.host import Input, split_inputs
from clvet.compute.ops.reduction.info import (
    EXTREMES,
    READS,
    REDUCE_RULES,
    REDUCE_WRITES,
    SCAN_RULES,
    SCAN_WRITES,
    ReduceInfo,
    ScanInfo,
    kept_extents,
)
from clvet.reference.bounded import logsumexp, variance
from clvet.reference.bounded.derived import vector_norm
from clvet.reference.definitions import evaluate

Axes = int | tuple[int, ...]

REDUCTIONS: Mapping[str, Callable[[Any], Any]] = {
    "sum": lambda x: np.sum(x, -1),
    "mean": lambda x: np.mean(x, -1) if x.shape[-1] else np.full(x.shape[:-1], np.nan),
    "prod": lambda x: np.prod(x, -1),
    "max": lambda x: np.max(x, -1),
    "min": lambda x: np.min(x, -1),
    "argmax": lambda x: np.argmax(x, -1),
    "argmin": lambda x: np.argmin(x, -1),
    "l2": lambda x: vector_norm(x, axis=-1),
    "logsumexp": lambda x: logsumexp(x, -1),
    "variance": lambda x: variance(x, -1),
}
SCANS: Mapping[str, np.ufunc] = {"sum": np.add, "prod": np.multiply, "max": np.maximum}

IDENTITIES = {"prod": 1.0, "min": np.inf, "argmin": np.inf} | dict.fromkeys(
    ("max", "argmax", "logsumexp"), -np.inf
)
"""By kind, the element that changes nothing, where that is not 0."""


def lines(x: Any, axis: Axes) -> Any:
    """`x` with those axes joined into one, which comes last."""
    axes = sorted(normalize_axis_tuple(axis, x.ndim))
    kept = [a for a in range(x.ndim) if a not in axes]
    shape = (*(x.shape[a] for a in kept), math.prod(x.shape[a] for a in axes))
    return np.reshape(np.transpose(x, (*kept, *axes)), shape)


def reduce_definition(x: Any, kind: str, axis: Axes, keepdims: bool, conventions: Conventions) -> Any:
    result = REDUCTIONS[kind](_counted(lines(x, axis), kind, conventions))
    return np.expand_dims(result, axis) if keepdims else result


def scan_definition(
    x: Any, kind: str, axis: int, exclusive: bool, reverse: bool, conventions: Conventions
) -> Any:
    direction = -1 if reverse else 1
    x = _counted(lines(x, axis), kind, conventions)[..., ::direction]
    if exclusive:
        x = np.concatenate([np.full((*x.shape[:-1], 1), IDENTITIES.get(kind, 0.0)), x], -1)[..., :-1]
    return np.moveaxis(SCANS[kind].accumulate(x, -1)[..., ::direction], -1, axis)


def _counted(x: Any, kind: str, conventions: Conventions) -> Any:
    ignores_nan = kind in EXTREMES and conventions.nan is NanRule.IGNORE
    return np.where(np.isnan(x), IDENTITIES[kind], x) if ignores_nan else x


def reduce(x: ArrayLike, kind: str, *, axis: int | Sequence[int] = -1, keepdims: bool = False) -> Array:
    """Reduce `x` along one axis or several, in float64 and rounded once."""
    (arrays, tensors), info = split_inputs({"x": Input(x)}), ReduceInfo.of(kind, axis, keepdims)
    problem = describe_operands(READS, REDUCE_WRITES, REDUCE_RULES, tensors, info, kept_extents)
    return evaluate(reduce_definition, problem, arrays)["dst"]


def scan(x: ArrayLike, kind: str, *, axis: int = -1, exclusive: bool = False, reverse: bool = False) -> Array:
    """The running sum, product or maximum of `x`, in float64 and rounded once."""
    (arrays, tensors), info = split_inputs({"x": Input(x)}), ScanInfo.of(kind, axis, exclusive, reverse)
    problem = describe_operands(READS, SCAN_WRITES, SCAN_RULES, tensors, info)
    return evaluate(scan_definition, problem, arrays)["dst"]
