"""Runs a case on given inputs, and says in what way it failed."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pytest

from clvet.compute.dtypes import Array
from clvet.compute.errors import TargetMistake
from clvet.fixtures import Case, Crashed, FindingKind, Run, Skip, Target, run_case
from clvet.fixtures.targets.isolation import TimedOut
from clvet.validation.judge import ValidationFailure, judge, validate
from clvet.validation.verdict import TARGET_MISTAKE, Outcome, Verdict

Inputs = Mapping[str, Array]
Check = Callable[[Run], object]

HANG, CRASH = "hang", "crash"
_READS = (FindingKind.READ_BEFORE, FindingKind.READ_AFTER)


@dataclass(frozen=True, eq=False)
class Trial:
    case: Case
    inputs: Inputs
    verdict: Verdict
    symptom: str = ""
    """Empty unless the case failed. A smaller case with another symptom may show another fault."""
    run: Run | None = None


def try_case(case: Case, inputs: Inputs, target: Target, check: Check = validate) -> Trial:
    def stopped(status: Outcome, reason: str, symptom: str = "", run: Run | None = None) -> Trial:
        return Trial(case, inputs, Verdict(case.id, status, reason, target.kernel_name(case)), symptom, run)

    run = None
    try:
        check(run := run_case(case, target, inputs=inputs))
    except ValidationFailure as failure:
        return Trial(case, inputs, failure.verdict, _symptom(failure.verdict), run)
    except (Skip, pytest.skip.Exception, pytest.xfail.Exception) as skip:
        return stopped(Outcome.SKIPPED, str(skip))
    except TargetMistake as error:
        return stopped(Outcome.SKIPPED, f"{TARGET_MISTAKE}{error}")
    except Crashed as crash:
        return stopped(Outcome.CRASHED, str(crash), HANG if isinstance(crash, TimedOut) else CRASH)
    except (Exception, pytest.fail.Exception) as error:
        reason = f"{type(error).__name__}: {error}"
        return stopped(Outcome.FAILED, reason, _without_numbers(reason), run)
    return Trial(case, inputs, run.verdicts[-1] if run.verdicts else judge(run), "", run)


def _symptom(verdict: Verdict) -> str:
    # A stray read shows only at some sizes, so any other symptom leads further.
    signs = [
        *(kind for kind in verdict.findings if kind not in _READS),
        *(f"wrong {element.output}" for element in verdict.worst),
        *verdict.findings,
    ]
    return signs[0] if signs else _without_numbers(verdict.reason)


def _without_numbers(reason: str) -> str:
    return re.sub(r"[^A-Za-z]+", " ", reason.partition("\n")[0])
