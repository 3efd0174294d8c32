from clvet.datasets import make
from clvet.fixtures import PoolingFixture
from clvet.validation import AbsoluteTolerance, Mode, data_test_case, validate

cases = (
    make("kind", ["max", "avg"])
    * make("shape", [(1, 2, 45)])
    * make("window", [30])
    * make("stride", [2])
    * make("fill", ["random", "negative"])
)


@data_test_case(PoolingFixture, Mode.PRECOMMIT, cases)
def test_strict(run):
    validate(run)


@data_test_case(PoolingFixture, Mode.PRECOMMIT, cases)
def test_lax(run):
    validate(run, AbsoluteTolerance(100))
