"""The contenders of one row, which are timed in turns."""

import statistics
from collections.abc import Mapping
from dataclasses import replace

from clvet.validation.bench.kernels import Measured
from clvet.validation.bench.peers.base import Answer
from clvet.validation.bench.peers.worker import PeerFailed, Worker
from clvet.validation.bench.results import Timing


class Contest:
    """Starts from the first turn's results. Without `measured`, the row has no time and `timing` says why."""

    def __init__(
        self, timing: Timing, measured: Measured | None = None, answers: Mapping[Worker, Answer] | None = None
    ) -> None:
        self._timing, self._measured, self._answers = timing, measured, dict(answers or {})
        self._ours = [measured.clocks] if measured else []
        self._theirs = {worker: [answer.ms] for worker, answer in self._answers.items() if answer.ms}

    def take_turn(self) -> None:
        if self._measured:
            self._ours.append(self._measured.again())
        for worker in list(self._theirs):
            try:
                self._theirs[worker].append(worker.call("measure_again"))
            except PeerFailed as failure:
                del self._theirs[worker]
                self._answers[worker] = Answer(gap=str(failure))

    def result(self) -> Timing:
        if not self._measured:
            return self._timing
        clocks = {name: statistics.median(turn[name] for turn in self._ours) for name in self._ours[0]}
        return replace(
            self._timing,
            ms=min(clocks.values()),
            peers={worker.name: statistics.median(times) for worker, times in self._theirs.items()},
            stand_ins={w.name: answer.stand_in for w, answer in self._answers.items() if answer.stand_in},
            gaps={w.name: answer.gap for w, answer in self._answers.items() if not answer.ms},
            kernel=self._measured.kernel,
            bytes=self._measured.nbytes,
            buffer_sets=self._measured.sets,
            clocks=clocks,
        )
