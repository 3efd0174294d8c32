"""Times OpenCL work."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from typing import Any

import pyopencl as cl

from clvet.compute import Device, Function
from clvet.validation.bench.method import Method, train_length, wall_ms

_RESOLUTION_MS = 1e-6
_ENQUEUES, _ENQUEUE_ROUNDS = 50, 41


@dataclass(frozen=True)
class Work:
    """One run on one set of buffers."""

    run: Callable[[], cl.Event]
    """Enqueues it on the device's own queue."""
    launches: Sequence[Callable[[cl.CommandQueue], cl.Event]]
    """The same commands, for any queue."""

    @classmethod
    def of(cls, function: Function[Any]) -> "Work":
        return cls(function.run, [partial(_launch, *step) for step in function.command.steps])


class Clock:
    def __init__(self, device: Device, method: Method) -> None:
        self._queue = device.queue
        self._method = method
        self._profiled = cl.CommandQueue(
            device.context, device.queue.device, cl.command_queue_properties.PROFILING_ENABLE
        )

    def times(self, sets: Sequence[Work]) -> dict[str, float]:
        """The median ms of one run, by clock. Each can only overstate the time."""
        method = self._method
        if not method.gpu:
            return {"host": method.host_ms([partial(self._train, [work]) for work in sets])}
        self._train(sets)
        length = train_length(wall_ms(partial(self._train, sets)) / len(sets), len(sets))
        train = list(islice(cycle(sets), length))
        return {
            "events": method.median(partial(self._events, train)),
            "train": method.median(lambda: wall_ms(partial(self._train, train)) / length),
        }

    def _train(self, train: Sequence[Work]) -> None:
        for work in train:
            work.run()
        self._queue.finish()

    def _events(self, train: Sequence[Work]) -> float:
        runs = [[launch(self._profiled) for launch in work.launches] for work in train]
        self._profiled.finish()
        spans = [sum(event.profile.end - event.profile.start for event in run) for run in runs]
        return max(float(statistics.median(spans)) / 1e6, _RESOLUTION_MS)


def enqueue_cost(function: Function[Any], queue: cl.CommandQueue) -> dict[str, float]:
    """Host microseconds of `function.run()`, and of enqueueing its kernels with pyopencl alone."""
    steps = function.command.steps * _ENQUEUES

    def run() -> None:
        for _ in range(_ENQUEUES):
            function.run()

    def bare() -> None:
        for kernel, global_size, local_size in steps:
            cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size)

    samples: dict[str, list[float]] = {"run": [], "bare": []}
    for _ in range(_ENQUEUE_ROUNDS):
        for name, call in (("run", run), ("bare", bare)):
            samples[name].append(wall_ms(call) * 1e3 / _ENQUEUES)
            queue.finish()
    return {name: statistics.median(times) for name, times in samples.items()}


def _launch(kernel: cl.Kernel, global_size: Any, local_size: Any, queue: cl.CommandQueue) -> cl.Event:
    return cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size)
