"""`clvet bench`."""

import argparse
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from clvet.compute.tuning import Build
from clvet.fixtures import OpenCLTarget
from clvet.validation.bench import session, tables
from clvet.validation.bench.chart import chart
from clvet.validation.bench.kernels import why_untimed
from clvet.validation.bench.method import LEAST_WORKING_SET, Method
from clvet.validation.bench.peers.worker import CPU_PEERS, GPU_PEERS, PEERS
from clvet.validation.bench.problems import CPU_BATCH, GPU_BATCH, Row, narrowed, of_operators, stock_rows
from clvet.validation.bench.results import Results, Status
from clvet.validation.cli import options
from clvet.validation.errors import UsageError
from clvet.validation.option_types import count, seconds
from clvet.validation.reports.files import Outputs
from clvet.validation.reports.text import printable
from clvet.validation.threads import cores

MAX_ROWS = 1000
_GPU_SECONDS, _CPU_SECONDS = 0.05, 0.3
_CPU_TURNS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_files(parser)
    options.add_filters(parser)
    options.add_target(parser)
    add = parser.add_argument
    add("--peers", metavar="LIST", help=f"none, or some of {','.join(PEERS)}; no-NAME drops one")
    add("--build", choices=[str(build) for build in Build], help="default: fixed for all but small cases")
    add("--seconds", type=seconds, metavar="S", help="of samples for each median")
    add("--working-set", type=count, metavar="MIB", help="memory to rotate through, beyond any cache")
    add("--json", type=Path, metavar="FILE", help="write the results as JSON")
    add("--chart", type=Path, metavar="FILE", help="draw them as SVG")
    add("--markdown", action="store_true", help="print them as Markdown")
    add("--compare", type=Path, metavar="EARLIER", help="compare them with an earlier JSON file")
    add("--load", type=Path, metavar="FILE", help="show the results in a JSON file, and run nothing")
    parser.epilog = "Without files or --case it times the stock rows, whose N is --batch-size."


def main(args: argparse.Namespace) -> int:
    earlier = Results.read(args.compare) if args.compare else None
    Outputs(args.json, html=args.chart).check([*args.files, *filter(None, (args.compare, args.load))])
    if args.load and (args.files or args.benchdnn or args.case or args.keyword):
        raise UsageError("--load shows a saved run whole, so it takes no files, --case or -k")

    def save(results: Results) -> None:
        if args.json:
            args.json.write_text(results.to_json(), encoding="utf-8")

    def checkpoint(results: Results) -> None:
        # A pipe cannot be written over.
        if args.json and (args.json.is_file() or not args.json.exists()):
            save(results)

    results = Results.read(args.load) if args.load else session.run(_plan(args), _progress, checkpoint)
    save(results)
    if args.chart:
        args.chart.write_text(chart(results), encoding="utf-8")
    print((tables.markdown if args.markdown else tables.plain)(results, earlier), end="")
    statuses = {row.status for row in results.rows}
    if Status.FAILED in statuses or not results.complete:
        return 1
    if Status.TIMED not in statuses:
        raise UsageError("no row was timed")
    return 0


def _plan(args: argparse.Namespace) -> session.Plan:
    # PoCL's threads sleep between kernels, and often wake on one core. It pins thread i to core i.
    if cores() == os.cpu_count():
        os.environ.setdefault("POCL_AFFINITY", "1")
    target = options.target_of(args)
    if not isinstance(target, OpenCLTarget):
        raise UsageError(f"bench times OpenCL kernels, and the target {target.name} has none; see --peers")
    if type(target) is not OpenCLTarget or target._open().info.kind == "simulator":
        raise UsageError("times on a simulator mean nothing; choose a real --device")
    device = target._open()
    gpu = device.info.kind == "gpu"
    peers = _peers(args.peers, GPU_PEERS if gpu else CPU_PEERS, gpu)
    working_set = (args.working_set or 0) * 2**20 or max(LEAST_WORKING_SET, 2 * device.info.cache_size)
    duration = args.seconds or (_GPU_SECONDS if gpu else _CPU_SECONDS)
    turns = 1 if gpu else _CPU_TURNS
    method = Method(gpu, device.info.compute_units, working_set, duration / turns, turns)
    command = shlex.join(["clvet", *sys.argv[1:]])
    return session.Plan(
        _rows(args, target, gpu), target, device, method, peers, args.seed, args.build, command
    )


def _rows(args: argparse.Namespace, target: OpenCLTarget, gpu: bool) -> list[Row]:
    if not (args.files or args.benchdnn or args.case):
        if args.shard:
            raise UsageError("--shard splits files; narrow the stock rows with -k")
        stock = stock_rows(args.batch_size or (GPU_BATCH if gpu else CPU_BATCH))
        return narrowed(of_operators(stock, args.operator), args.keyword)
    selection = options.selection_of(args, target)
    for line in (*selection.notes, *(f"skipped {entry.id}: {entry.skip}" for entry in selection.skipped)):
        _progress(line)
    chosen = {entry.id for entry in selection.entries}
    if not 0 < len(chosen) <= MAX_ROWS:
        raise UsageError(f"{len(chosen):,} of the cases can run, and bench takes 1 to {MAX_ROWS:,}")
    in_order = {e.id: e for expansion in selection.expansions for e in expansion.entries if e.id in chosen}
    rows = [Row(id, entry.case) for id, entry in in_order.items()]
    if all(why_untimed(row.case) for row in rows):
        raise UsageError(why_untimed(rows[0].case))
    return rows


def _peers(text: str | None, default: Sequence[str], gpu: bool) -> list[str]:
    words = (text or "").lower().replace(",", " ").split()
    if words == ["none"]:
        return []
    known = GPU_PEERS if gpu else (*CPU_PEERS, "torch.compile")
    for word in words:
        if word.removeprefix("no-") not in (PEERS if word.startswith("no-") else known):
            raise UsageError(f"--peers cannot take {word!r} on this device; use none, or {', '.join(known)}")
    picked = [word for word in dict.fromkeys(words) if word in known] or default
    return [name for name in picked if f"no-{name}" not in words]


def _progress(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
