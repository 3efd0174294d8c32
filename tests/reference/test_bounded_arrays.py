"""Bounded arrays act as NumPy's do or say why not, and a precision is checked when it is made."""

import math
import re

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view  # noqa: F401

from clvet.compute import DType, Precision, Refused, Relu
from clvet.compute.dtypes import Quant
from clvet.reference.bounded import Bounded, NoRule, bounded
from clvet.reference.bounds import Destination

pytestmark = pytest.mark.filterwarnings("error")
X = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)
PLAIN = X[0].T.copy()


def written(x):
    result = alias = np.zeros_like(x)
    result[:, 1] = x[:, 0] * 2
    result[x > 1] = 7
    result += 1
    return alias


def written_through_views(x):
    result = np.empty_like(x, shape=(2, 4, 3))
    rows, copy = result.transpose(0, 2, 1), result.T.reshape(-1)
    rows[:, 0] = x[:, 0]
    for t in 1, 2:
        rows[:, t][:] = 0.5 * rows[:, t - 1]
        rows[:, t] += x[:, t]
    copy[:] = 0
    result[1, 2, 0] *= 3
    np.put_along_axis(rows, x.argmax(1)[:, None], 1, 1)
    np.add.at(result, (np.array([0, 0]), 1), x[:, :, 0])
    return rows


CODE = """
x[1, ::-1, None]; x[..., [3, 0]]; x[x > 0]; x[0, 0, 0] * 3; x.T; x.mT; +x; np.stack(list(x), axis=1)
x.reshape(6, -1); np.reshape(x, (4, 6)); x.transpose(2, 0, 1); np.moveaxis(x, 0, 2); x.swapaxes(0, 1)
x.flatten(); x.ravel(); np.expand_dims(x, 1).squeeze(); np.flip(x, 1); np.roll(x, 1, 2); x.repeat(2, axis=1)
np.tile(x, 2); np.triu(x, 1); x.diagonal(); np.split(x, 2, axis=-1)[1]; np.concatenate([x[0], PLAIN.T])
np.take(x, [2, 1], axis=1); np.take_along_axis(x, (x > 0).astype(np.int64), 2); sliding_window_view(x, 2, 2)
np.pad(x, 1); np.pad(x, 1, constant_values=-0.1); np.pad(x, 2, "reflect"); np.full_like(x, 0.1); written(x)
x @ PLAIN; PLAIN @ x; x @ x[0, 0]; x[0, :, 0] @ x; x[0, 0] @ x[0, 1]; np.dot(x, PLAIN); x[:, :0] @ PLAIN
x.sum(); x.sum((0, 2), keepdims=True); np.add.reduce(x); x.sum(1, np.float64); x[:0].sum(0); x.cumsum()
x.mean(); x.var(1, ddof=1); x.std(-1); x.min(0); np.max(x); np.maximum.accumulate(x); (x > 0).sum(1)
(x > 1).any(1); np.all(x > -1, axis=0); (x > 0) + (x > 1); (x > 0) * x; np.logical_or(x < 0, PLAIN.T > 1)
np.logical_and(x, x > 0); np.isfinite(x); (x > 0) @ (PLAIN > 1); np.where(PLAIN.T > 0, x, 0); x != 0
2**x; x**3; x**-2; x**5; abs(x) ** 0.5; np.float32(2) - x; x.clip(max=0.5); np.clip(x, -1, 1); x.round()
x.astype(np.float16); x.astype(bool); (x * 9).astype(np.int8) * -3; x.astype(np.int32) / 7; np.ceil(x)
x.prod(); x.cumprod(1); np.multiply.reduce(x); x.argmax(); x.argmin(1); np.argmax(x, -1, keepdims=True)
x * np.size(x, 1) * np.ndim(x) * np.shape(x)[0] * len(x) * x.itemsize; written_through_views(x); np.sin(x)
np.cos(x * 9); np.tan(x / 3); np.arctan2(x, PLAIN.T); np.cosh(x); np.cbrt(x); np.radians(x); np.sign(x)
x // 0.3; np.logaddexp(x, 0); np.logaddexp.reduce(x); np.copysign(2, x); np.heaviside(x, 0.5); np.isneginf(x)
np.einsum("bij,jk->bik", x, PLAIN); np.einsum("...j,jk", x, PLAIN); np.einsum("bij->jb", x); np.dot(x, x.mT)
np.einsum("ii", x[0, :, :3]); np.einsum("bij,bkj,bkl->bil", x, x, x); np.tensordot(x, x, ([1, 2], [1, 2]))
np.outer(x[0], PLAIN); np.inner(x, x); np.vecdot(x, x); np.convolve(x[0, 0], PLAIN[0]); np.trace(x[0])
np.linalg.norm(x); np.linalg.norm(x, 1, -1, True); np.sort(x, 1); np.argsort(-x); np.median(x, 2); np.ptp(x)
np.average(x, 1, abs(PLAIN[0])); np.nansum(x); np.count_nonzero(x > 0, 1); np.select([x > 1, x < 0], [x, -x])
np.hstack([x, x]); np.append(x, 1); np.array_split(x, 3, -1)[0]; np.diag(x[0, 0]); np.round(x, 1); x % 0.7
np.diff(x); np.exp(x, dtype=np.float64)
np.broadcast_arrays(x[0, 0], PLAIN.T)[0]; x.astype(np.result_type(x, np.float16))
"""


@pytest.mark.parametrize("code", re.split(r"; |\n", CODE.strip()))
def test_numpy_code_runs_unchanged(code):
    result, expected = (eval(code, globals(), {"x": x}) for x in (bounded(X), X))
    assert isinstance(result, Bounded)
    assert (result.shape, result.dtype.kind) == (expected.shape, expected.dtype.kind)
    bound = result.bound("float32")
    assert bound.contains(expected).all()
    assert np.allclose([bound.low, bound.high, bound.expected], expected, 1e-3, 1e-4)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("np.sinc(x)", "no rule for sinc"),
        ("np.nextafter(x, 2)", "no rule for nextafter"),
        ("np.linalg.norm(x[0], 2)", "Frobenius norm"),
        ("np.subtract.reduce(x)", "no rule for subtract.reduce"),
        ("x.argpartition(1)", "no rule for argpartition"),
        ("x.tolist()", "no rule for tolist"),
        ("x.flat", "no rule for flat"),
        ("x.sum(where=True)", "no rule for sum with .* 'where'"),
        ("np.add(x, 1, dtype=np.float16)", "no rule for add with .* 'dtype'"),
        ("x.sum(dtype=np.float16)", "declare the accumulator"),
        ("x.astype(np.complex64)", "cast to complex64"),
        ("(x / 3 * 3 > x).astype(np.int32) & 15", "bitwise_and on booleans and exact integers only"),
        ("np.einsum(x, [0, 1, 2])", "einsum only"),
        ("np.pad(x, 1, 'mean')", "pad only"),
        ("x.ravel(order='K')", "ravel with out or order A or K"),
        ("x[x / 3 * 3 > x]", "index that rounding may change"),
        ("x.astype(np.int32) * 2**40 * 2**40", "integers beyond"),
        ("1 if x.sum() > 0 else 0", "control flow"),
        ("np.add(x, 1, out=X.copy())", "lose the bound"),
        ("np.asarray(x)", "lose the bound"),
        ("np.array([x, x])", "lose the bound"),
        ("X.copy().__setitem__(..., x)", "lose the bound"),
        ("math.exp(x.sum())", "lose the bound"),
        ("int(x.sum())", "lose the bound"),
        ("np.take(x, (x / 0).astype(np.int32))", "index that may have over"),
    ],
)
def test_what_has_no_rule_is_named(code, message):
    with pytest.raises(NoRule, match=message):
        eval(code, {**globals(), "math": math, "x": bounded(X)})


def test_bad_inputs_are_refused():
    with pytest.raises(Refused, match="not complex128"):
        bounded([1j])
    with pytest.raises(Refused, match=r"different precisions.*tf32"):
        bounded(X) + bounded(X, {"operands": "tf32"})


@pytest.mark.parametrize(
    "dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.int4, ml_dtypes.bfloat16, np.uint8, bool]
)
def test_narrow_inputs_are_exact(dtype):
    x = bounded(np.array([1, 0, 1]).astype(dtype))
    bound = (x.sum() * 3).bound("float32")
    assert bound.low == bound.high == 6


def test_a_cast_that_is_undefined_admits_any_code():
    bound = bounded(np.float32([-1.5, 200, np.nan])).astype(np.int8).bound("int8")
    assert (bound.low.tolist(), bound.high.tolist()) == ([-1, -128, -128], [-1, 127, 127])


def test_a_result_may_be_quantized_after_post_ops():
    bound = (bounded(np.float32([-3, 1.1, 500])) * 2).bound(Destination(DType.INT8, Quant(0.5, 1), (Relu(),)))
    assert bound.low.tolist() == bound.high.tolist() == bound.expected.tolist() == [1, 5, 127]


def test_a_precision_is_made_from_a_dict_and_prints_as_code():
    precision = Precision.of({"operands": "TF32", "accumulator": "13", "convolution": "transform"})
    assert repr(precision) == "Precision(operands='tf32', accumulator=13, convolution='transform')"
    assert eval(repr(precision)) == Precision.of(precision) == precision != Precision.of(None) == Precision()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"operands": "fp8"}, "operands is 'fp8'; use one of float32, tf32, bfloat16, float16"),
        *(
            ({"accumulator": bits}, "or 1 to 23 fraction bits")
            for bits in (0, 24, -1, 13.5, True, "tf32", None)
        ),
        ({"intermediates": "tf32"}, "intermediates is 'tf32'"),
        ({"functions": True}, "functions is True; use one of full, fast"),
        ({"convolution": "fft"}, "use one of direct, transform"),
        ({"operand": "tf32"}, "no field 'operand'; use operands, accumulator"),
        ("tf32", "a dict of its fields, not 'tf32'"),
    ],
)
def test_a_bad_precision_is_refused(value, message):
    with pytest.raises(Refused, match=message):
        Precision.of(value)
