"""Scaled dot-product attention."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clvet.compute.conventions import DEFAULT_CONVENTIONS, Conventions, Heads
from clvet.compute.describing import describe_operands
from clvet.compute.dtypes import Array
from clvet.compute.host import Input, split_inputs
from clvet.compute.ops.attention.info import READS, RULES, WRITES, AttentionInfo, Causal
from clvet.reference.bounded import softmax_matmul
from clvet.reference.bounded.scores import kept, log_of_weights, scaled_products
from clvet.reference.definitions import evaluate


def definition(
    q: Any,
    k: Any,
    v: Any,
    mask: Any,
    scale: float | None,
    causal: Causal | None,
    window: tuple[int, int] | None,
    softcap: float | None,
    return_lse: bool,
    conventions: Conventions,
) -> Any:
    (_, heads, queries, d), (_, key_heads, keys, _) = q.shape, k.shape
    h = np.arange(heads)
    read = h * key_heads // max(heads, 1) if conventions.heads is Heads.GROUPED else h % key_heads
    scores = scaled_products(q, k[:, read], d**-0.5 if scale is None else scale)
    if softcap is not None:
        scores = softcap * np.tanh(scores / softcap)
    if mask is not None:
        scores = kept(scores, mask) if mask.dtype == bool else scores + mask
    if causal or window:
        scores = kept(scores, visible(queries, keys, causal, window))
    result = softmax_matmul(scores, v[:, read], conventions.masked_row)
    return (result, log_of_weights(scores, v, conventions.masked_row)) if return_lse else result


def visible(queries: int, keys: int, causal: Causal | None, window: tuple[int, int] | None) -> Array:
    """For each query and key, whether `causal` and `window` let one see the other."""
    first, last = key_range(queries, keys, causal, window)
    return np.asarray((first[:, None] <= np.arange(keys)) & (np.arange(keys) <= last[:, None]))


def key_range(
    queries: int, keys: int, causal: Causal | None, window: tuple[int, int] | None
) -> tuple[Array, Array]:
    """The first and the last key that each query sees. They may lie beyond the ends."""
    diagonal = np.arange(queries, dtype=float) + (keys - queries if causal is Causal.BOTTOM_RIGHT else 0)
    left, right = window or (np.inf, np.inf)
    return diagonal - left, diagonal + (0 if causal else right)


def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    scale: float | None = None,
    causal: str | None = None,
    window: Sequence[int] | None = None,
    softcap: float | None = None,
    return_lse: bool = False,
    conventions: Conventions = DEFAULT_CONVENTIONS,
) -> Array | tuple[Array, Array]:
    """softmax(scale * q @ k.T + mask) @ v, in float64 and rounded once."""
    info = AttentionInfo.of(scale, causal, window, softcap, return_lse, conventions=conventions)
    arrays, tensors = split_inputs({"q": Input(q), "k": Input(k), "v": Input(v), "mask": Input(mask)})
    outputs = evaluate(definition, describe_operands(READS, WRITES, RULES, tensors, info), arrays)
    return (outputs["dst"], outputs["lse"]) if return_lse else outputs["dst"]
