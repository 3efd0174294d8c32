"""A regression test must hold the very NaNs on which the kernel failed."""

import pytest

from clvet.fixtures import PoolingFixture
from clvet.validation.repro import archive
from clvet.validation.repro.regression import Origin, regression_test
from clvet.validation.repro.trial import Trial
from clvet.validation.verdict import Outcome, Verdict


@pytest.mark.parametrize("width", [40, 400], ids=["written", "saved"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_the_inputs_keep_their_bits(dtype, width, tmp_path):
    case = PoolingFixture.case({"kind": "max", "shape": (1, 4, width), "dtype": dtype, "fill": "payloads"})
    inputs, saved = PoolingFixture.inputs(case, 0), tmp_path / "saved.npz"
    trial = Trial(case=case, inputs=inputs, verdict=Verdict(case.id, Outcome.FAILED), run=None)
    archive.save(trial, saved)
    module, given = {}, {}
    exec(regression_test(trial, Origin(), saved), module)
    module.update(run_case=lambda case, target, inputs: given.update(inputs), validate=lambda run: None)
    next(function for name, function in module.items() if name.startswith("test_"))()
    assert given["src"].dtype == inputs["src"].dtype
    assert given["src"].tobytes() == inputs["src"].tobytes()
