"""A suite of your own. Run it with `clvet run my_suite.py` or `pytest my_suite.py`."""

from clvet.datasets import make, shapes
from clvet.fixtures import PoolingFixture, ResampleFixture
from clvet.validation import AbsoluteTolerance, Mode, data_test_case, validate

windows = make("kind", ["max", "avg"]) * make("window", [2, 3]) * make("padding", [0, 1])
half = make("dtype", ["float16"]) * make("layout", ["nchw", "nhwc"])


# Before a commit, every pair of values; at night, the whole product.
@data_test_case(PoolingFixture, Mode.PRECOMMIT, (shapes.small * windows * half).covering(2))
@data_test_case(PoolingFixture, Mode.NIGHTLY, shapes.small * windows * half)
def test_half(run):
    validate(run)


upsampling = make("shape", [(1, 3, 5, 7)]) * make("kind", ["linear"]) * make("size", [(10, 14), (8, 9)])


@data_test_case(ResampleFixture, Mode.PRECOMMIT, upsampling)
def test_upsampling_meets_our_requirement(run):
    validate(run, AbsoluteTolerance(0.01))
