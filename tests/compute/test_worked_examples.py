"""Mistakes that public libraries have made, on the device, through every kernel that accepts them."""

import numpy as np
import pytest

from clvet.compute import Conventions, Pooling, Refused, Resample, pool, resample

CEIL_INCLUDED = {"stride": 2, "padding": 1, "rounding": "ceil", "exclude_padding": False}
TIES = np.int8([1, 2, 2, 3, -1, -2, -2, -3])
IN_PADDING = {"padding": ((1, 0),), "dst_dtype": "int8"}

POOLING = [
    (np.float32([2, 4, 6, 8]), "avg", 3, CEIL_INCLUDED, [2, 6, 4]),
    (np.float32([1, 2, 3, 4, 5, 6]), "max", 1, {"stride": 2, "rounding": "ceil"}, [1, 3, 5]),
    (np.float32([3, 6, 9, 12]), "avg", 3, {"padding": 1}, [4.5, 6, 9, 10.5]),
    (np.float32([-4, -3, -2, -1]), "max", None, {}, [-1]),
    (np.ones((64, 64), np.float16), "avg", None, {}, [[1]]),
    (np.ones((64, 64), np.float16), "avg", None, {"mixed_precision": False}, [[0.5]]),
    (TIES, "avg", 2, {"stride": 2}, [2, 2, -2, -2]),
    (TIES, "avg", 2, {"stride": 2, "conventions": Conventions(ties="away")}, [2, 3, -2, -3]),
    (
        np.uint8([134, 140]),
        "avg",
        3,
        {"padding": 1, "exclude_padding": False, "src_quant": (1, 128)},
        [134] * 2,
    ),
    (np.uint8([7]), "max", 1, IN_PADDING, [-128, 7]),
    (np.uint8([7]), "max", 1, {**IN_PADDING, "conventions": Conventions(empty_max="src_lowest")}, [0, 7]),
]
RESAMPLING = [
    (np.arange(20, dtype=np.float32), "nearest", 6, {}, [1, 5, 8, 11, 15, 18]),
    (np.float32([10, 20, 40]), "linear", 1, {"coordinates": "align_corners"}, [10]),
]
EXAMPLES = [(pool, Pooling, *row) for row in POOLING] + [(resample, Resample, *row) for row in RESAMPLING]


@pytest.mark.parametrize(("function", "owner", "x", "kind", "extent", "options", "right"), EXAMPLES)
def test_every_kernel_gives_the_right_answer(function, owner, x, kind, extent, options, right):
    results = {}
    for kernel in (None, *(kernel.name for kernel in owner.kernels)):
        try:
            results[kernel] = function(x[None, None], kind, extent, kernel=kernel, **options)
        except Refused:
            assert kernel not in (None, "plain")
    assert len(results) >= 3 or options == {"mixed_precision": False}
    for kernel, result in results.items():
        np.testing.assert_allclose(result[0, 0], right, rtol=2**-21, err_msg=str(kernel))


def test_an_empty_window_is_the_lowest_int32_code_whatever_the_zero_point():
    x = np.int32([[[5]]])
    y = pool(x, "max", 1, padding=((1, 0),), src_quant=(0.25, 52), dst_quant=(3.0, 17))
    assert y[0, 0, 0] == -(2**31)


def test_an_8_bit_sum_that_would_overflow_int32():
    x = np.full((1, 1, 2**23 + 2**20), 255, np.uint8)
    assert 255 * x.size > 2**31
    assert pool(x, "avg").item() == 255


def test_zeros_of_both_signs_tie_and_the_first_is_indexed():
    _, indices = pool(np.float32([[[-1, -0.0, 0.0]]]), "max", return_indices=True)
    assert indices.item() == 1
