"""Checks and then times one case on OpenCL."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl

from clvet.compute import Device, Function, Tensor
from clvet.compute.problem import Problem
from clvet.compute.tensor_info import Storage
from clvet.compute.tuning import Build
from clvet.fixtures import Case, Execution, OpenCLTarget, Skip
from clvet.fixtures.targets.placement import function_of
from clvet.reference.bounds import Arithmetic
from clvet.validation.bench import transfer
from clvet.validation.bench.checker import Checker
from clvet.validation.bench.clocks import Clock, Work, enqueue_cost
from clvet.validation.bench.method import Method
from clvet.validation.bench.peers.base import Job
from clvet.validation.bench.sample import Sample

# NaN in every float type, and a uint8 code that the random fill leaves out.
_POISON = np.array([0xFF], np.uint8)


@dataclass(frozen=True, eq=False)
class Measured:
    kernel: str
    clocks: dict[str, float]
    nbytes: int
    sets: int
    job: Job
    """The same for a peer."""
    again: Callable[[], dict[str, float]]
    """Reads the clocks once more, on the same buffers."""


def why_untimed(case: Case) -> str:
    """Empty if bench can make the case's data and run it."""
    storage = (case.values[axis] for axis in case.fixture.declared.storage_axis.values())
    if not all(info.size for info in case.problem.tensors.values()) or any(
        s - {Storage.TRANSPOSED} for s in storage
    ):
        return "bench times no empty tensors, and no storage but dense and transposed"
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
        if step.kernel.stored or step.kernel.in_place:
            raise Skip("bench times no kernel that states `stored` or `in_place`")
        if missing := self._device.info.lacking(step.kernel.extensions):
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
        operands = {name: sample.whole(name) for name in sample.inputs.keys() - {*case.inputs, "old_dst"}}
        problem = replace(step.problem, info=case.fixture.bind(case, operands))

        tensors = {name: Tensor.empty(info, self._device) for name, info in problem.tensors.items()}
        for name in problem.inputs:
            transfer.upload(tensors[name], sample, name)
        for name, info in problem.outputs.items():
            cl.enqueue_fill_buffer(self._device.queue, tensors[name].buffer, _POISON, 0, info.nbytes)
        nbytes = case.fixture.bytes_moved(case) + sum(x.nbytes for x in operands.values())
        if "old_dst" in sample.inputs:
            transfer.upload(tensors[next(iter(problem.outputs))], sample, "old_dst")
            nbytes += case.dst.size * case.dst.dtype.size
        functions = [self._configure(case, problem, tensors)]
        functions[0].run().wait()
        for name in problem.outputs:
            transfer.check(name, tensors[name], sample, checker)

        for _ in range(self._method.sets(nbytes) - 1):
            copies = {name: transfer.clone(tensor) for name, tensor in tensors.items()}
            functions.append(self._configure(case, problem, copies))
        clocks = partial(self._clock.times, [Work.of(function) for function in functions])
        job = Job(case, sample, checker.expected, checker.places)
        return Measured(step.kernel.name, clocks(), nbytes, len(functions), job, clocks)

    def enqueue_us(self, case: Case) -> dict[str, float]:
        """The host's cost of running `case`, which should be small. Empty if the target refuses it."""
        if (
            self._target.refusal(case)
            or (kernel := self._target.steps(case)[0].kernel).stored
            or kernel.in_place
        ):
            return {}
        tensors = {"src": Tensor.empty(case.src, self._device)}
        return enqueue_cost(
            self._configure(case, self._target.steps(case)[0].problem, tensors), self._device.queue
        )

    def _data(self, case: Case, arithmetic: Arithmetic) -> tuple[Sample, Checker]:
        # Neighbouring rows often differ in layout alone.
        key = case.data_id, arithmetic
        if self._last is None or self._last[0] != key:
            sample = Sample.of(case, self._seed)
            self._last = key, sample, Checker(sample, arithmetic)
        return self._last[1:]

    def _configure(self, case: Case, problem: Problem, tensors: Mapping[str, Tensor]) -> Function[Any]:
        function = (case.fixture.function or function_of(case.fixture))()
        build = self._build or (Build.FIXED if case.values["build"] is Build.FIXED else None)
        function.bind(problem, tensors, self._target.steps(case)[0].kernel, build, case.values["tuning"])
        return function
