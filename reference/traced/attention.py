"""Finding attention and its gradients in a graph, so that the bounds admit what flash attention does."""

from dataclasses import replace
from typing import NamedTuple

from clvet.reference.bounded.casts import is_narrow
from clvet.reference.traced.graph import Step, Value
from clvet.reference.traced.rewriting import MOVES, Rewriter, moved_axis

_PRODUCTS = ("mm", "bmm", "addmm", "baddbmm")
_BEFORE_SOFTMAX = (*MOVES, "add", "sub", "mul", "div", "where", "masked_fill", "tanh")


class _Probabilities(NamedTuple):
    softmax: Step
    moves: list[Step]
    axis: int | None
    """The one that they sum to 1 along, after the moves."""


def _probabilities(g: Rewriter, x: Value) -> _Probabilities | None:
    source, moves = g.chain(x, *MOVES, "either")
    softmax = g.maker(source, "_softmax", "_safe_softmax")
    if not softmax or any(move.arguments["self"].dtype.kind in "biu" for move in moves):
        return None
    return _Probabilities(softmax, moves, moved_axis(softmax.arguments["dim"] % len(source.shape), moves))


def attention(g: Rewriter, product: Step) -> None:
    """Append a matrix product. If it sums over probabilities, it becomes one unit with their softmax."""
    left, right, result = product.arguments["self"], product.arguments["mat2"], product.results[0]
    p = _probabilities(g, left) or _probabilities(g, right)
    if not (p and result):
        g.append(product)
        return
    swapped, dtype = not _probabilities(g, left), g.narrowest(left, right)
    _mark_scores(g, p.softmax)
    if p.axis != len(left.shape) - 1 - swapped:
        # This may be the gradient of the values, for which a kernel rounds the probabilities too.
        weights = {"mat2": _rounded(g, right, dtype)} if swapped else {"self": _rounded(g, left, dtype)}
        g.append(replace(product, arguments={**product.arguments, **weights}))
        return
    scores = p.softmax.arguments["self"]
    for move in p.moves:
        if move.op in ("view", "expand", "permute") and move.results[0]:
            scores = g.add(move.op, move.results[0].shape, scores.dtype, **{**move.arguments, "self": scores})
    scores, v = (g.transposed(scores), g.transposed(left)) if swapped else (scores, right)
    masked_row = "zero" if p.softmax.op == "_safe_softmax" else "nan"
    shape = (*scores.shape[:-1], v.shape[-1])
    whole = g.add(
        "softmax_matmul", shape, result.dtype, scores=scores, v=v, masked_row=masked_row, dtype=dtype
    )
    whole = g.transposed(whole) if swapped else whole
    if any(move.op == "either" for move in p.moves):
        written = g.add(product.op, result.shape, result.dtype, **product.arguments)
        g.add("either", result.shape, result.dtype, self=whole, other=written)
    g.append(replace(g.steps.pop(), results=(result,)))


def attention_gradient(g: Rewriter, step: Step) -> None:
    """Append the gradient of a softmax. In attention, a kernel takes its sum from the output instead."""
    grad, output, result = step.arguments["grad_output"], step.arguments["output"], step.results[0]
    source, moves = g.chain(grad, *MOVES)
    product, softmax = g.maker(source, "mm", "bmm"), g.maker(output, "_softmax", "_safe_softmax")
    by_rows = step.arguments["dim"] in (-1, len(output.shape) - 1) and source.shape[-1:] == output.shape[-1:]
    if not (product and softmax and result and by_rows and all(map(_keeps_order, moves))):
        g.append(step)
        return
    _mark_scores(g, softmax)
    upstream, v = product.arguments["self"], g.transposed(product.arguments["mat2"])
    dtype, weights = g.narrowest(upstream, v), g.view(output, source.shape)
    attended = g.add(product.op, upstream.shape, "float32", self=_rounded(g, weights, dtype), mat2=v)
    terms = g.add("mul", upstream.shape, "float32", self=upstream, other=_rounded(g, attended, dtype))
    total = g.add(
        "sum", (*upstream.shape[:-1], 1), "float32", self=terms, dim=[len(terms.shape) - 1], keepdim=True
    )
    total = g.view(total, (*output.shape[:-1], 1))
    _rounded(g, g.add(step.op, result.shape, result.dtype, **step.arguments, total=total), dtype)
    g.append(replace(g.steps.pop(), results=(result,)))


def _keeps_order(move: Step) -> bool:
    shape = move.arguments["self"].shape
    long = [i % len(shape) for i in move.arguments.get("dims", ()) if shape[i] > 1]
    return move.op != "expand" and long == sorted(long)


def _rounded(g: Rewriter, x: Value, dtype: object) -> Value:
    return g.add("rounded", x.shape, x.dtype, self=x, dtype=dtype) if is_narrow(dtype) else x


def _mark_scores(g: Rewriter, softmax: Step) -> None:
    """A kernel may take the scale and log2(e) into the product that gives the scores."""
    pending, seen = [softmax.arguments["self"]], set()
    while pending:
        if g.maker(x := pending.pop(), *_PRODUCTS):
            g.amend(x, scores=True)
        elif x not in seen and (step := g.maker(x, *_BEFORE_SOFTMAX)):
            seen.add(x)
            pending += step.reads()
