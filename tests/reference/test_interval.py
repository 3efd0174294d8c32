"""The public pieces from which a new operator's bound is built."""

import itertools
import operator

import numpy as np
import pytest

from clvet.compute import DType, Relu
from clvet.reference.bounds import DIVIDE, Destination, Interval, any_order_sum, finish

pytestmark = pytest.mark.filterwarnings("error")
VALUES = np.float32([-np.inf, -3e38, -1.7, -1e-40, 0, 1e-30, 0.1, 3, 3e38, np.inf])


@pytest.mark.parametrize(
    ("on_intervals", "on_floats"),
    [
        (operator.add,) * 2,
        (operator.sub,) * 2,
        (operator.mul,) * 2,
        (Interval.minimum, np.minimum),
        (Interval.maximum, np.maximum),
    ],
)
def test_an_operation_holds_every_result_of_its_members(on_intervals, on_floats):
    low, member, high = np.array(list(itertools.combinations_with_replacement(VALUES, 3)), np.float64).T
    result = on_intervals(Interval(low[:, None], high[:, None]), Interval(low, high))
    for dtype in np.float32, np.float64:
        with np.errstate(all="ignore"):
            got = on_floats(member[:, None].astype(dtype), member.astype(dtype))
        inside = (result.low <= got) & (got <= result.high)
        assert np.where(np.isnan(got), result.nan | np.isnan(result.low), inside).all()


def test_exact_steps_add_nothing():
    result = (Interval.point([3.0]) * Interval.point(1.5) + Interval.point(0.5)).divided(2)
    assert result.low == result.high == 2.5


def test_a_bound_for_softmax():
    x = np.random.default_rng(0).uniform(-4, 4, (2, 3, 50)).astype(np.float32)
    terms = np.exp(x.astype(np.float64))

    def along_rows(combine, values, empty):
        return combine.reduce(values, axis=-1, keepdims=True, initial=empty)

    total, sums, _, _ = any_order_sum(terms, np.array(50), along_rows, DType.FLOAT32, rounds_terms=True)
    exp_error = 6
    real = Interval(terms / sums.high, terms / sums.low).widened(2 * exp_error + DIVIDE)
    dst = Destination(DType.FLOAT16, post_ops=(Relu(),))
    bound = finish(real, dst.finish(terms / total), dst)

    assert bound.contains((np.exp(x) / np.exp(x).sum(-1, keepdims=True)).astype(np.float16)).all()
    assert (
        bound.contains((np.exp(x) / np.exp(x)[..., 1:].sum(-1, keepdims=True)).astype(np.float16)).mean()
        < 0.5
    )
