"""A checked problem's report: its verdicts, and notes on what they rest on."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from clvet.compute.precision import FULL_PRECISION
from clvet.fixtures.checking.candidate import Candidate
from clvet.fixtures.checking.cases import Cases
from clvet.fixtures.checking.problem import CheckedProblem
from clvet.fixtures.checking.reference import blamed_on_the_reference
from clvet.fixtures.targets.tensors import describe_device
from clvet.validation.checking.checker import EXTREME, Checker, Options, obstacle, unjudged
from clvet.validation.reports.report import Report, Station
from clvet.validation.reports.text import plural
from clvet.validation.verdict import PRECISION_NOTE, Outcome

WARNING = "Warning: "
"""Begins a note of something that a pass leaves open."""


def checked(
    name: str,
    problem: Callable[[], CheckedProblem],
    candidate: Candidate,
    options: Options,
    station: Station,
) -> Report:
    start, report = time.monotonic(), Report(options.seed)
    notes = [f"{PRECISION_NOTE}{options.precision!r}."] * (options.precision != FULL_PRECISION)
    try:
        with blamed_on_the_reference():
            loaded = problem()
        device, driver = describe_device(loaded.device) if loaded.uses_torch else ("CPU", "NumPy")
        station = replace(station, device=device, driver=driver)
        checker = Checker(Cases(loaded, options.seed, options.backward), candidate, options)
        report.verdicts = checker.verdicts()
        gaps = list(_gaps(checker, report))
        warnings = [*candidate.notes, *gaps, *_warnings(checker, report)]
        own = [*(WARNING + warning for warning in warnings), *_notes(checker, report)]
        report.notes = [f"{station.option}: {note}" if station.option else note for note in own]
        report.problems = [f"{name}: a strict check fails, since {gap}" for gap in gaps if options.strict]
    except Exception as error:
        report.verdicts.append(unjudged(name, obstacle(error)))
    report.stations = [station := replace(station, notes=tuple(notes))]
    report.verdicts = [replace(verdict, device=station.label) for verdict in report.verdicts]
    report.seconds = round(time.monotonic() - start, 3)
    return report


def _gaps(checker: Checker, report: Report) -> Iterator[str]:
    """What the candidate kept from being tried."""
    if refused := [v for v in report.verdicts if v.status is Outcome.SKIPPED and not v.is_unjudged]:
        yield refused[0].reason
    if checker.built_for:
        sizes = ", ".join(f"{name}={checker.cases.problem.sizes[name]}" for name in checker.built_for)
        yield f"the candidate is right neither at half nor at twice {sizes}, so that was not varied."
    if kept := sorted({name for attempt in checker.done for name in attempt.kept}):
        yield f"the candidate is right only for the initial {', '.join(kept[:8])}. It may have copied them."


def _warnings(checker: Checker, report: Report) -> Iterator[str]:
    yield from checker.cases.problem.warnings
    if extreme := [v for v in report.verdicts if v.status is Outcome.KNOWN]:
        fills = ", ".join(dict.fromkeys(verdict.id.rpartition(":")[2] for verdict in extreme))
        example = f"; {extreme[0].worst[0]}" if extreme[0].worst else ""
        yield f"wrong on {EXTREME} ({fills}){example}. That fails only a strict check."
    if checker.done and checker.cases.references.at(checker.done[-1].sizes).has_blank_constants:
        yield "the reference reads ones or zeros that are not filled; pass them, or give a module."


def _notes(checker: Checker, report: Report) -> Iterator[str]:
    done, cases = checker.done, checker.cases
    if updated := sorted(cases.references.at(done[-1].sizes).updated if done else ()):
        yield f"The buffers that the reference updates, such as {updated[-1]}, are not judged."
    if any(verdict.dst_dtype == "float64" for verdict in report.verdicts):
        yield "A float64 result is judged at float32's accuracy."
    if sampled := [attempt for attempt in done if attempt.judged.unsampled]:
        judged, others = min((attempt.verdict.total, attempt.judged.unsampled) for attempt in sampled)
        yield (
            f"Judged on samples of at least {judged:,} of {judged + others:,} outputs. "
            "Each holds the one that differs most from the reference's own result."
        )
    for attempt in [one for one in done if one.fill == "signed" and one.judged.sharpness and one.room][:1]:
        shapes = plural(len({tuple(one.sizes.values()) for one in done}), "shape")
        yield f"{shapes} tried. On signed data, a bound is about {attempt.room:.0e} of the output."
