"""Checks and then times one case on OpenCL."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl

from clvet.compute import Device, Function, Tensor
from clvet.compute.dtypes import Array
from clvet.compute.tuning import Build
from clvet.fixtures import Case, Execution, OpenCLTarget, Skip
from clvet.reference.bounds import Arithmetic
from clvet.validation.bench import transfer
from clvet.validation.bench.clocks import Clock, Work, enqueue_cost
from clvet.validation.bench.method import Method
from clvet.validation.bench.sample import Checker, Sample

# NaN in every float type, and a uint8 code that the random fill leaves out.
_POISON = np.array([0xFF], np.uint8)


@dataclass(frozen=True, eq=False)
class Measured:
    kernel: str
    clocks: dict[str, float]
    nbytes: int
    sets: int
    sample: Sample
    expected: Array
    again: Callable[[], dict[str, float]]
    """Reads the clocks once more, on the same buffers."""


def why_untimed(case: Case) -> str:
    """Empty if bench can make the case's data and run it."""
    if not case.fixture.declared.has_one_image or case.fixture.function is None:
        return f"bench cannot time {case.operator}: it takes function objects of one (N, C, *spatial) source"
    if not case.size or any(case.values[axis] for axis in case.fixture.declared.storage_axis.values()):
        return "bench times no empty or strided tensors"
    return ""


class KernelTimer:
    def __init__(
        self, target: OpenCLTarget, device: Device, method: Method, seed: int, build: str | None
    ) -> None:
        self._target, self._device, self._method = target, device, method
        self._seed, self._build = seed, build
        self._clock = Clock(device, method)
        self._last: tuple[object, Sample, Checker] | None = None

    def measure(self, case: Case) -> Measured:
        """Raises `Skip`, `WrongResult` or `DeviceError`."""
        if refusal := why_untimed(case) or self._target.refusal(case):
            raise Skip(str(refusal))
        step, *more = self._target.steps(case)
        if more:
            raise Skip("a concatenation is two runs; time each as a view")
        if step.kernel.stored:
            raise Skip("bench times no kernel that states `stored`")
        if missing := set(step.kernel.extensions) - self._device.capabilities.extensions:
            raise Skip(f"{self._device.info.name} lacks {', '.join(sorted(missing))}")
        self._target.check_size(case)
        promise = step.kernel.numerics(step.problem)
        arithmetic = Arithmetic(
            promise.accumulator,
            promise.in_window_order,
            self._device.info.flushes_subnormals,
            promise.divides_last,
            promise.precision,
        )
        arithmetic = self._target.arithmetic(Execution({}, arithmetic=arithmetic))
        sample, checker = self._data(case, arithmetic)
        operands = {
            name: sample.whole(x) for name, x in sample.inputs.items() if name not in ("src", "old_dst")
        }
        info = case.fixture.bind(case, operands)

        src = Tensor.empty(step.problem.src, self._device)
        transfer.upload(src, sample, sample.inputs["src"])
        outputs = {name: Tensor.empty(wanted, self._device) for name, wanted in step.problem.outputs.items()}
        for tensor in outputs.values():
            cl.enqueue_fill_buffer(self._device.queue, tensor.buffer, _POISON, 0, tensor.info.nbytes)
        nbytes = sum(t.info.size * t.info.dtype.size for t in (src, *outputs.values()))
        nbytes += sum(x.nbytes for x in operands.values())
        if "old_dst" in sample.inputs:
            transfer.upload(outputs["dst"], sample, sample.inputs["old_dst"])
            nbytes += case.dst.size * case.dst.dtype.size
        functions = [self._configure(case, info, src, outputs)]
        functions[0].run().wait()
        for name, tensor in outputs.items():
            transfer.check(name, tensor, sample, checker)

        for _ in range(self._method.sets(nbytes) - 1):
            copies = {name: transfer.clone(tensor) for name, tensor in outputs.items()}
            functions.append(self._configure(case, info, transfer.clone(src), copies))
        clocks = partial(self._clock.times, [Work.of(function) for function in functions])
        return Measured(step.kernel.name, clocks(), nbytes, len(functions), sample, checker.expected, clocks)

    def enqueue_us(self, case: Case) -> dict[str, float]:
        """The host's cost of running `case`, which should be small. Empty if the target refuses it."""
        if self._target.refusal(case) or self._target.steps(case)[0].kernel.stored:
            return {}
        src = Tensor.empty(case.src, self._device)
        return enqueue_cost(self._configure(case, case.info, src, {}), self._device.queue)

    def _data(self, case: Case, arithmetic: Arithmetic) -> tuple[Sample, Checker]:
        # Neighbouring rows often differ in layout alone.
        key = case.data_id, arithmetic
        if self._last is None or self._last[0] != key:
            sample = Sample.of(case, self._seed)
            self._last = key, sample, Checker(sample, arithmetic)
        return self._last[1:]

    def _configure(self, case: Case, info: Any, src: Tensor, outputs: dict[str, Tensor]) -> Function[Any]:
        assert case.fixture.function is not None
        function = case.fixture.function()
        build = self._build or (Build.FIXED if case.values["build"] is Build.FIXED else None)
        kernel = self._target.steps(case)[0].kernel
        function.configure(src, info, kernel=kernel, build=build, tuning=case.values["tuning"], **outputs)
        return function
