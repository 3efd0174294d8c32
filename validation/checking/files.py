"""Checks solution files against problem files: one pair here, or many in child processes."""

import gc
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from clvet.fixtures import Crashed
from clvet.fixtures.checking.candidate import Candidate, SolutionFile
from clvet.fixtures.checking.problem import CheckedProblem
from clvet.fixtures.targets.isolation import Sandbox
from clvet.fixtures.targets.tensors import describe_device
from clvet.validation.checking.checker import Options, unjudged
from clvet.validation.checking.reporting import checked
from clvet.validation.reports.report import Report, Station
from clvet.validation.threads import thread_limits


@dataclass(frozen=True)
class Pair:
    name: str
    problem: Path
    solution: Path


@dataclass(frozen=True)
class FileChecks:
    options: Options
    settings: Mapping[str, Any]
    device: str | None
    """None: CUDA if there is such a device."""
    dtype: str | None
    timeout: float
    words: tuple[str, ...]
    """The options as the command line has them, to run a case again."""

    def one(self, pair: Pair, among_others: bool = False) -> Report:
        paths = (f"./{path}" if str(path)[0] == "-" else str(path) for path in (pair.problem, pair.solution))
        command = ("clvet", "check", *paths, *self.words)
        station = Station(str(pair.solution), command=command, option=pair.name * among_others)
        if not pair.solution.is_file():
            return Report(verdicts=[unjudged(pair.name, f"there is no {pair.solution}")])
        # The candidate's process imports PyTorch while this one does.
        with Candidate(SolutionFile(pair.solution), self.timeout) as candidate:
            describe_device(self.device or "cpu")
            return checked(pair.name, lambda: self._problem(pair), candidate, self.options, station)

    def among_others(self, pair: Pair) -> Report:
        """Gives the problem's memory back, since other workers share the device."""
        report = self.one(pair, among_others=True)
        gc.collect()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.ipc_collect()
            torch.cuda.empty_cache()
        return report

    def many(self, pairs: Sequence[Pair], workers: int) -> Iterator[tuple[Pair, Report]]:
        """As they end."""
        idle = SimpleQueue[Sandbox]()

        def check(pair: Pair) -> tuple[Pair, Report]:
            sandbox = idle.get()
            try:
                return pair, sandbox.call(self, "among_others", pair, timeout=math.inf)
            except Crashed as crash:
                return pair, Report(verdicts=[unjudged(pair.name, f"with the reference in it, {crash}")])
            finally:
                idle.put(sandbox)

        with ExitStack() as stack:
            threads = ThreadPoolExecutor(workers)
            for _ in range(workers):
                idle.put(stack.enter_context(Sandbox(thread_limits(workers), [__name__, "torch"])))
            stack.callback(threads.shutdown, wait=False, cancel_futures=True)
            yield from (
                done.result() for done in as_completed([threads.submit(check, pair) for pair in pairs])
            )

    def _problem(self, pair: Pair) -> CheckedProblem:
        import torch

        from clvet.fixtures.checking.problem_file import ProblemFile

        device = self.device or ("cuda" if torch.cuda.is_available() else "cpu")
        return ProblemFile(pair.problem, pair.name, self.settings, device, self.dtype, self.options.seed)
