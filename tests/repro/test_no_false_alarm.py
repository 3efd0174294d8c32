"""Correct code that sums in another order passes a sample of precommit."""

import numpy as np
import other_orders
import pytest

from clvet.fixtures import load_target, run_case
from clvet.validation.judge import judge
from clvet.validation.selection import select

SAMPLE = 200


@pytest.fixture(scope="module")
def sample():
    target = load_target(other_orders.__file__)
    sums = select(target=target, keyword="not kind:max and not kind:nearest").entries
    quick = [entry for entry in sums if entry.size <= 2**12]
    return target, [entry.case for entry in quick[:: len(quick) // SAMPLE]]


@pytest.mark.parametrize("order", ["reverse", "pairwise"])
def test_any_order_of_summation_passes(order, sample, monkeypatch):
    monkeypatch.setenv("SUM_ORDER", order)
    target, cases = sample
    runs = [run_case(case, target) for case in cases]
    assert [str(verdict.id) for verdict in map(judge, runs) if verdict.status == "failed"] == []
    # Or the bounds would not have been needed.
    assert (
        sum(not np.array_equal(run.outputs["dst"], run.expected["dst"], True) for run in runs) > SAMPLE / 10
    )
