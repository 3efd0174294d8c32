import os

import numpy as np

from clvet.fixtures.checking.calls import Call
from clvet.fixtures.checking.candidate import Candidate, Expected, Setup

X = np.arange(1, 13, dtype=np.float32).reshape(3, 4)


def run(function, x=X, expected=None):
    with Candidate(function) as candidate:
        candidate.prepare(Setup())
        outcome = candidate.run(Call({"x": x}), expected or Expected())
        assert candidate.notes == []
        return outcome


def found(outcome):
    return [(finding.kind, finding.operand) for finding in outcome.findings]


def test_a_right_function_runs_elsewhere_and_gives_one_result():
    outcome = run(lambda x: {"y": x * 2, "more": (os.getpid(), x.sum(), None)})
    (result,) = outcome.results
    assert list(result) == ["output['y']", "output['more'][0]", "output['more'][1]"]
    assert (result["output['y']"] == X * 2).all()
    assert result["output['more'][0]"] != os.getpid()
    assert (outcome.findings, outcome.hints) == ((), ())
