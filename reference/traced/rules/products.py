"""Matrix products, convolutions and attention."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from clvet.compute.dtypes import Array
from clvet.reference.bounded import Bounded, convolved, softmax_matmul
from clvet.reference.bounded.casts import stored_as
from clvet.reference.bounded.scores import scaled_products
from clvet.reference.traced.rules.table import rule, scaled, stepwise


@rule("mm bmm _int_mm")
def _product(self: Any, mat2: Any, scores: bool = False) -> Any:
    """An attention kernel may scale the factors of its `scores` first."""
    return scaled_products(self, mat2.mT, 1) if scores else self @ mat2


@rule("addmm")
def _affine(self: Any, mat1: Any, mat2: Any, beta: float, alpha: float, scores: bool = False) -> Any:
    # The product may be stored before anything is added to it.
    product = stored_as(scaled(_product(mat1, mat2, scores), alpha), mat1.dtype)
    return product + stepwise(scaled)(self, beta) if beta else product


@rule("baddbmm")
def _batched(self: Any, batch1: Any, batch2: Any, beta: float, alpha: float, scores: bool = False) -> Any:
    return _affine(self, batch1, batch2, beta, alpha, scores)


@rule("_scaled_mm")
def _dequantized(
    self: Any,
    mat2: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any,
    scale_result: Any,
    out_dtype: Any,
    use_fast_accum: bool,
) -> Any:
    product = self @ mat2 * scale_a * scale_b
    return product if bias is None else product + bias


@rule("softmax_matmul")
def _attend(scores: Any, v: Bounded, masked_row: str, dtype: Any) -> Any:
    """The probabilities may be rounded to `dtype`."""
    return softmax_matmul(scores, Bounded(v.value, v.interval, dtype, v.precision), masked_row)


def _double(x: Array) -> Any:
    """PyTorch convolves float64 directly, as a matrix product, and many times faster than NumPy gathers."""
    return torch.from_numpy(np.array(x, np.float64, order="C"))


def _regrouped(w: Any, groups: int) -> Any:
    """The weights of a transposed convolution with the filters first, or the reverse."""
    first, second, *window = w.shape
    w = w.reshape(groups, first // groups, second, *window).swapaxes(1, 2)
    return w.reshape(groups * second, first // groups, *window)


@rule("convolution")
def _convolve(
    input: Any,
    weight: Any,
    bias: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Any:
    def convolve(x: Array, w: Array) -> Array:
        w = _regrouped(w, groups) if transposed else w
        options = stride, padding, dilation, transposed, output_padding, groups
        return np.asarray(torch.convolution(_double(x), _double(w), None, *options).numpy())

    result = convolved(convolve, input, _regrouped(weight, groups) if transposed else weight)
    if bias is None:
        return result
    return stored_as(result, input.dtype) + bias.reshape(-1, *(1,) * (input.ndim - 2))


@rule("convolution_backward")
def _convolution_gradients(
    grad_output: Any,
    input: Any,
    weight: Any,
    bias_sizes: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    output_mask: Sequence[bool],
) -> Any:
    def gradient(which: int, grad: Array, x: Array, w: Array) -> Array:
        options = (
            stride,
            padding,
            dilation,
            transposed,
            output_padding,
            groups,
            [i == which for i in range(3)],
        )
        results = torch.ops.aten.convolution_backward(*map(_double, (grad, x, w)), None, *options)
        return np.asarray(results[which].numpy())

    def of_input(grad: Array, w: Array) -> Array:
        return gradient(0, grad, input.value, w if transposed else _regrouped(w, groups))

    # The weights' gradient is a convolution too, of one image by a filter for each index of their first axis.
    image, planes = (grad_output, input) if transposed else (input, grad_output)

    def of_weight(x: Array, w: Array) -> Array:
        pair = x.reshape(image.shape), w.swapaxes(0, 1)
        grad, x = pair if transposed else pair[::-1]
        return gradient(1, grad, x, weight.value).reshape(1, len(weight), -1, *weight.shape[3:])

    filters = weight if transposed else _regrouped(weight, groups)
    return (
        lambda: convolved(of_input, grad_output, filters),
        lambda: convolved(of_weight, image.reshape(1, -1, *image.shape[2:]), planes.swapaxes(0, 1)).reshape(
            weight.shape
        ),
        lambda: grad_output.sum((0, *range(2, input.ndim))),
    )
