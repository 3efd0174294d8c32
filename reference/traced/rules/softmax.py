"""Softmax and its kin, and their gradients. In a 16-bit type, PyTorch stores some of their steps."""

from typing import Any

import numpy as np

from clvet.reference.bounded import Bounded, either, log_softmax, logsumexp, softmax
from clvet.reference.bounded.casts import anywhere_rounded, is_narrow, stored_as
from clvet.reference.traced.rules.reductions import Dims, axes
from clvet.reference.traced.rules.table import rule


@rule("_softmax")
def _softmax(self: Bounded, dim: int, half_to_float: bool = False) -> Any:
    result = softmax(self, axes(self, dim))
    # Along any axis but the last, a CPU stores the exponentials.
    stores = is_narrow(self.dtype) and dim not in (-1, self.ndim - 1)
    return anywhere_rounded(result, self.dtype) if stores else result


@rule("_safe_softmax")
def _safe_softmax(self: Bounded, dim: int) -> Any:
    return np.where(np.all(self == -np.inf, dim, keepdims=True), 0, _softmax(self, dim))


def _logarithm(x: Bounded, along: tuple[int, ...]) -> tuple[Any, Any]:
    """The maximum, and the logarithm of the sum of exponentials less that, with each step stored."""

    def stored(y: Any) -> Any:
        return stored_as(y, x.dtype)

    most = np.nan_to_num(x.max(along, keepdims=True), posinf=0, neginf=0)
    return most, stored(np.log(stored(stored(np.exp(stored(x - most))).sum(along, keepdims=True))))


@rule("_log_softmax")
def _log_softmax(self: Bounded, dim: int, half_to_float: bool) -> Any:
    result = log_softmax(self, axes(self, dim))
    if not is_narrow(self.dtype):
        return result
    most, logarithm = _logarithm(self, axes(self, dim))
    return either(result, lambda: self - most - logarithm)


@rule("logsumexp")
def _logsumexp(self: Bounded, dim: Dims, keepdim: bool) -> Any:
    along = axes(self, dim)
    result = logsumexp(self, along, keepdims=True)
    if is_narrow(self.dtype):
        result = either(result, lambda: np.add(*_logarithm(self, along)))
    return result if keepdim else np.squeeze(result, along)


@rule("logcumsumexp _logcumsumexp")
def _running_logsumexp(self: Any, dim: int) -> Any:
    back = np.arange(self.shape[dim])[:, None] - np.arange(self.shape[dim])
    prefixes = np.where(back >= 0, np.moveaxis(self, dim, -1)[..., back], -np.inf)
    return np.moveaxis(logsumexp(prefixes), -1, dim)


@rule("_softmax_backward_data")
def _softmax_gradient(grad_output: Any, output: Any, dim: int, input_dtype: Any, total: Any = None) -> Any:
    """`total` is the sum of the products in another form."""
    # On a GPU, PyTorch stores the products.
    products = stored_as(grad_output * output, output.dtype)
    summed = products.sum(dim, keepdims=True)
    summed = summed if total is None else either(summed, lambda: total)
    return either(output * (grad_output - summed), lambda: products - output * summed)


@rule("_log_softmax_backward_data")
def _log_softmax_gradient(grad_output: Any, output: Any, dim: int, input_dtype: Any) -> Any:
    return grad_output - np.exp(output) * grad_output.sum(dim, keepdims=True)
