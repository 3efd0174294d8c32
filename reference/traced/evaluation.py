"""Running a graph on bounded arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from clvet.compute.dtypes import Array
from clvet.compute.precision import Precision
from clvet.reference.bounded import Bounded, NoRule, bounded
from clvet.reference.bounded.casts import is_narrow, stored_as
from clvet.reference.traced.graph import Graph, Step, Value
from clvet.reference.traced.rules import RULES


def evaluate(graph: Graph, arrays: Mapping[str, Array], precision: Precision) -> dict[str, Bounded]:
    """The graph's outputs for these inputs. A value is held only until its last use."""
    given = {**graph.constants, **{value: arrays[name] for name, value in graph.inputs.items()}}
    held: dict[Value, Bounded] = {}

    def read(x: Any) -> Any:
        if isinstance(x, Value) and x not in held:
            held[x] = bounded(given[x], precision)
        return held[x] if isinstance(x, Value) else x

    last_use = {value: step for step in graph.steps for value in step.reads()}
    kept = set(graph.outputs.values())
    for step in graph.steps:
        results = run_step(step, _mapped(read, step.arguments), precision)
        held |= {value: x for value, x in zip(step.results, results, strict=True) if value and x is not None}
        for value in set(step.reads()) - kept:
            if last_use[value] is step:
                del held[value]
    return {name: read(value) for name, value in graph.outputs.items()}


@np.errstate(all="ignore")
def run_step(step: Step, arguments: Mapping[str, Any], precision: Precision) -> tuple[Bounded | None, ...]:
    """One step, on arguments whose tensors are bounded arrays. Of its results, only the types count."""
    rule, dtypes = RULES[step.op], [value.dtype for value in step.results if value]
    if "precision" in rule.parameters:
        arguments = {**arguments, "precision": precision}
    if rule.promotes:
        floats = [x.dtype for x in arguments.values() if isinstance(x, Bounded) and x.is_float]
        common = min(floats, key=lambda t: t.itemsize) if floats and dtypes[0] == np.bool_ else dtypes[0]
        if is_narrow(common):
            arguments = _mapped(lambda x: _promoted(x, common, precision), arguments)
    try:
        results = rule.function(**arguments)
        results = results if isinstance(results, tuple) else (results,)
        pairs = zip(step.results, results, strict=False)
        return tuple(_stored(x, value.dtype, precision) if value else None for value, x in pairs)
    except NoRule as error:
        raise NoRule(f"{step.line}: {step.op}: {error}") from None


def _stored(result: Any, dtype: np.dtype[Any], precision: Precision) -> Bounded:
    """A rule gives a function in place of a result that is costly and seldom read."""
    x = result() if callable(result) else result
    return stored_as(x if isinstance(x, Bounded) else bounded(x, precision), dtype)


def _promoted(x: Any, dtype: np.dtype[Any], precision: Precision) -> Any:
    """PyTorch may round a number, or a tensor of another type, to a narrow type before it computes."""
    if isinstance(x, Bounded):
        return x if x.dtype in (dtype, bool) else stored_as(x, dtype)
    if isinstance(x, int | float) and float(np.asarray(x).astype(dtype)) != x:
        return stored_as(bounded(float(x), precision), dtype)
    return x


def _mapped(function: Callable[[Any], Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: [function(part) for part in x] if isinstance(x, list | tuple) else function(x)
        for name, x in arguments.items()
    }
