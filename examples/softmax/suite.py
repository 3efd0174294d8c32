"""Softmax's suite: clvet run examples/softmax/suite.py"""

from softmax_operator import SoftmaxFixture

from clvet.datasets import make, shapes
from clvet.fixtures import Run
from clvet.validation import Mode, data_test_case, validate

rows = shapes.small + shapes.small_1d + shapes.unit + shapes.width_edges + shapes.long_rows_1d
options = make("beta", [1, 0.25, 8]) * make("fill", list(SoftmaxFixture.fills))
everything = rows * options * make("dtype", ["float32", "float16"])


@data_test_case(SoftmaxFixture, Mode.PRECOMMIT, everything.covering(2))
@data_test_case(SoftmaxFixture, Mode.NIGHTLY, everything)
def test_softmax(run: Run) -> None:
    validate(run)
