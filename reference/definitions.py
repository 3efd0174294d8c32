"""Runs an operator's definition: on float64 arrays for its values, and on bounded ones for its bounds.

A definition is plain NumPy. It names, in any order, the operands and options that it wants, and returns the
outputs that the problem has. Operands hold real values. A definition that names NAME_quant gets that
operand's codes instead, and a `Scaling` or None.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from clvet.compute.conventions import DEFAULT_CONVENTIONS
from clvet.compute.dtypes import Array, DType
from clvet.compute.precision import Precision, Values
from clvet.compute.problem import Problem
from clvet.compute.result import ResultOptions
from clvet.reference.bounded import Bounded, bounded
from clvet.reference.bounds import Bound, Destination
from clvet.reference.rounding import FLOAT64

Definition = Callable[..., Any]


class Scaling(NamedTuple):
    """real = scale x (code - zero_point). Both broadcast against the codes."""

    scale: Any
    zero_point: Any
    """None where there is none."""

    def real(self, codes: Any) -> Any:
        return (codes if self.zero_point is None else codes - self.zero_point) * self.scale


@np.errstate(all="ignore")
def evaluate(
    definition: Definition, problem: Problem, arrays: Mapping[str, Array], old_dst: ArrayLike | None = None
) -> dict[str, Array]:
    """The outputs by name, each rounded once."""
    results = _results(definition, problem, arrays, _exact)
    return {
        name: _destination(problem, name, old_dst).finish(
            np.asarray(result, FLOAT64), exact=problem.outputs[name].dtype is DType.FLOAT64
        )
        for name, result in results.items()
    }


@np.errstate(all="ignore")
def bounds_of(
    definition: Definition, problem: Problem, arrays: Mapping[str, Array], precision: Precision
) -> dict[str, Bound]:
    """What a right implementation of that precision may store. `arrays` may hold "old_dst"."""
    results = _results(definition, problem, arrays, lambda array: bounded(array, precision))
    bounds = {
        name: (result if isinstance(result, Bounded) else bounded(result, precision)).bound(
            _destination(problem, name, arrays.get("old_dst"))
        )
        for name, result in results.items()
    }
    if precision.values is Values.FINITE:
        return {name: b.unjudged(~np.isfinite(b.expected.astype(FLOAT64))) for name, b in bounds.items()}
    return bounds


def _exact(array: Array) -> Array:
    dtype = DType.of(array.dtype)
    return array.astype(FLOAT64 if dtype.is_float else np.int64 if dtype.is_integer else bool)


def _results(
    definition: Definition, problem: Problem, arrays: Mapping[str, Array], wrap: Callable[[Array], Any]
) -> dict[str, Any]:
    names = _parameters(definition)

    def argument(name: str) -> Any:
        if name.endswith("_quant") and name.removesuffix("_quant") in problem.operands:
            return _scaling(problem, name.removesuffix("_quant"), arrays, wrap)
        if name in problem.inputs:
            scaling = None if f"{name}_quant" in names else _scaling(problem, name, arrays, wrap)
            return scaling.real(wrap(arrays[name])) if scaling else wrap(arrays[name])
        return None if name in problem.operands else getattr(problem.info, name)

    returned = definition(**{name: argument(name) for name in names})
    values = returned if isinstance(returned, tuple) else (returned,)
    if len(values) != len(problem.outputs):
        raise TypeError(f"the definition returns {len(values)} arrays; return {', '.join(problem.outputs)}")
    for value, (name, info) in zip(values, problem.outputs.items(), strict=True):
        if np.shape(value) != info.shape:
            raise TypeError(f"the definition gives {name} the shape {np.shape(value)}, not {info.shape}")
    return dict(zip(problem.outputs, values, strict=True))


def _scaling(
    problem: Problem, name: str, arrays: Mapping[str, Array], wrap: Callable[[Array], Any]
) -> Scaling | None:
    if (info := problem.inputs.get(name)) is None:
        return None
    if scheme := info.scheme:
        scale, zeros = (arrays.get(f"{name}_{part}") for part in ("scale", "zero_point"))
        return Scaling(*(None if x is None else wrap(scheme.expanded(x, info.shape)) for x in (scale, zeros)))
    # An operand with the result's type has its quantization too.
    like = problem.outputs.get(problem.operands[name].dtype or "") if name in problem.operands else None
    if quant := info.quant or (like and like.quant):
        return Scaling(wrap(np.array(quant.scale, np.float32)), quant.zero_point or None)
    return None


def _destination(problem: Problem, name: str, old_dst: ArrayLike | None) -> Destination:
    info, options = problem.outputs[name], problem.info
    if info is problem.dst and isinstance(options, ResultOptions):
        return Destination.typed(options, info.dtype, info.quant, info.shape, old_dst)
    return Destination(info.dtype, conventions=getattr(options, "conventions", DEFAULT_CONVENTIONS))


@lru_cache
def _parameters(definition: Definition) -> tuple[str, ...]:
    return tuple(inspect.signature(definition).parameters)
