"""`assert_correct`."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from clvet.compute.precision import Precision
from clvet.fixtures import DEFAULT_SEED
from clvet.fixtures.checking.calls import named
from clvet.fixtures.checking.candidate import Candidate
from clvet.fixtures.checking.examples import Examples
from clvet.fixtures.targets.isolation import DEFAULT_TIMEOUT
from clvet.validation.checking.checker import SIZES, Options
from clvet.validation.checking.reporting import WARNING, checked
from clvet.validation.reports.grouping import group_failures
from clvet.validation.reports.report import Report, Station
from clvet.validation.reports.terminal import failure_text
from clvet.validation.verdict import Outcome


def assert_correct(
    candidate: Callable[..., Any],
    reference: Callable[..., Any],
    *examples: Any,
    precision: Precision | Mapping[str, Any] | None = None,
    seed: int = DEFAULT_SEED,
    backward: bool = False,
    sizes: str = "both",
    strict: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    case: str | None = None,
) -> Report:
    """Raise `AssertionError` unless `candidate` computes what `reference` does, within a derived bound.

    Both are functions or modules, of PyTorch's tensors or NumPy's arrays. `examples` are their arguments, and
    give shapes, types and the device. `sizes` is "given", "varied" or "both". With `backward`, gradients are
    checked too, and with `strict`, non-finite and extreme data count. `timeout` is in seconds, for a case.
    `case` is an id from a failure, to run that case alone.

    A reference that allows no verdict raises it too, with a message that begins "could not judge".
    """
    __tracebackhide__ = True
    if sizes not in SIZES:
        raise ValueError(f"sizes is {sizes!r}; use one of {', '.join(SIZES)}")
    if not (callable(candidate) and callable(reference)):
        raise TypeError(
            "give the candidate and the reference as functions or modules, and then their arguments"
        )
    if not named("", examples):
        raise TypeError("give examples of the arguments, with at least one array or tensor among them")
    ids = () if case is None else (case,)
    options = Options(Precision.of(precision), seed, backward, sizes, strict, ids, is_assertion=True)
    station = Station(getattr(candidate, "__name__", type(candidate).__name__), command=())
    with Candidate(candidate, timeout) as running:
        report = checked("reference", lambda: Examples(reference, examples), running, options, station)
    if report.exit_status:
        raise AssertionError(_explanation(report))
    for note in (note for note in report.notes if note.startswith(WARNING)):
        warnings.warn(note.removeprefix(WARNING), stacklevel=2)
    return report


def _explanation(report: Report) -> str:
    groups = group_failures(report.verdicts)
    causes = [
        f"{group.title}\n{group.verdicts[0].id}\n{failure_text(report, group.verdicts[0])}"
        for group in groups
    ]
    skipped = sorted(
        (v for v in report.verdicts if v.status is Outcome.SKIPPED), key=lambda v: not v.is_unjudged
    )
    return "\n\n".join(causes or report.problems or [skipped[0].reason])
