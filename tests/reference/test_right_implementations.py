"""No right implementation may fall outside the bounds."""

import numpy as np
import pytest
import reference_draws as draws
from reference_variants import Variant

from clvet.reference import pooling, resampling
from clvet.reference.bounds import Arithmetic

pytestmark = pytest.mark.filterwarnings("error")
OPERATORS = pytest.mark.parametrize("operator", [pooling, resampling], ids=["pool", "resample"])


def assert_inside(bound, got, *context):
    wrong = ~bound.contains(got)
    assert not wrong.any(), (got[wrong][:3], bound.low[wrong][:3], bound.high[wrong][:3], *context)
    assert (bound.share(got) <= 1).all()


def is_exact_on_integers(variant):
    """The float32 variants are not right where the operator promises integer arithmetic."""
    info = variant.info
    same = variant.dtype is variant.dst_dtype and variant.src.scale == variant.dst.scale
    return same and not (variant.dtype.is_float or info.post_ops or info.kind == "linear")


@OPERATORS
@pytest.mark.parametrize("seed", range(4))
def test_every_free_choice_stays_inside(operator, seed):
    rng = np.random.default_rng(seed)
    for _ in range(200):
        x, info, given = draws.case(rng, operator)
        variant = Variant(rng, x, info, **given)
        if not is_exact_on_integers(variant):
            got = variant.pool() if operator is pooling else variant.resample()
            assert_inside(operator.bound(x, info, **given, numerics=variant.arithmetic), got, variant, info)


@OPERATORS
def test_the_references_stay_inside(operator):
    rng = np.random.default_rng(10)
    for _ in range(400):
        x, info, given = draws.case(rng, operator)
        any_order = operator.bound(x, info, **given)
        in_order = operator.bound(x, info, **given, numerics=Arithmetic(in_window_order=True))
        own = operator.evaluate(x, info, **given)
        assert_inside(any_order, operator.evaluate(x, info, **given, accumulator=np.float64), info)
        for bound in any_order, in_order:
            assert_inside(bound, own, info)
            assert_inside(bound, bound.expected, info)
            assert bound.low.shape == bound.high.shape == bound.nan_allowed.shape == own.shape
