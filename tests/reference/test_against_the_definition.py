"""The vectorised references against literal loops over fractions."""

import numpy as np
import pytest
import reference_draws as draws
import reference_oracle as oracle

from clvet.compute import Conventions, DType, PoolingInfo, Refused
from clvet.reference import info_for_planes, planes, pooling, resampling
from clvet.reference.bounds import Arithmetic

pytestmark = pytest.mark.filterwarnings("error")
OPERATORS = pytest.mark.parametrize("operator", [pooling, resampling], ids=["pool", "resample"])


@OPERATORS
def test_the_exact_result(operator):
    rng = np.random.default_rng(1)
    for _ in range(400):
        x, info, given = draws.case(rng, operator, draws.MODEST)
        got = operator.evaluate(x, info, **given, accumulator=np.float64)[-1, -1]
        bound = operator.bound(x, info, **given)
        for output, wanted in oracle.last_plane(x, info, **given).items():
            assert bound.low[-1, -1, *output] <= wanted <= bound.high[-1, -1, *output], info
            # Through post-ops float64 is not exact: a tie or a cancellation may come out otherwise.
            if not info.post_ops:
                assert float(got[output]) == wanted, info
        assert bound.contains(operator.evaluate(x, info, **given, accumulator=np.float64)).all()


def test_shapes_and_refusals():
    rng = np.random.default_rng(2)
    seen = set()
    for _ in range(1500):
        sizes = tuple(int(size) for size in rng.integers(1, 8, draws.pick(rng, (1, 1, 2))))
        info = PoolingInfo(**draws.pooling_options(rng, len(sizes)))
        shape, windows = oracle.windows(sizes, info)
        no_divisor = info.kind != "max" and any(divisor == 0 for _, divisor in windows.values())
        wanted = "empty-output" if not windows else "zero-divisor" if no_divisor else (1, 1, *shape)
        try:
            got = pooling.output_shape((1, 1, *sizes), DType.FLOAT32, info)
        except Refused as refusal:
            got = refusal.rule
            seen.add(got)
        assert got == wanted, (sizes, info)
    assert seen == {"empty-output", "zero-divisor"}


@pytest.mark.parametrize("dtype", [DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16])
def test_sums_run_in_window_order_in_the_source_type(dtype):
    rng = np.random.default_rng(3)
    for _ in range(60):
        x = draws.data(rng, (1, 1, 7, 9), dtype, "positive")
        kind = draws.pick(rng, ("avg", "l2"))
        options = {"kind": kind, "mixed_precision": False, "padding": ((0, 1), (0, 0)), "rounding": "floor"}
        info = PoolingInfo(**draws.pooling_options(rng, 2) | options | {"dilation": (1, 1), "stride": (2, 3)})
        shape, windows = oracle.windows((7, 9), info)
        wanted = np.zeros(shape, np.float32)
        for output, (taps, divisor) in windows.items():
            total = dtype.numpy.type(0)
            for at in taps:
                total = total + (x[0, 0][at] * x[0, 0][at] if kind == "l2" else x[0, 0][at])
            mean = np.float32(total) / np.float32(divisor)
            wanted[output] = np.sqrt(mean) if kind == "l2" else mean
        assert (pooling.evaluate(x, info)[0, 0] == wanted.astype(dtype.numpy)).all()


@pytest.mark.parametrize("nan", ["propagate", "ignore"])
def test_indices(nan):
    rng = np.random.default_rng(4)
    for _ in range(150):
        x = rng.choice([-np.inf, -1, 0, 1, np.nan], (1, 2, 9, 10)).astype(np.float32)
        options = draws.pooling_options(rng, 2) | {"kind": "max", "dilation": (1, 1)}
        if options["window"]:
            options["dilation"] = (2, 1)
        info = PoolingInfo(**options, return_indices=True, conventions=Conventions(nan=nan))
        _, indices = pooling.evaluate(x, info)
        for output, (taps, _) in oracle.windows((9, 10), info)[1].items():
            nans = [at for at in taps if np.isnan(x[0, 1][at])]
            numbers = [at for at in taps if at not in nans]
            candidates = nans[:1] if nans and (nan == "propagate" or not numbers) else numbers
            row, column = max(candidates, key=lambda at: x[0, 1][at], default=(0, -1))
            assert indices[0, 1, *output] == row * 10 + column
        assert pooling.indices_bound(x, info).contains(indices).all()


@OPERATORS
def test_parts_give_what_the_whole_does(operator, monkeypatch):
    rng = np.random.default_rng(5)
    for _ in range(60):
        x, info, given = draws.case(rng, operator)
        numerics = Arithmetic(flushes_subnormals=rng.random() < 0.3)
        result, whole = (
            operator.evaluate(x, info, **given),
            operator.bound(x, info, **given, numerics=numerics),
        )
        with monkeypatch.context() as patch:
            patch.setattr(planes, "PART_ELEMENTS", x[0, 0].size * draws.pick(rng, (1, 2, 3)))
            assert operator.evaluate(x, info, **given).tobytes() == result.tobytes()
            pieced = operator.bound(x, info, **given, numerics=numerics)
        np.testing.assert_array_equal([pieced.low, pieced.high], [whole.low, whole.high])
        for probe in np.nan, np.inf, -np.inf, 0:
            assert (pieced.contains(probe) == whole.contains(probe)).all()

        at = slice(1, 2), slice(1, 3)
        part = operator.evaluate(
            x[at], info_for_planes(info, result.shape, *at), given["src_quant"], given["old_dst"][at]
        )
        assert part.tobytes() == result[at].tobytes()
