"""A target whose last case can be run again at a tenth of the cost."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clvet.compute import Device, Function
from clvet.compute.dtypes import Array
from clvet.compute.program import Program
from clvet.fixtures import Case, OpenCLTarget
from clvet.fixtures.targets.base import Execution
from clvet.fixtures.targets.device_memory import DeviceMemory
from clvet.fixtures.targets.kernel_calls import KernelCalls


class _Recording:
    """One run of a function object, with its buffers before and after, guard bands included."""

    def __init__(self, function: Function[Any], memories: Sequence[DeviceMemory], device: Device) -> None:
        self._run, self._memories, self._queue = function.run, memories, device.queue
        self._buffers = [memory.parent for memory in memories]
        self._before = [memory.image.bits.copy() for memory in memories]
        self._run()
        self._after = [content.tobytes() for content in self._read()]

    def repeats(self) -> bool:
        # pyopencl waits for a copy when its event is dropped, so the events are kept until all is queued.
        writes = [
            cl.enqueue_copy(self._queue, buffer, content, is_blocking=False)
            for buffer, content in zip(self._buffers, self._before, strict=True)
        ]
        self._run()
        contents = self._read()
        cl.wait_for_events(writes)
        strays = [finding for memory in self._memories for finding in memory.stray_accesses()]
        return not strays and [content.tobytes() for content in contents] == self._after

    def _read(self) -> list[Array]:
        contents = [np.empty(buffer.size, np.uint8) for buffer in self._buffers]
        pairs = zip(contents, self._buffers, strict=True)
        cl.wait_for_events([cl.enqueue_copy(self._queue, *pair, is_blocking=False) for pair in pairs])
        return contents


class RecordingTarget(OpenCLTarget):
    def __init__(self, target: OpenCLTarget) -> None:
        super().__init__(target.device, target.kernels, name=target.name, precision=target.precision)
        self._recordings: list[_Recording] | None = None

    def sources(self, case: Case) -> tuple[Program, ...]:
        """The programs that `case` builds on this target's device."""
        launches = self._launches(case, self._open().capabilities)
        return tuple({launch.program.key: launch.program for launch in launches}.values())

    def has_extensions(self, case: Case) -> bool:
        return not self._missing_extensions(case)

    def record(self, case: Case, inputs: Mapping[str, Array]) -> tuple[Execution, Callable[[], bool]]:
        """The execution, and a function that tells whether its kernels leave the same bytes again."""
        recordings = self._recordings = []
        try:
            return self.execute(case, inputs), lambda: all(recording.repeats() for recording in recordings)
        finally:
            self._recordings = None

    def _calls(self, case: Case) -> KernelCalls:
        if (recordings := self._recordings) is None:
            return super()._calls(case)
        return KernelCalls(
            self._open(),
            self._function(case.fixture),
            True,
            lambda *launch: recordings.append(_Recording(*launch)),
        )
