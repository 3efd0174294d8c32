"""Checks solution files against problem files: one pair here, or many in child processes."""

import math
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
from clvet.validation.plugin.threads import thread_limits
from clvet.validation.reports.report import Report, Station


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
        command = (
            "clvet",
            "check",
            *(f"./{p}" if str(p)[0] == "-" else str(p) for p in (pair.problem, pair.solution)),
        )
        station = Station(
            str(pair.solution), command=(*command, *self.words), option=pair.name * among_others
        )
        if not pair.solution.is_file():
            return Report(verdicts=[unjudged(pair.name, f"there is no {pair.solution}")])
        # The candidate's process imports PyTorch while this one does.
        with Candidate(SolutionFile(pair.solution), self.timeout) as candidate:
            describe_device(self.device or "cpu")
            return checked(pair.name, lambda: self._problem(pair), candidate, self.options, station)

    def many(self, pairs: Sequence[Pair], workers: int) -> Iterator[tuple[Pair, Report]]:
        """As they end."""
        idle = SimpleQueue[Sandbox]()

        def check(pair: Pair) -> tuple[Pair, Report]:
            sandbox = idle.get()
            try:
                return pair, sandbox.call(self, "one", pair, True, timeout=math.inf)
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
