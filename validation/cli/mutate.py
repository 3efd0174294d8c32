"""`clvet mutate`."""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from clvet.validation.cli import options
from clvet.validation.cli.guard import handling_signals, interrupt_once
from clvet.validation.errors import UsageError
from clvet.validation.mutation import (
    Campaign,
    Equivalents,
    Fate,
    Finding,
    Method,
    Mutant,
    Population,
    Report,
    sample,
)
from clvet.validation.mutation.campaign import Progress as Show
from clvet.validation.mutation.equivalents import SHIPPED
from clvet.validation.mutation.journal import Journal
from clvet.validation.mutation.population import on_cpu
from clvet.validation.mutation.simulation import Simulation, simulate
from clvet.validation.option_types import count
from clvet.validation.reports.files import Outputs
from clvet.validation.reports.progress import Progress
from clvet.validation.reports.terminal import console
from clvet.validation.reports.text import plural, printable
from clvet.validation.threads import cores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_files(parser)
    options.add_filters(parser)
    options.add_target(parser)
    add = parser.add_argument
    add("--kernel", action="append", default=[], metavar="NAME", help="only this kernel, such as pool/rows")
    add("--sample", type=count, metavar="N", help="only N mutants, drawn uniformly by --seed")
    add("--mutant", action="append", default=[], metavar="ID", help="only the mutant with this id")
    add("-n", type=_worker_count, default="auto", metavar="N", help="workers (default: one for each core)")
    add("--json", type=Path, metavar="FILE", help="write every mutant's fate as JSON")
    add(
        "--journal", type=Path, metavar="FILE", help="record results here as they come, and reuse those in it"
    )
    add("--equivalents", type=Path, metavar="FILE", help="the TOML file of mutants to set aside")
    add("--no-customary", action="store_true", help="do not measure the customary method beside the suite")
    add("--no-oclgrind", action="store_true", help="do not try survivors under Oclgrind, which sees races")
    add("--one-by-one", action="store_true", help="give each mutant builds of its own; many times slower")


def main(args: argparse.Namespace) -> int:
    if os.name != "posix":
        raise UsageError("mutate needs Linux or macOS")
    Outputs(args.json).check(filter(None, [*args.files, args.target, args.equivalents, args.journal]))
    out = console()
    with handling_signals(interrupt_once()), Progress(out, "finding the mutants") as progress:
        report = _campaign(args, progress)
    if args.json:
        args.json.write_text(json.dumps(report.to_json(), indent=1) + "\n", encoding="utf-8")
    out.print(printable("\n".join(["", *report.lines()])))
    if report.simulation.unclean:
        print("clvet: mend what `clvet run --device oclgrind` reports, or use --no-oclgrind", file=sys.stderr)
    elif report.exit_status == 2:
        print("clvet: no mutant could be counted; take a larger sample", file=sys.stderr)
    return report.exit_status


def _campaign(args: argparse.Namespace, progress: Progress) -> Report:
    def show(total: int, steps: str) -> Show:
        return lambda done, left: progress.at(
            done, total, f"{steps}, {plural(left, 'mutant')} not caught yet"
        )

    start = time.monotonic()
    target = on_cpu(options.target_of(args), args.device)
    path = args.equivalents or (SHIPPED if target.kernels is None else None)
    equivalents = Equivalents.read(path) if path else Equivalents()
    population = Population.of(target, options.selection_of(args, target).entries, args.kernel)
    stale = equivalents.stale(population.every)
    for key in stale:
        print(printable(f"note: {path} names no mutant with {key.file}: {key.becomes}"), file=sys.stderr)
    mutants = _chosen(population, args)
    methods = [Method.CLVET] if args.no_customary else list(Method)
    campaign = Campaign(
        population,
        mutants,
        methods,
        set_aside={mutant.id for mutant in mutants if equivalents.reason(mutant)},
        one_by_one=args.one_by_one,
        journal=_journal(args, population.device.identity),
    )
    cases = plural(sum(len(group.subjects) for group in population.groups), "case")
    size = f"{len(mutants):,} of {plural(len(population.compiled), 'mutant')}, {cases}"
    progress.begin(
        printable(f"{size}, {plural(args.n, 'worker')}, seed {args.seed}, on {population.device}"), 0
    )
    campaign.run(args.seed, args.n, show(len(population.groups), "programs"))
    simulation = Simulation(absence="--no-oclgrind turned Oclgrind off")
    if not args.no_oclgrind:
        survivors = [m for m in mutants if campaign.result(m, Method.CLVET).fate is Fate.SURVIVED]
        journal = _journal(args, "oclgrind")
        shown = show(len(survivors), "survivors under Oclgrind")
        simulation = simulate(population, campaign, survivors, args.seed, args.n, shown, journal)
    findings = []
    for mutant in mutants:
        results = {method: campaign.result(mutant, method) for method in methods}
        reason = equivalents.reason(mutant)
        reasons = ("", reason) if equivalents.is_speed_only(mutant) else (reason, "")
        findings.append(Finding(mutant, results, *reasons, simulation.results.get(mutant.id)))
    return Report(population, methods, findings, args.seed, time.monotonic() - start, simulation, stale)


def _journal(args: argparse.Namespace, device: str) -> Journal | None:
    return Journal(args.journal, f"{device}/{args.seed}") if args.journal else None


def _chosen(population: Population, args: argparse.Namespace) -> list[Mutant]:
    mutants = [mutant for mutant in population.compiled if not args.mutant or mutant.id in args.mutant]
    if missing := sorted(set(args.mutant) - {mutant.id for mutant in mutants}):
        raise UsageError(f"no mutant that these cases compile has the id {missing[0]!r}")
    if not mutants:
        raise UsageError("the code that these cases compile has no place for a fault")
    return sample(mutants, args.sample, args.seed) if args.sample else mutants


def _worker_count(text: str) -> int:
    # Mutants crash, so even -n 0 has a child.
    return cores() if text == "auto" else 1 if text == "0" else count(text)
