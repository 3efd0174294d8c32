"""`clvet check`."""

import argparse
import ast
import os
import signal
import time
from collections import Counter
from pathlib import Path
from typing import Any

from clvet.compute.precision import Precision
from clvet.fixtures.targets.isolation import DEFAULT_TIMEOUT
from clvet.fixtures.targets.tensors import torch_device
from clvet.validation.checking.checker import SIZES, Options
from clvet.validation.checking.files import FileChecks, Pair
from clvet.validation.cli import options
from clvet.validation.cli.guard import handling_signals
from clvet.validation.errors import UsageError
from clvet.validation.option_types import count, merged, seconds
from clvet.validation.reports.grouping import group_failures
from clvet.validation.reports.progress import Progress
from clvet.validation.reports.report import Report
from clvet.validation.reports.terminal import console, print_report
from clvet.validation.reports.text import printable
from clvet.validation.threads import cores

_VERDICTS = ("right", "wrong", "could not judge")
"""By exit status."""
_MOST_WORKERS = 4
"""By default. Each holds a problem's tensors, and they may share one GPU."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "problem",
        type=Path,
        help="a file with Model, get_inputs() and get_init_inputs(), or a folder of them",
    )
    add("solution", type=Path, help="a file with ModelNew, or a folder of them with the problems' names")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change a constant; repeatable",
    )
    add(
        "--sizes",
        choices=SIZES,
        default="both",
        help="the problem's own, others around tiles, or both (the default)",
    )
    add("--backward", action="store_true", help="check the gradients too")
    add("--dtype", choices=("float32", "float16", "bfloat16"), help="cast both modules and the float inputs")
    add("--device", help="cpu, cuda or cuda:INDEX (default: cuda if there is one)")
    options.add_precision_and_seed(parser)
    add("--case", action="append", default=[], metavar="ID", help="only the case with this id")
    add(
        "--timeout",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        metavar="S",
        help="for a case (default: %(default)g)",
    )
    add(
        "-n",
        type=count,
        metavar="N",
        help=f"problems at once (default: one for each core, up to {_MOST_WORKERS})",
    )
    options.add_outputs(
        parser, strict="non-finite and extreme data, and on sizes or parameters that could not be tried"
    )


def main(args: argparse.Namespace) -> int:
    start, out, outputs = time.monotonic(), console(), options.outputs_of(args)
    # The reference's process and the candidate's take turns, so the threads of neither may spin meanwhile.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    pairs, notes = _pairs(args.problem, args.solution)
    outputs.check(path for pair in pairs for path in (pair.problem, pair.solution))
    outputs.set_aside()
    checks, report, counts = _checks(args), Report(args.seed, notes=notes), Counter[str]()
    with Progress(out, "checking") as progress:
        if args.problem.is_dir():
            reports = checks.many(pairs, min(args.n or min(cores(), _MOST_WORKERS), len(pairs)))
        else:
            reports = iter([(pairs[0], checks.one(pairs[0]))])
        report.unrun = [f"check/problem:{pair.name}" for pair in pairs]
        try:
            for pair, own in reports:
                report.unrun.remove(f"check/problem:{pair.name}")
                for field in ("stations", "verdicts", "notes", "problems"):
                    getattr(report, field).extend(getattr(own, field))
                counts[_VERDICTS[own.exit_status]] += 1
                if args.problem.is_dir():
                    out.print(printable(f"{pair.name}: {_VERDICTS[own.exit_status]}"))
                    progress.at(counts.total(), len(pairs), "problems")
        except KeyboardInterrupt:
            report.problems.append("the run was interrupted")
        with handling_signals(signal.SIG_IGN):
            report.seconds = round(time.monotonic() - start, 3)
            outputs.write(report)
    print_report(report, out, group_failures(report.verdicts))
    totals = ", ".join(f"{counts[verdict]} {verdict}" for verdict in _VERDICTS if counts[verdict])
    out.print(totals if args.problem.is_dir() else f"verdict: {_VERDICTS[report.exit_status]}", style="bold")
    return report.exit_status


def _checks(args: argparse.Namespace) -> FileChecks:
    precision = merged(args.precision)
    words = [f"--set={name}={value!r}" for name, value in args.set]
    words += (f"--precision={field}={value}" for field, value in precision.items())
    words += (
        f"--{name}={getattr(args, name)}" for name in ("dtype", "device", "seed") if getattr(args, name)
    )
    words += (f"--{name}" for name in ("backward", "strict") if getattr(args, name))
    chosen = Options(
        Precision.of(precision), args.seed, args.backward, args.sizes, args.strict, tuple(args.case)
    )
    device = args.device and torch_device(args.device)
    return FileChecks(chosen, dict(args.set), device, args.dtype, args.timeout, tuple(words))


def _pairs(problem: Path, solution: Path) -> tuple[list[Pair], list[str]]:
    """And notes of the files that are left out."""
    for path in (problem, solution):
        if not path.exists():
            raise UsageError(f"{path} does not exist")
    if problem.is_dir() != solution.is_dir():
        raise UsageError(f"give two files or two folders, unlike {problem} and {solution}")
    if not problem.is_dir():
        return [Pair(problem.stem, problem, solution)], []
    problems, solutions = (
        {path.relative_to(folder) for path in folder.rglob("[!_.]*.py")} for folder in (problem, solution)
    )
    if not problems:
        raise UsageError(f"{problem} holds no Python file")
    pairs = [
        Pair(".".join(name.with_suffix("").parts), problem / name, solution / name)
        for name in sorted(problems)
    ]
    return pairs, [f"{solution / name} has no problem of its name." for name in sorted(solutions - problems)]


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        if name.strip().isidentifier():
            return name.strip(), ast.literal_eval(value.strip())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    raise argparse.ArgumentTypeError(f"{text!r:.80} is not NAME=VALUE with a Python literal, such as N=64")
