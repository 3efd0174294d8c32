"""One benchmark run: the floor, then each row on OpenCL and on every peer in turn."""

import math
import platform
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version

import pyopencl as cl

from clvet.compute import Device, DeviceError, TooLarge
from clvet.fixtures import Case, OpenCLTarget, Skip
from clvet.validation.bench.checker import WrongResult
from clvet.validation.bench.contest import Contest
from clvet.validation.bench.floor import Ceilings
from clvet.validation.bench.kernels import KernelTimer
from clvet.validation.bench.method import Method
from clvet.validation.bench.networks import cube
from clvet.validation.bench.peers.base import Answer, Job
from clvet.validation.bench.peers.worker import PeerFailed, Worker, precompile, takes
from clvet.validation.bench.problems import Row, small_case
from clvet.validation.bench.results import Group, Results, Status, Timing


@dataclass(frozen=True)
class Plan:
    rows: Sequence[Row]
    target: OpenCLTarget
    device: Device
    method: Method
    peers: Sequence[str]
    seed: int
    build: str | None = None
    command: str = ""


def run(plan: Plan, progress: Callable[[str], None], save: Callable[[Results], None]) -> Results:
    """`save` gets the results after each row, so that a kernel that kills the process loses no others."""
    with ExitStack() as stack:
        info = plan.device.info
        peers = [name for name in plan.peers if any(takes(name, row.case) for row in plan.rows)]
        workers = [stack.enter_context(closing(Worker(name, plan.method, info.name))) for name in peers]
        return _Session(plan, progress).run(workers, save)


class _Session:
    def __init__(self, plan: Plan, progress: Callable[[str], None]) -> None:
        self._plan, self._progress = plan, progress
        self._timer = KernelTimer(plan.target, plan.device, plan.method, plan.seed, plan.build)
        self._shipped = KernelTimer(OpenCLTarget(), plan.device, plan.method, plan.seed, None)
        self._ceilings = Ceilings(plan.device, plan.method)
        self._versions = {name: version(name) for name in ("clvet", "pyopencl", "numpy")}
        self._versions["python"] = platform.python_version()
        self._absent: dict[str, str] = {}
        self._rates: dict[str, float] = {}
        self._compute_rates: dict[str, float] = {}
        self._empty: dict[str, float] = {}
        self._enqueue: dict[str, float] = {}

    def run(self, workers: Sequence[Worker], save: Callable[[Results], None]) -> Results:
        rows = self._plan.rows
        for worker in workers:
            self._start(worker)
        self._progress("measuring the copy rate")
        self._measure_floor()
        timings: list[Timing] = []
        with suppress(KeyboardInterrupt):
            for family in _families(rows):
                self._progress(f"[{len(timings) + 1}/{len(rows)}] {family[0].label}")
                timings += self._time(family, workers)
                self._measure_compute_rate(family[0], timings[-len(family)], workers)
                timings.sort(key=lambda timing: timing.group is Group.GENERALITY)
                save(self._results(timings))
            # The rows may have warmed the device, or a neighbour may have left.
            with suppress(cl.Error, DeviceError):
                self._measure_floor()
                self._enqueue = self._timer.enqueue_us(small_case())
        return self._results(timings)

    def _results(self, timings: Sequence[Timing]) -> Results:
        plan, info = self._plan, self._plan.device.info
        return Results(
            device=info.name,
            driver=f"{info.platform} {info.driver}",
            kind=info.kind,
            target=plan.target.name,
            command=plan.command,
            seed=plan.seed,
            threads=plan.method.threads,
            copy_rates=self._rates,
            versions=self._versions,
            enqueue_us=self._enqueue,
            empty_kernel_us=self._empty,
            rows=[replace(row, floor_ms=self._floor_ms(row)) if row.ms else row for row in timings],
            complete=len(timings) == len(plan.rows),
            compute_rates=self._compute_rates,
        )

    def _floor_ms(self, row: Timing) -> float:
        rate = self._compute_rates.get(Case.parse(row.id).src.dtype, math.inf) if row.operations else math.inf
        return max(row.bytes / max(self._rates.values()), row.operations / rate) / 1e6

    def _start(self, worker: Worker) -> None:
        self._progress(f"starting {worker.name}")
        try:
            self._versions |= worker.call("versions")
        except PeerFailed as failure:
            self._absent[worker.name] = str(failure)
            return
        with suppress(PeerFailed):
            rates, empty = worker.call("calibrate")
            self._rates |= rates
            self._empty |= empty
        if worker.name == "torch.compile":
            cases = [row.case for row in self._plan.rows if row.group is not Group.GENERALITY]
            self._progress(f"compiling {len(cases)} rows for {worker.name}")
            precompile(worker.name, self._plan.method, self._plan.device.info.name, cases)

    def _measure_floor(self) -> None:
        for name, rate in self._ceilings.copy_rates().items():
            self._rates[name] = max(rate, self._rates.get(name, 0.0))
        if self._plan.method.gpu:
            self._empty |= self._ceilings.empty_kernel_us()

    def _measure_compute_rate(self, row: Row, timing: Timing, workers: Sequence[Worker]) -> None:
        """The best that any contender does in the row's type: on a large square product, or on a row."""
        if not (timing.ms and timing.operations):
            return
        dtype, rates, known = row.case.src.dtype, self._compute_rates, [timing]
        if dtype not in rates:
            rates[dtype] = self._ceilings.multiply_add_rate()
            probe = Row("", cube(self._plan.method.cube_side, dtype))
            if probe.case != row.case:
                known.append(self._first_turn(probe, workers, self._shipped).result())
        for one in known:
            times = [one.ms, *(ms for name, ms in one.peers.items() if name not in one.stand_ins)]
            rates[dtype] = max(rates[dtype], *(one.operations / ms / 1e6 if ms else 0 for ms in times))

    def _time(self, family: Sequence[Row], workers: Sequence[Worker]) -> list[Timing]:
        """Rows that are held against each other, and their peers, in turns."""
        contests = [self._first_turn(row, workers, self._timer) for row in family]
        for _ in range(self._plan.method.turns - 1):
            for contest in contests:
                contest.take_turn()
        return [contest.result() for contest in contests]

    def _first_turn(self, row: Row, workers: Sequence[Worker], timer: KernelTimer) -> Contest:
        timing = Timing(row.label, row.case.id, row.group, Status.TIMED, nearest=row.nearest)
        try:
            measured = timer.measure(row.case)
        except (Skip, TooLarge) as reason:
            return Contest(replace(timing, status=Status.SKIPPED, reason=str(reason)))
        except (WrongResult, DeviceError, cl.Error) as reason:
            return Contest(replace(timing, status=Status.FAILED, reason=str(reason)))
        asked = [w for w in workers if row.group is not Group.GENERALITY and takes(w.name, row.case)]
        answers = {worker: self._ask(worker, measured.job) for worker in asked}
        return Contest(replace(timing, operations=row.case.fixture.operations(row.case)), measured, answers)

    def _ask(self, worker: Worker, job: Job) -> Answer:
        if worker.name in self._absent:
            return Answer(gap=self._absent[worker.name])
        try:
            answer: Answer = worker.call("measure", job)
        except PeerFailed as failure:
            return Answer(gap=str(failure))
        return answer


def _families(rows: Sequence[Row]) -> list[list[Row]]:
    """Each row that stands alone, with the generality rows that are held against it."""
    return [[row, *(r for r in rows if r.nearest == row.label)] for row in rows if not row.nearest]
