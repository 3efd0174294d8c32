"""`clvet repro`: one case, shrunk and explained."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from clvet.fixtures import Case, Target
from clvet.fixtures.targets.isolation import DEFAULT_TIMEOUT, IsolatedTarget
from clvet.fixtures.targets.oclgrind import SIZE_RULE
from clvet.validation.cli.options import add_files, add_target, target_of
from clvet.validation.errors import UsageError
from clvet.validation.judge import validate
from clvet.validation.option_types import merged, seconds
from clvet.validation.reports.progress import Progress
from clvet.validation.reports.terminal import console
from clvet.validation.reports.text import printable
from clvet.validation.repro import reproduce
from clvet.validation.repro.archive import save
from clvet.validation.repro.display import failure_lines, verdict_lines
from clvet.validation.repro.regression import Origin, fingerprint, regression_test
from clvet.validation.repro.reproduction import DEFAULT_SECONDS
from clvet.validation.selection.entries import expand
from clvet.validation.selection.sources import Suite, load_suites
from clvet.validation.verdict import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a case, as a failure or `clvet list` names it")
    add_files(parser)
    add_target(parser)
    parser.add_argument(
        "--timeout",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        metavar="S",
        help="for a case (default: %(default)g)",
    )
    parser.add_argument(
        "--shrink-time",
        type=seconds,
        default=DEFAULT_SECONDS,
        metavar="S",
        help="to search for a smaller case (default: %(default)g)",
    )
    parser.add_argument(
        "--save", type=Path, metavar="FILE", help="for the arrays (default: repro-HASH.npz in this folder)"
    )


def main(args: argparse.Namespace) -> int:
    if args.save and (args.save.is_dir() or not args.save.parent.is_dir()):
        raise UsageError(f"--save {args.save}: name a file in a folder that exists")
    inner = target_of(args)
    dims = dict(args.dim)
    suites = load_suites(args.files, args.benchdnn, args.batch_size, dims=dims) if args.files else []
    case = inner.adapt(Case.parse(args.id))
    # A run's sample for Oclgrind may hold a larger case than its rule admits.
    if (refusal := inner.refusal(case)) and refusal.rule != SIZE_RULE:
        raise UsageError(f"{inner.name} does not take {case.id}: {refusal}")
    holding = _holding(case, suites, inner)
    beyond = [suite.name for suite in holding if suite.needs_pytest]
    # Each function of a user's judges in its own way, and the first that fails the case is followed.
    judges = [None if suite.is_plain or suite.needs_pytest else suite for suite in holding]
    target = IsolatedTarget(inner, args.timeout)
    with Progress(console(stderr=True), "running and shrinking the case"), target.sandbox:
        described = target.describe()
        _print(
            [f"{described.target} on {described.device}, kernel {inner.kernel_name(case)}, seed {args.seed}"]
        )
        for suite in dict.fromkeys(judges or [None]):
            found = reproduce(
                case, target, args.seed, suite.function if suite else validate, args.shrink_time
            )
            if found.original.symptom:
                break
    _print(verdict_lines(found.original))
    if beyond:
        _print([f"note: {', '.join(beyond)} needs pytest, so the derived bound judged in its place"])
    if not found.original.symptom:
        return 2 if beyond or found.original.verdict.status is Outcome.SKIPPED else 0
    _print(failure_lines(found))
    path = args.save or Path(f"repro-{fingerprint(found.smallest)}.npz")
    defining = dict.fromkeys(Path(s.file) for s in suites if s.file and _is_foreign(case, s))
    check = (Path(suite.file), suite.attribute) if suite else None
    origin = Origin(args.target, args.device, args.timeout, list(defining), check, merged(args.precision))
    _print(["", "Regression test:", "", regression_test(found.smallest, origin, path)])
    save(found.smallest, path)
    _print([f"# The arrays are saved in {str(path)!r}."])
    return 1


def _holding(case: Case, suites: Iterable[Suite], target: Target) -> list[Suite]:
    """The suites that hold `case`, if any has a function of a user's."""
    own = [suite for suite in suites if suite.operator.name == case.operator]
    if all(suite.is_plain for suite in own):
        return []
    return [suite for suite in own if any(entry.id == case.id for entry in expand(suite, target).entries)]


def _is_foreign(case: Case, suite: Suite) -> bool:
    """Whether the suite's file is what makes the case's operator known."""
    return suite.operator.name == case.operator and not type(case.fixture).__module__.startswith("clvet.")


def _print(lines: Iterable[str]) -> None:
    print(printable("\n".join(lines)), flush=True)
