"""A target whose programs can be swapped, and whose last case can be run again at a tenth of the cost."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clvet.compute import Device, Function, Tensor
from clvet.compute.dtypes import Array
from clvet.compute.errors import BuildError
from clvet.compute.launch import Program
from clvet.compute.runtime.programs import ProgramCache
from clvet.fixtures import Case, OpenCLTarget, Operator
from clvet.fixtures.targets.base import Execution


class SwappedPrograms(ProgramCache):
    """Gives the kernels of another program than the one asked for."""

    def __init__(self, device: Device) -> None:
        super().__init__(device.context, device.queue.device)
        self.swaps: Mapping[str, Program] = {}

    def lend(self, program: Program, entry: str, borrower: object) -> cl.Kernel:
        if program.key not in self.swaps:
            raise BuildError(f"the sources of {program.files[0].path.name} changed during the run")
        return super().lend(self.swaps[program.key], entry, borrower)

    def build(self, program: Program) -> None:
        self._get(program)


class _Recording:
    """One run of a function object, with its buffers before and after, guard bands included."""

    def __init__(self, run: Callable[[], cl.Event], tensors: Sequence[Tensor]) -> None:
        self._run = run
        self._queue = tensors[0].device.queue
        self._buffers: list[Any] = [
            tensor.buffer.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT) or tensor.buffer for tensor in tensors
        ]
        self._before = self._read()
        self.event = run()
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
        return [content.tobytes() for content in contents] == self._after

    def _read(self) -> list[Array]:
        contents = [np.empty(buffer.size, np.uint8) for buffer in self._buffers]
        pairs = zip(contents, self._buffers, strict=True)
        cl.wait_for_events([cl.enqueue_copy(self._queue, *pair, is_blocking=False) for pair in pairs])
        return contents


class RecordingTarget(OpenCLTarget):
    def __init__(self, target: OpenCLTarget) -> None:
        super().__init__(target.device, target.kernels, name=target.name)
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

    def _function_for(self, operator: Operator) -> type[Function[Any]]:
        base = super()._function_for(operator)

        def configure(function: Any, src: Tensor, *args: Any, **options: Any) -> Tensor:
            function.src = src
            return base.configure(function, src, *args, **options)

        def run(function: Any) -> cl.Event:
            if self._recordings is None:
                return base.run(function)
            self._recordings.append(
                _Recording(lambda: base.run(function), [function.src, *function.outputs.values()])
            )
            return self._recordings[-1].event

        return type(base.__name__, (base,), {"configure": configure, "run": run})
