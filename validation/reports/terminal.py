"""What a run prints when it ends."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from textwrap import indent

from rich.console import Console

from clvet.fixtures.targets.oclgrind import SIZE_RULE
from clvet.validation.reports.grouping import Group
from clvet.validation.reports.report import Report
from clvet.validation.reports.text import plural, printable
from clvet.validation.verdict import SIMULATED, TARGET_MISTAKE, UNJUDGED, Outcome, Verdict

_GROUPS_SHOWN = 12
_IDS_SHOWN = 4
_LINES_SHOWN = 8


def console(stderr: bool = False) -> Console:
    """Leaves users' text alone, and long lines whole, so that commands can be copied."""
    return Console(
        markup=False, emoji=False, highlight=False, soft_wrap=True, file=sys.stderr if stderr else sys.stdout
    )


def failure_text(report: Report, verdict: Verdict) -> str:
    """Why a case failed, where it ran, and how to run it again."""
    station = report.station_of(verdict)
    # `clvet check` shrinks a failure itself, and an assertion has no command.
    is_run = station.command[1:2] == ("run",)
    lines = [
        verdict.reason,
        *(f"  {element}" for element in verdict.worst),
        *(f"diagnosis: {line}" for line in verdict.diagnosis),
        *([f"kernel: {verdict.kernel or 'unknown'}"] if is_run else []),
        f"device: {station}",
        *([f"suite:  {verdict.suite}"] if verdict.suite and is_run else []),
        *([f"rerun:  {report.rerun(verdict)}"] if station.command else []),
        *([f"shrink: {report.repro(verdict)}"] if is_run else []),
    ]
    return printable("\n".join(lines))


def summary_line(report: Report) -> str:
    counts = {**report.summary, "not run": len(report.unrun)}
    return ", ".join(f"{n} {name}" for name, n in counts.items() if n or name == Outcome.PASSED)


def print_report(report: Report, out: Console, groups: Sequence[Group]) -> None:
    for number, group in enumerate(groups[:_GROUPS_SHOWN], 1):
        _print_group(report, group, f"Cause {number} of {len(groups)}", out)
    if hidden := groups[_GROUPS_SHOWN:]:
        cases = plural(sum(len(group.verdicts) for group in hidden), "case")
        out.print(f"\n{plural(len(hidden), 'more cause')} with {cases}; --html and --json hold them all")
    if groups:
        out.print()
    for station in report.stations:
        out.print(printable(f"target: {station}"))
    for line in unjudged_lines(report):
        out.print(printable(line), style="bold yellow")
    skipped = (v.reason for v in report.verdicts if v.status is Outcome.SKIPPED)
    # A mistake is among the problems.
    skips = Counter(reason for reason in skipped if not reason.startswith((UNJUDGED, TARGET_MISTAKE)))
    _print_some([f"skipped {n}: {reason}" for reason, n in skips.most_common()], "yellow", out)
    for line in excused_lines(report):
        out.print(printable(line), style="yellow")
    for note in notes_of(report):
        out.print(printable(f"note: {note}"))
    _print_some([f"problem: {problem}" for problem in report.all_problems], "red", out)
    style = "bold green" if report.exit_status == 0 else "bold red"
    out.print(f"{summary_line(report)} in {report.seconds:.1f} s", style=style)


def unjudged_lines(report: Report) -> list[str]:
    suites: defaultdict[str, list[str]] = defaultdict(list)
    for verdict in filter(attrgetter("is_unjudged"), report.verdicts):
        suites[verdict.reason].append(verdict.suite)
    return [
        f"{names[0] if len(names) == 1 else plural(len(names), 'case')}: {reason}"
        for reason, names in suites.items()
    ]


def excused_lines(report: Report) -> list[str]:
    """A crash is shown even if a known failure or a mark excuses it."""
    crashes: defaultdict[str, list[str]] = defaultdict(list)
    for verdict in report.verdicts:
        if verdict.crashed:
            crashes[verdict.reason.partition("\n")[0]].append(verdict.id)
    return [
        f"known, but crashed: {plural(len(ids), 'case')}, such as {ids[0]}: {why}"
        for why, ids in crashes.items()
    ]


def notes_of(report: Report) -> list[str]:
    notes = [*(note for s in report.stations for note in s.notes), *report.notes, *_simulation_notes(report)]
    if too_large := report.removed.get(SIZE_RULE):
        notes.append(f"Left out as too large for Oclgrind: {plural(too_large, 'row')}.")
    if not report.shards and not report.unrun:
        notes += (f"Warning: {label} matches no case of this run." for label in report.unmatched)
        ran = {
            name for v in report.verdicts if v.status is not Outcome.SKIPPED for name in v.kernel.split("+")
        }
        idle = (name for station in report.stations for name in station.kernels if name not in ran)
        notes += (f"Warning: no case of this run reached the kernel {name}." for name in idle)
    return list(dict.fromkeys(notes))


def _simulation_notes(report: Report) -> Iterator[str]:
    counts = Counter((v.kernel, v.simulation) for v in report.verdicts if v.simulation)
    for (kernel, outcome), count in sorted(counts.items()):
        cases = f"{plural(count, 'sampled case')} of {kernel}"
        if outcome == SIMULATED:
            yield f"Oclgrind checked {cases} for races and stray accesses."
        else:
            yield f"Races went unchecked in {cases}: {outcome}."


def _print_group(report: Report, group: Group, name: str, out: Console) -> None:
    example, *others = group.verdicts
    passing = f"; {plural(group.passing, 'such case')} passed" if group.shared and group.passing else ""
    out.print(
        printable(f"\n{name}, {plural(len(group.verdicts), 'case')}: {group.title}{passing}"),
        style="bold red",
    )
    out.print(printable(f"  {example.status.upper()} {example.id}"), style="bold")
    out.print(indent(failure_text(report, example), "    "))
    for verdict in others[:_IDS_SHOWN]:
        out.print(printable(f"  {verdict.status.upper()} {verdict.id}"))
    if len(others) > _IDS_SHOWN:
        out.print(f"  and {len(others) - _IDS_SHOWN:,} more")


def _print_some(lines: list[str], style: str, out: Console) -> None:
    for line in lines[:_LINES_SHOWN]:
        out.print(printable(line), style=style)
    if len(lines) > _LINES_SHOWN:
        out.print(f"and {len(lines) - _LINES_SHOWN:,} more of these; --json holds them all")
