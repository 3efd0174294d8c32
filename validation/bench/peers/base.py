"""What a peer is, and how one row is timed on it."""

import gc
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clvet.compute import BlockQuant, DType, Layout, TensorInfo
from clvet.compute.dtypes import UNQUANTIZED, Array
from clvet.fixtures import Case, Skip, Target
from clvet.validation.bench.method import Method
from clvet.validation.bench.sample import Sample

# Shares of the largest value: far above any rounding, and far below what another operator would give.
_SLACK, _HALF_SLACK = 2.0**-10, 2.0**-5
_QUIET_SECONDS, _QUIET_TRIES = 0.01, 100
_ALIGNMENT = 64


@dataclass(frozen=True, eq=False)
class Job:
    case: Case
    sample: Sample
    expected: Array
    places: Sequence[Array]
    """For each axis of the main output, the indices at which `expected` is the right value."""


@dataclass(frozen=True)
class Answer:
    ms: float | None = None
    stand_in: str = ""
    gap: str = ""


@dataclass(frozen=True, eq=False)
class Ready:
    corner: Array
    """The main output at the job's `places`, logical and as stored."""
    time: Callable[[], float]


@dataclass(frozen=True)
class Form:
    """One way in which a peer may run a row."""

    case: Case
    """The row's case, or one in the nearest type or layout."""
    prepare: Callable[[Job], Ready]
    """Takes the job, with that case and with the sample in its types."""
    last_resort: bool = False


class Peer(ABC):
    def __init__(self, method: Method, device: str) -> None:
        """Raises if the library cannot work on the hardware that OpenCL calls `device`."""
        self.method = method
        self._fastest: Ready | None = None

    @abstractmethod
    def versions(self) -> dict[str, str]: ...

    @abstractmethod
    def forms(self, case: Case) -> Iterator[Form]:
        """The fastest that works and is right gives the peer's time."""

    def calibrate(self) -> tuple[dict[str, float], dict[str, float]]:
        """The peer's own copy rates, and what its clock reads for an empty kernel."""
        return {}, {}

    def precompile(self, case: Case) -> None:  # noqa: B027
        """Fill a cache on disk that other processes read."""

    def release(self) -> None:
        """Free the last row's memory. Raises if the device is lost."""
        gc.collect()

    def measure(self, job: Job) -> Answer:
        if job.case.values.get("post_ops") or job.case.values.get("return_indices"):
            return Answer(gap="post-ops and indices are not timed on peers")
        best, self._fastest = Answer(), None
        faults = []
        for form in self.forms(job.case):
            if form.last_resort and best.ms:
                break
            try:
                best = self._faster(best, form, job)
            except Exception as error:
                faults.append(summary(error))
            self.release()
        _wait_until_idle()
        return best if best.ms else Answer(gap="; ".join(dict.fromkeys(faults)))

    def measure_again(self) -> float:
        """The form that was fastest in the last `measure`."""
        assert self._fastest is not None
        ms = self._fastest.time()
        _wait_until_idle()
        return ms

    def _faster(self, best: Answer, form: Form, job: Job) -> Answer:
        ready, stand_in = _checked(form, job)
        ms = ready.time()
        if best.ms and best.ms <= ms:
            return best
        self._fastest = ready if self.method.turns > 1 else None
        return Answer(ms, stand_in)

    def sets(self, case: Case) -> int:
        return self.method.sets(case.fixture.bytes_moved(case))


def summary(error: BaseException) -> str:
    text = " ".join(str(error).split())[:200]
    return text if isinstance(error, Skip) else f"{type(error).__name__}: {text}"


def in_layout(case: Case, layouts: Sequence[Layout] = (Layout.NCHW, Layout.NHWC)) -> Case:
    """`case` on dense tensors that share its layout if it is listed, or else the last listed."""
    if not case.fixture.declared.image:
        return case
    layout = case.src.layout if case.src.layout in layouts else layouts[-1]
    others = {name: None for name in ("dst_layout", "view", "row_padding") if name in case.values}
    return case.replace(layout=layout, **others)


def in_float(case: Case, dtype: DType = DType.FLOAT32) -> Case:
    return case.replace(**{**dict.fromkeys(case.fixture.element_axes), "dtype": dtype})


def require(target: Target, case: Case) -> None:
    if refusal := target.refusal(target.adapt(case)):
        raise Skip(refusal.message)


def keeps_codes(case: Case) -> bool:
    return (case.src.dtype, case.src.quant) == (case.dst.dtype, case.dst.quant)


def aligned_copy(x: Array) -> Array:
    """It starts a cache line, and keeps the order of its axes in memory."""
    memory = np.empty(x.nbytes + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    copy: Array = np.ndarray(x.shape, x.dtype, memory, start, np.empty_like(x).strides)
    copy[...] = x
    return copy


def _checked(form: Form, job: Job) -> tuple[Ready, str]:
    """The form, if it gives the right answer, and how it differs from the row."""
    wanted, ran = job.case, form.case
    sample = replace(job.sample, inputs={name: _converted(job, name, ran) for name in ran.inputs})
    ready = form.prepare(replace(job, case=ran, sample=sample))
    expected = _real(job.expected, wanted.dst)
    if ready.corner.shape != expected.shape:
        raise Skip("its result has another shape")
    halves = any(info.dtype.is_float and info.dtype.size == 2 for info in (wanted.dst, ran.src, ran.dst))
    finite = np.isfinite(expected)
    allowed = (_HALF_SLACK if halves else _SLACK) * float(np.abs(expected[finite]).max(initial=0))
    if not wanted.dst.dtype.is_float:
        allowed += 1.5 * (wanted.dst.quant or UNQUANTIZED).scale
    error = float(np.abs(_real(ready.corner, ran.dst)[finite] - expected[finite]).max(initial=0))
    if not error <= allowed:
        raise Skip(f"its result differs by up to {error:.3g}, where {allowed:.3g} is allowed")
    changes = [
        str(getattr(theirs, field))
        for name, theirs in ran.problem.tensors.items()
        for field in ("dtype", "layout")
        if getattr(theirs, field) is not getattr(wanted.problem.tensors[name], field)
    ]
    placement = ("view", "row_padding", *wanted.fixture.declared.storage_axis.values())
    if any(name in wanted.given and name not in ran.given for name in placement):
        changes.append("dense")
    return ready, " ".join(dict.fromkeys(changes))


def _converted(job: Job, name: str, ran: Case) -> Array:
    """An input of the sample, in the type that `ran` gives it."""
    inputs, ours, dtype = job.sample.inputs, job.case.inputs[name], ran.inputs[name].dtype
    if dtype is ours.dtype:
        return inputs[name]
    if not (scheme := ours.scheme):
        return _real(inputs[name], ours).astype(dtype.numpy)
    quant = BlockQuant(inputs[f"{name}_scale"], inputs.get(f"{name}_zero_point"), scheme.axis, scheme.block)
    return quant.dequantize(inputs[name]).astype(dtype.numpy)


def _real(x: Array, info: TensorInfo) -> Array:
    scale, zero_point = info.quant or UNQUANTIZED
    return (x.astype(np.float32) - zero_point) * scale


def _wait_until_idle() -> None:
    """Thread pools spin for a while after their last job, and would slow the next contender."""
    for _ in range(_QUIET_TRIES):
        before = time.process_time()
        time.sleep(_QUIET_SECONDS)
        if time.process_time() - before < _QUIET_SECONDS / 10:
            return
