"""Finding softmax, variance and the norms where a function writes them out.

As units they admit the forms that fused kernels use, and their bounds are tighter than those of the steps.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from clvet.reference.bounded.casts import is_narrow
from clvet.reference.traced.attention import attention, attention_gradient
from clvet.reference.traced.graph import Graph, Step, Value
from clvet.reference.traced.rewriting import Rewriter


def with_units(graph: Graph) -> Graph:
    """The graph with units in place of their steps. Those that nothing reads any more are still in it."""
    g = Rewriter()
    for step in graph.steps:
        g.line, result = step.line, step.results[0]
        if step.op in ("mm", "bmm"):
            attention(g, step)
        elif step.op == "_softmax_backward_data":
            attention_gradient(g, step)
        else:
            g.append(step)
            if result and result.dtype.kind not in "biu" and math.prod(result.shape):
                _replace(g, result)
    return replace(graph, steps=tuple(g.steps))


class _Unit(NamedTuple):
    op: str
    arguments: dict[str, Any]
    alone: bool = True
    """Whether it holds all that the steps may give in float32."""


def _replace(g: Rewriter, result: Value) -> None:
    unit = _softmax(g, result) or _log_softmax(g, result) or _variance(g, result) or _norm(g, result)
    if not unit:
        return
    rounds = any(is_narrow(x.dtype) for x in g.between(unit.arguments["self"], result))
    written = g.steps.pop()
    if unit.alone and not rounds:
        g.append(Step(unit.op, unit.arguments, (result,), g.line))
        return
    # PyTorch's own result must stay inside, with a rounding at each step.
    other = g.add(written.op, result.shape, result.dtype, **written.arguments)
    whole = g.add(unit.op, result.shape, result.dtype, **unit.arguments)
    g.append(Step("either", {"self": whole, "other": other}, (result,), g.line))


class _Reduced(NamedTuple):
    source: Value
    dim: list[int]


def _axes(step: Step) -> _Reduced:
    x, dim = step.arguments["self"], step.arguments.get("dim")
    dims = [dim] if isinstance(dim, int) else dim or range(len(x.shape))
    return _Reduced(x, sorted(i % len(x.shape) for i in dims if x.shape))


def _lines_up(x: Value, reduced: _Reduced) -> bool:
    """Whether `x` broadcasts each of its elements over the line that it was reduced from."""
    kept = tuple(1 if i in reduced.dim else n for i, n in enumerate(reduced.source.shape))
    return (1,) * (len(kept) - len(x.shape)) + x.shape == kept


def _mean(g: Rewriter, x: Any) -> _Reduced | None:
    if step := g.maker(x, "mean"):
        return _axes(step)
    total, n = g.operands(x, "div", "self", "other", rounding_mode=None) or (None, None)
    if step := g.maker(total, "sum"):
        source, dim = _axes(step)
        return _Reduced(source, dim) if n == math.prod(source.shape[i] for i in dim) else None
    return None


def _statistic(g: Rewriter, x: Any, *ops: str, **fixed: Any) -> _Reduced | None:
    """What `x` is a mean of, or else a result of `ops` on, if it is shaped to broadcast against that."""
    if not isinstance(x, Value):
        return None
    x = g.chain(x, "expand")[0]
    made = g.chain(x, "view", "either")[0]
    step = g.maker(made, *ops) if ops else None
    reduced = _axes(step) if step and g.operands(made, step.op, "self", **fixed) else None
    reduced = reduced if ops else _mean(g, made)
    return (
        _Reduced(g.widened_from(reduced.source), reduced.dim) if reduced and _lines_up(x, reduced) else None
    )


def _less(g: Rewriter, x: Any, *ops: str) -> _Reduced | None:
    """If `x` is something less its own mean, or less its own `ops`."""
    source, other = g.operands(x, "sub", "self", "other", alpha=1) or (None, None)
    reduced = _statistic(g, other, *ops)
    return reduced if reduced and reduced.source is g.widened_from(source) else None


def _same(g: Rewriter, a: Any, b: Any) -> bool:
    """Whether two values are one, or were computed alike from one, as `np.exp(x)` written twice is."""
    a, b = g.widened_from(a), g.widened_from(b)
    if not (isinstance(a, Value) and isinstance(b, Value)) or a is b:
        return bool(a == b)
    first, second = g.maker(a, "exp", "sub", "amax", "max", "mean"), g.maker(b)
    if not (first and second and first.op == second.op and first.arguments.keys() == second.arguments.keys()):
        return False
    return all(_same(g, x, second.arguments[name]) for name, x in first.arguments.items())


def _exponentials(g: Rewriter, shifted: Any, total: Any, op: str) -> _Unit | None:
    """The unit, if `total` is the sum of `exp(shifted)` along one axis."""
    summed = _statistic(g, total, "sum")
    exponent = summed and g.operands(summed.source, "exp", "self")
    if not (summed and exponent and len(summed.dim) == 1 and _same(g, exponent[0], shifted)):
        return None
    most = _less(g, shifted, "amax", "max")
    stable = most is not None and most.dim == summed.dim
    x = most.source if most and stable else shifted
    return _Unit(op, {"self": x, "dim": summed.dim[0], "half_to_float": False}, alone=stable)


def _softmax(g: Rewriter, result: Value) -> _Unit | None:
    weights, total = g.operands(result, "div", "self", "other", rounding_mode=None) or (None, None)
    shifted = g.operands(weights, "exp", "self")
    return _exponentials(g, shifted[0], total, "_softmax") if shifted else None


def _log_softmax(g: Rewriter, result: Value) -> _Unit | None:
    shifted, other = g.operands(result, "sub", "self", "other", alpha=1) or (None, None)
    total = g.operands(other, "log", "self")
    return _exponentials(g, shifted, total[0], "_log_softmax") if total else None


def _squared(g: Rewriter, x: Any) -> Any:
    factors = g.operands(x, "mul", "self", "other")
    if factors and _same(g, *factors):
        return factors[0]
    return next(iter(g.operands(x, "pow", "self", exponent=2)), None)


def _variance(g: Rewriter, result: Value) -> _Unit | None:
    mean = _mean(g, result)
    centred = mean and _less(g, _squared(g, mean.source))
    if not (mean and centred and centred.dim == mean.dim):
        return None
    keepdim = len(result.shape) == len(centred.source.shape)
    return _Unit("var", {"self": centred.source, "dim": mean.dim, "correction": 0, "keepdim": keepdim})


def _deviation(g: Rewriter, x: Any, power: float) -> tuple[Value, float] | None:
    """The variance and `eps`, if `x` is their sum to this power."""
    inner = g.operands(x, "sqrt" if power > 0 else "rsqrt", "self") or g.operands(
        x, "pow", "self", exponent=power
    )
    terms = inner and g.operands(inner[0], "add", "self", "other", alpha=1)
    if terms and isinstance(terms[1], int | float):
        return terms[0], terms[1]
    # 1 / x is traced as a reciprocal times 1.
    inverse = g.operands((g.operands(x, "mul", "self", other=1) or [x])[0], "reciprocal", "self")
    return _deviation(g, inverse[0], -power) if inverse else None


def _norm(g: Rewriter, result: Value) -> _Unit | None:
    quotient = g.operands(result, "div", "self", "other", rounding_mode=None)
    factors = g.operands(result, "mul", "self", "other")
    for pair, power in (quotient, 0.5), (factors, -0.5), (factors[::-1], -0.5):
        found = pair and _deviation(g, pair[1], power)
        if not (found and isinstance(pair[0], Value) and pair[0].shape == result.shape):
            continue
        (variance, eps), x = found, pair[0]
        options = {"eps": eps, "weight": None, "bias": None}
        centred, squares = _less(g, x), _statistic(g, variance)
        if centred and centred == _statistic(g, variance, "var", correction=0):
            return _Unit("normalize", {"self": centred.source, "dim": centred.dim, "centre": True, **options})
        if squares and _same(g, _squared(g, squares.source), x):
            return _Unit("normalize", {"self": x, "dim": squares.dim, "centre": False, **options})
        terms = g.operands(x, "sub", "self", "other", alpha=1)
        if terms and all(isinstance(term, Value) for term in terms) and terms[0].shape == result.shape:
            return _Unit("standardize", {"self": terms[0], "mean": terms[1], "variance": variance, **options})
    return None
