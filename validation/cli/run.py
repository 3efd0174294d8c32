"""`clvet run`."""

import argparse
import hashlib
import signal
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os.path import relpath
from pathlib import Path

from clvet.compute.runtime import disk_cache
from clvet.fixtures.targets.isolation import DEFAULT_TIMEOUT, Sandbox
from clvet.validation.cli import options
from clvet.validation.cli.guard import handling_signals, interrupt_once
from clvet.validation.option_types import count, merged, seconds
from clvet.validation.plugin.command import run_session
from clvet.validation.plugin.ledger import Ledger
from clvet.validation.plugin.plan import Plan
from clvet.validation.reports.grouping import group_failures
from clvet.validation.reports.progress import Progress
from clvet.validation.reports.report import Report
from clvet.validation.reports.terminal import console, print_report
from clvet.validation.reports.text import plural
from clvet.validation.running import KnownFailures, Settings
from clvet.validation.selection import Entry, Selection
from clvet.validation.selection.sample import Sample, sample_of
from clvet.validation.selection.select import digest, programs_of
from clvet.validation.selection.shards import weight
from clvet.validation.selection.sources import python_files
from clvet.validation.threads import cores
from clvet.validation.verdict import BAD, Outcome, Verdict

MAX_WORKERS = 1024

# So many small cases take about as long as building a program, and as starting a worker.
_CASES_FOR_A_BUILD, _CASES_FOR_A_WORKER = 100, 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_files(parser)
    options.add_filters(parser)
    options.add_target(parser, many_devices=True)
    add = parser.add_argument
    add(
        "-n",
        type=_worker_count,
        metavar="N",
        help="local workers; 0 runs without (default: one for each core, or fewer for a small run)",
    )
    add("--tx", action="append", default=[], metavar="SPEC", help="a remote worker, as for pytest-xdist")
    add("-x", dest="exit_first", action="store_true", help="stop at the first failure")
    add("--lf", action="store_true", help="only the cases that failed when last run from this folder")
    add(
        "--timeout",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        metavar="S",
        help="for a case (default: %(default)g)",
    )
    add("--repeat", type=count, default=1, metavar="N", help="run each case N times; the bits must agree")
    add("--known-failures", type=Path, metavar="FILE", help="a TOML file of failures to report as known")
    add("--no-isolation", action="store_true", help="run the target in the worker itself, for a debugger")
    add("--no-oclgrind", action="store_true", help="do not check a sample for races under Oclgrind")
    options.add_outputs(parser)


def main(args: argparse.Namespace) -> int:
    start, out = time.monotonic(), console()
    outputs = options.outputs_of(args)
    outputs.check(filter(None, [*args.files, args.known_failures, args.target]))
    outputs.set_aside()
    with Progress(out, "choosing cases", quiet=args.no_isolation) as progress, Sandbox() as sandbox:
        settings, target = _settings(args), options.target_of(args)
        if settings.isolate and not args.n and args.keyword and not args.files:
            # A few cases will run without workers, and their sandbox can do its imports while they are found.
            sandbox.start()
        selection = options.selection_of(args, target)
        if args.known_failures:
            KnownFailures.parse(settings.known_text, settings.known_file)
        last_failed = _LastFailed(args)
        if args.lf:
            selection = last_failed.narrow(selection)
        sample = sample_of(selection.whole, target, settings.oclgrind)
        report = _run(args, settings, selection, sample, sandbox, progress)
        progress.phase = "making the report"
        # A second Ctrl-C must not cost the reports.
        with handling_signals(signal.SIG_IGN):
            if args.strict:
                report.be_strict()
            report.seconds = round(time.monotonic() - start, 3)
            outputs.write(report)
            last_failed.update(report)
        groups = group_failures(report.verdicts)
    print_report(report, out, groups)
    if report.exit_status == 2 and all(verdict.status is Outcome.SKIPPED for verdict in report.verdicts):
        print("clvet: no case ran: all were skipped", file=sys.stderr)
    return report.exit_status


def _run(
    args: argparse.Namespace,
    settings: Settings,
    selection: Selection,
    sample: Sample,
    sandbox: Sandbox,
    progress: Progress,
) -> Report:
    files, entries = python_files(args.files), selection.entries
    report = Report(settings.seed, args.mode, removed=dict(selection.removed), selection=selection.digest)
    report.notes = [*selection.notes, *sample.notes, *_unloaded(files)]
    report.shards = [str(args.shard)] if args.shard and args.shard.count > 1 else []
    if entries:
        workers = _workers(args, entries)
        size = f"{plural(len(entries), 'case')}, {plural(len(programs_of(entries)), 'program')}"
        progress.begin(f"{size}, {plural(len(workers) or 1, 'worker')}, seed {settings.seed}", len(entries))
        ledger = Ledger(report, ((entry.suite.name, entry.id) for entry in entries), progress.count)
        cases = Plan.cases_of(selection, len(workers), settings.isolate)
        settings = replace(settings, rerun=_selecting_words(args) if files else ())
        ordinary = None if args.case else args.keyword
        plan = Plan(settings, files, *cases, ordinary, args.exit_first, sorted(sample.ids))
        with handling_signals(interrupt_once()):
            run_session(plan, ledger, workers, sandbox)
        if args.keyword or args.case or args.lf or args.operator:
            report.call_none_stale()
        if ledger.ordinary:
            counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(ledger.ordinary.items()))
            report.notes.append(f"The files' ordinary tests: {counts}.")
    report.verdicts += (Verdict(e.id, Outcome.SKIPPED, e.skip, suite=e.suite.name) for e in selection.skipped)
    return report


def _unloaded(files: Iterable[str]) -> list[str]:
    """Notes of the conftest.py files that pytest would load for `files`."""
    folders = {folder for file in files for folder in Path(file).resolve().parents}
    near = folders - set(Path.cwd().resolve().parents)
    found = sorted(path for folder in near if (path := folder / "conftest.py").is_file())
    return [f"{relpath(path)} was not loaded; run the suites with pytest if they need it." for path in found]


def _settings(args: argparse.Namespace) -> Settings:
    known = args.known_failures
    return Settings(
        args.target,
        tuple(args.device or ()),
        args.seed,
        args.timeout,
        args.repeat,
        isolate=not args.no_isolation,
        known_file=str(known or ""),
        known_text=KnownFailures.read_text(known) if known else "",
        precision=tuple(merged(args.precision).items()),
        oclgrind=not args.no_oclgrind,
    )


def _selecting_words(args: argparse.Namespace) -> tuple[str, ...]:
    words = [f"./{file}" if file.startswith("-") else file for file in args.files]
    words += (word for pair in args.benchdnn for word in ("--benchdnn", *pair))
    words += [f"--batch-size={args.batch_size}"] if args.batch_size else []
    words += (f"--dim={name}={extent}" for name, extent in args.dim)
    return (*words, *([f"--mode={args.mode}"] if args.mode == "nightly" else []))


def _workers(args: argparse.Namespace, entries: Sequence[Entry]) -> list[str]:
    """xdist's specifications. One local worker would gain nothing over none, unless it was asked for."""
    devices = len(args.device or [None])
    local = args.n
    if local is None:
        work = sum(map(weight, entries)) + _CASES_FOR_A_BUILD * len(programs_of(entries))
        local = 0 if args.tx else max(min(cores(), len(entries), work // _CASES_FOR_A_WORKER), devices)
        local = 0 if local == 1 else local
    return [*["popen"] * local, *args.tx]


def _worker_count(text: str) -> int | None:
    if text == "auto":
        return None
    if not text.isdecimal() or int(text) > MAX_WORKERS:
        raise argparse.ArgumentTypeError(f"{text!r} is not auto or a whole number from 0 to {MAX_WORKERS}")
    return int(text)


class _LastFailed:
    """The ids that failed and have not passed since, for each folder and target. Kept in the cache."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.name = "failed-v1-" + hashlib.sha256(ascii((Path.cwd(), args.target)).encode()).hexdigest()[:16]
        self.ids = set((disk_cache.read(self.name) or b"").decode().split())

    def narrow(self, selection: Selection) -> Selection:
        """Like pytest, it keeps everything when nothing failed."""
        entries = [entry for entry in selection.entries if entry.id in self.ids]
        if not entries:
            return selection
        return replace(selection, entries=entries, skipped=[], digest=digest(entries), whole=entries)

    def update(self, report: Report) -> None:
        ids = self.ids - {verdict.id for verdict in report.verdicts}
        ids |= {verdict.id for verdict in report.verdicts if verdict.status in BAD}
        if ids != self.ids:
            disk_cache.write(self.name, "\n".join(sorted(ids)).encode())
