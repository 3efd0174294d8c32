"""The arguments that every kernel of attention takes: the host's side of scores.h."""

from typing import Any

from clvet.compute.conventions import Heads, MaskedRow
from clvet.compute.ops.attention.info import Causal
from clvet.compute.ops.planning.tensors import view
from clvet.compute.problem import Problem

BUFFERS = ("q", "k", "v", "mask", "dst", "lse")


def params(problem: Problem, blocks: int, parts: int = 1) -> tuple[Any, ...]:
    info, tensors = problem.info, problem.tensors
    (batch, heads, queries, d), (_, key_heads, keys, dv) = tensors["q"].shape, tensors["v"].shape
    return (
        *(view(tensors[name], 0, 1, 2, 3) for name in ("q", "k", "v", "dst")),
        view(tensors.get("mask"), 0, 1, 2, 3, shape=(batch, heads, queries, keys)),
        view(tensors.get("lse"), 0, 1, 2),
        (batch, heads, key_heads, queries, keys, d, dv, blocks, parts, *band(problem)),
        (scale(problem), info.softcap or 0.0),
        (info.conventions.heads is Heads.INTERLEAVED, info.conventions.masked_row is MaskedRow.NAN),
    )


def scale(problem: Problem) -> float:
    return float(problem.src.shape[3] ** -0.5 if problem.info.scale is None else problem.info.scale)


def band(problem: Problem) -> tuple[int, int]:
    """The least and the greatest index of a key that a query sees, less the query's own."""
    info, queries, keys = problem.info, problem.src.shape[2], problem.inputs["k"].shape[2]
    diagonal = keys - queries if info.causal is Causal.BOTTOM_RIGHT else 0
    left, right = info.window or (queries + keys,) * 2
    return max(diagonal - left, -queries), min(diagonal + (0 if info.causal else right), keys)
