"""Real faults shrink to a few elements, and stay the same fault."""

import numpy as np
import pytest
from planted import AVG, EXPLAINED, PLACED, planted

from clvet.fixtures import Case, Execution, OpenCLTarget, Target, run_case
from clvet.fixtures.targets.isolation import IsolatedTarget, Sandbox
from clvet.validation.diagnosis import cause, diagnose, fits
from clvet.validation.judge import judge
from clvet.validation.repro import reproduce
from clvet.validation.repro.shrinker import Shrinker
from clvet.validation.repro.trial import try_case

# The fewest input elements with which each fault can show.
LEAST = {"LEFTOVER_CHANNELS": 5, "LATER_BATCHES": 2, "LAST_TILE": 9, "SKIPS_LAST_ROW": 1}


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox() as shared:
        yield shared


def shrunk(id, target):
    """In this process, which is several times faster."""
    case = Case.parse(id)
    first = try_case(case, case.fixture.inputs(case, 0), target)

    def attempt(case, inputs):
        trial = try_case(case, inputs, target)
        return trial if trial.symptom == first.symptom else None

    assert first.symptom
    shrinker = Shrinker(first, target, attempt, 0, 600)
    assert shrinker.run()
    return shrinker.steps[-1]


@pytest.mark.parametrize("fault", [*EXPLAINED, *PLACED])
def test_shrinks_to_a_few_elements_that_only_the_fault_fails(fault):
    case, inputs = shrunk((EXPLAINED | PLACED)[fault][0], planted(fault))
    assert case.size <= LEAST.get(fault, 4)
    assert judge(run_case(case, planted(fault), inputs=inputs)).status == "failed"
    assert judge(run_case(case, planted("NONE"), inputs=inputs)).status != "failed"


def test_options_and_values_that_do_not_matter_go():
    case, inputs = shrunk(f"{AVG}/dtype:float16/rounding:ceil", planted("LEFTOVER_CHANNELS"))
    assert case.id == "pool/kind:avg/window:1x1/shape:1x5x1x1"
    assert sorted(inputs["src"].ravel()) == [0, 0, 0, 0, 1]


class Flipped(Target):
    """The reference under the shipped kernels' names and rules, but with the last channel negated."""

    name = "flipped"
    shipped = OpenCLTarget()
    refusal, kernel_name = shipped.refusal, shipped.kernel_name

    def execute(self, case, inputs):
        outputs = {name: array.copy() for name, array in case.fixture.reference(case, inputs).items()}
        outputs["dst"][:, -1] *= -1
        return Execution(outputs)


@pytest.mark.parametrize(
    "id",
    [
        "pool/kind:max/window:2/shape:2x19x3x4x5/layout:nhwc/post_ops:mul_full+sum/view:both",
        "resample/kind:linear/size:9x4/shape:2x19x5x7/dtype:int8/layout:nhwc/post_ops:scale_channel_channel",
    ],
)
def test_stays_on_the_kernel_that_failed_while_rank_and_operands_go(id):
    case, inputs = shrunk(id, Flipped())
    assert Flipped().kernel_name(Case.parse(id)) == Flipped().kernel_name(case) == "channels"
    assert (case.src.shape, list(inputs)) == ((1, 4, 1), ["src"])


def isolated(fault, sandbox):
    return IsolatedTarget(planted(fault), sandbox=sandbox, retry=False)


def test_other_data_decide_the_diagnosis_and_the_smallest_case_keeps_it(sandbox):
    case = Case.parse("pool/kind:max/window:2x2/stride:2x2/padding:1x1/shape:2x3x2x2/fill:negative")
    found = reproduce(case, isolated("MAX_FROM_ZERO", sandbox))
    assert cause(found.diagnosis) == "a maximum that starts at zero"
    assert found.smallest.case.id == "pool/kind:max/window:1x1/shape:1x1x1x1"
    assert found.smallest.inputs["src"].item() == -1
    assert fits(found.smallest.run, [cause(found.diagnosis)])


def test_a_case_too_large_to_compare_is_diagnosed_once_shrunk(sandbox, monkeypatch):
    monkeypatch.setattr("clvet.validation.diagnosis.lines.MOST_ELEMENTS", 1000)
    found = reproduce(Case.parse(AVG), isolated("COUNTS_PADDING", sandbox))
    assert cause(diagnose(found.original.run)) is None
    assert cause(found.diagnosis) == "exclude_padding=False"


def test_a_stray_write_shrinks(sandbox):
    found = reproduce(Case.parse(AVG), isolated("WRITES_AFTER", sandbox))
    assert (found.smallest.verdict.findings, found.smallest.case.dst.shape) == (
        ("write-after",),
        (1, 1, 1, 3),
    )


def test_a_segfault_shrinks(sandbox):
    found = reproduce(Case.parse(AVG), isolated("SEGFAULTS", sandbox))
    assert "SIGSEGV" in found.smallest.verdict.reason
    assert (found.smallest.case.src.shape, found.steady) == ((1, 3, 1, 1), True)


def test_without_time_the_case_is_kept(sandbox):
    found = reproduce(Case.parse(AVG), isolated("LATER_BATCHES", sandbox), seconds=-1)
    assert (found.smallest, found.finished, found.attempts) == (found.original, False, 0)
    assert np.array_equal(
        found.smallest.inputs["src"], found.original.case.fixture.inputs(Case.parse(AVG), 0)["src"]
    )
