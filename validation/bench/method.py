"""The parts of the method that every contender shares."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle

from clvet.compute.integers import ceil_div, floor_power_of_two

LEAST_WORKING_SET = 2**28
"""Bytes. Drivers understate caches: NVIDIA's does not report the L2, which is 50 MB on an H100."""
MOST_SETS = 128
LEAST_SAMPLES, MOST_SAMPLES = 7, 1000
TRAIN_MS, LONGEST_TRAIN = 5.0, 512


@dataclass(frozen=True)
class Method:
    gpu: bool
    threads: int
    working_set: int
    """Bytes that pass through the cache before a buffer is used again."""
    seconds: float
    """For the samples of one median."""
    turns: int = 1
    """Medians of each contender, taken in turn, so that a machine whose speed drifts favours none."""

    @property
    def cube_side(self) -> int:
        """Of a square product that is large for the device: 4,096 on a GPU at the least working set."""
        side = floor_power_of_two(math.isqrt(min(self.working_set, LEAST_WORKING_SET) // 16))
        return side if self.gpu else max(side // 4, 1)

    def sets(self, nbytes: int) -> int:
        """How many sets of buffers to rotate, if one set has `nbytes`."""
        return min(MOST_SETS, ceil_div(self.working_set, nbytes))

    def median(self, sample: Callable[[], float]) -> float:
        """Warms up for a quarter of the time first."""
        _collect(sample, self.seconds / 4, 1)
        return statistics.median(_collect(sample, self.seconds, LEAST_SAMPLES))

    def host_ms(self, calls: Sequence[Callable[[], object]]) -> float:
        """The median wall time of blocking calls, taken in rotation once each has touched its memory."""
        for call in calls:
            call()
        turns = cycle(calls)
        return self.median(lambda: wall_ms(next(turns)))


def wall_ms(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


def train_length(ms: float, sets: int) -> int:
    """Launches of about `ms` each to run back to back, so that starting and ending cost next to nothing."""
    wanted = min(LONGEST_TRAIN, max(4, int(TRAIN_MS / max(ms, 1e-3))))
    return ceil_div(wanted, sets) * sets


def _collect(sample: Callable[[], float], seconds: float, least: int) -> list[float]:
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while len(samples) < least or (time.perf_counter() < end and len(samples) < MOST_SAMPLES):
        samples.append(sample())
    return samples
