"""What a validation run costs, as ratios. docs/suites.md has the method and the figures."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clvet.fixtures import load_target, run_case
from clvet.fixtures.targets.isolation import IsolatedTarget
from clvet.validation.option_types import count
from clvet.validation.plugin.threads import cores
from clvet.validation.selection import select

EMPTY_TESTS = """
import pytest

@pytest.mark.parametrize("number", range({cases}))
def test_empty(number):
    pass
"""

BUSY_LOOP = """
import time
loops, end = 0, time.perf_counter() + 1
while time.perf_counter() < end:
    loops += sum(1 for _ in range(1000))
print(loops)
"""

# A sample of one product, so that every size has the same mix of cases and the same programs.
SAMPLED_SUITE = """
from clvet.datasets import make
from clvet.fixtures import PoolingFixture
from clvet.validation import Mode, data_test_case, validate

sides = range(3, 20)
rows = (
    make("shape", [(n, c, h, w) for n in (1, 2) for c in range(1, 9) for h in sides for w in sides])
    * make("kind", ["max", "avg"]) * make("window", [2, 3]) * make("stride", [1, 2]) * make("padding", [0, 1])
    * make("dtype", ["float32", "qasymm8"]) * make("layout", ["nchw", "nhwc"]) * make("kernel", ["plain"])
)

@data_test_case(PoolingFixture, Mode.PRECOMMIT, rows.sample({cases}, seed=0))
def test_sample(run):
    validate(run)
"""


@dataclass(frozen=True)
class Cost:
    wall: float
    processor: float
    """User and system seconds of the whole process tree."""
    megabytes: float
    """The peak of the largest process."""
    cases: int

    @classmethod
    def median(cls, costs: Sequence["Cost"]) -> "Cost":
        wall, processor, megabytes = (
            statistics.median(getattr(cost, name) for cost in costs)
            for name in ("wall", "processor", "megabytes")
        )
        return cls(wall, processor, megabytes, costs[0].cases)


class Meter:
    """Runs commands in a scratch folder, where no pytest.ini or conftest.py is about."""

    def __init__(self, folder: Path, device: str | None) -> None:
        self.folder, self.device = folder, device
        # As in an installed package, sources are compiled once.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    def clvet(self, label: str, workers: int, *words: str) -> Cost:
        device = [f"--device={self.device}"] if self.device else []
        used = self._run("clvet.validation.cli", "run", f"-n{workers}", *device, *words)
        cases = re.findall(r"^([\d,]+) cases?, ", (self.folder / "log").read_text(), re.MULTILINE)[0]
        return _shown(label, Cost(*used, int(cases.replace(",", ""))))

    def empty_tests(self, workers: int, cases: int) -> Cost:
        (self.folder / "test_empty.py").write_text(EMPTY_TESTS.format(cases=cases))
        # Whatever plugins are installed would slow the yardstick down.
        used = self._run("pytest", "-q", "--disable-plugin-autoload", "-pxdist.plugin", f"-n{workers}")
        return _shown("empty tests", Cost(*used, cases))

    def empty_the_caches(self) -> None:
        """clvet's and the drivers', for this process and all that it starts."""
        for variable in ("CLVET_CACHE_DIR", "CUDA_CACHE_PATH"):
            os.environ[variable] = tempfile.mkdtemp(dir=self.folder)
        # Without it, each isolated process gets a new folder.
        os.environ.pop("POCL_CACHE_DIR", None)

    def serial_build(self) -> float:
        """Over precommit's programs, what a first run of a case takes more than a second."""
        inner = load_target(None, self.device)
        cases = {entry.programs: entry.case for entry in select(target=inner).entries}
        self.empty_the_caches()
        target, total = IsolatedTarget(inner), 0.0
        with target.sandbox:
            target.describe()
            for case in cases.values():
                start = time.perf_counter()
                run_case(case, target)
                middle = time.perf_counter()
                run_case(case, target)
                total += (middle - start) - (time.perf_counter() - middle)
        print(f"  {'serial build':<16}{total:8.1f} s", flush=True)
        return total

    def _run(self, module: str, *words: str) -> tuple[float, float, float]:
        start, command = time.perf_counter(), [sys.executable, "-m", module, *words]
        with (self.folder / "log").open("w+") as log:
            process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
            _, status, used = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                log.seek(0)
                sys.exit(f"{' '.join(command)} failed:\n{log.read()[-2000:]}")
        unit = 1 if sys.platform == "darwin" else 1024
        return time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * unit / 1e6


def warm(meter: Meter, args: argparse.Namespace) -> None:
    """Precommit with full caches, over as many empty tests."""
    cases = meter.clvet("filling caches", args.n).cases
    rounds = [
        (meter.clvet("precommit", args.n), meter.empty_tests(args.n, cases)) for _ in range(args.rounds)
    ]
    ours, empty = (Cost.median(costs) for costs in zip(*rounds, strict=True))
    print(f"warm, -n {args.n}: {ours.wall / empty.wall:.2f}x the empty tests (at most 3)", end="")
    print(f"; {ours.processor / empty.processor:.2f}x in processor time")


def cold(meter: Meter, args: argparse.Namespace) -> None:
    """Precommit with empty caches, over 3x the empty tests plus 0.6x the serial build."""
    meter.empty_the_caches()
    ours = meter.clvet("precommit", args.n)
    empty = Cost.median([meter.empty_tests(args.n, ours.cases) for _ in range(args.rounds)])
    budget = 3 * empty.wall + 0.6 * meter.serial_build()
    print(f"cold, -n {args.n}: {ours.wall / budget:.2f}x the budget of {budget:.0f} s (at most 1)")


def scaling(meter: Meter, args: argparse.Namespace) -> None:
    """Nightly with full caches on one worker, over nightly on N; and the most that the cores allow."""
    meter.clvet("filling caches", args.n, "--mode=nightly")
    many = Cost.median(
        [meter.clvet(f"{args.n} workers", args.n, "--mode=nightly") for _ in range(args.rounds)]
    )
    one = meter.clvet("1 worker", 1, "--mode=nightly")
    print(f"nightly, -n {args.n}: {one.wall / many.wall:.2f}x as fast as -n 1 (8 workers: at least 5)")
    capacity, busy = _capacity(), one.processor / one.wall
    print(
        f"{cores()} busy cores do the work of {capacity:.1f} single ones, and one worker keeps {busy:.2f} "
        f"busy: no speed-up can exceed {capacity / busy:.2f}x"
    )


def _capacity() -> float:
    """Cores that are threads of one, or slow down together, do less than their number says."""

    def loops_a_second(processes: int) -> float:
        command = [sys.executable, "-c", BUSY_LOOP]
        started = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(processes)]
        return sum(float(process.communicate()[0]) for process in started)

    return statistics.median(loops_a_second(cores()) / loops_a_second(1) for _ in range(3))


def flat(meter: Meter, args: argparse.Namespace) -> None:
    """Time and memory per case at ten times the cases, over those at --cases."""

    def sample(label: str, cases: int) -> Cost:
        (meter.folder / "sample.py").write_text(SAMPLED_SUITE.format(cases=cases))
        return meter.clvet(label, args.n, "sample.py")

    sample("filling caches", 100)
    few, many = (sample("sample", cases) for cases in (args.cases, 10 * args.cases))
    growth, further = many.cases / few.cases, (many.cases - few.cases) / 1e3
    print(
        f"ten times the cases, -n {args.n}: per case, {many.wall / few.wall / growth:.2f}x the time and "
        f"{many.megabytes / few.megabytes / growth:.2f}x the memory (at most 1); a further case costs "
        f"{(many.wall - few.wall) / further:.2f} ms and {(many.megabytes - few.megabytes) / further:.1f} kB"
    )


def _shown(label: str, cost: Cost) -> Cost:
    times = f"{cost.wall:8.1f} s, {cost.processor:6.1f} s of processor"
    print(f"  {label:<16}{times}, {cost.megabytes:5.0f} MB, {cost.cases:,} cases", flush=True)
    return cost


def main() -> None:
    measures = {measure.__name__: measure for measure in (warm, cold, scaling, flat)}
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:<9}{measure.__doc__}" for name, measure in measures.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("measure", choices=measures)
    add("--device", metavar="D", help="as for clvet run")
    add("-n", type=int, default=2, help="workers (default: %(default)s)")
    add("--rounds", type=count, default=3, help="runs to take the median of (default: %(default)s)")
    add("--cases", type=count, default=5000, help="of the smaller run of flat (default: %(default)s)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="clvet-") as folder:
        measures[args.measure](Meter(Path(folder), args.device), args)


if __name__ == "__main__":
    main()
