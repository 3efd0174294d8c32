"""PyTorch: eager on a CPU, and eager or compiled on CUDA."""

import ctypes
import gc
import os
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

import torch

from clvet.compute import DType, Layout, TensorInfo
from clvet.compute.dtypes import UNQUANTIZED, Array
from clvet.fixtures import Case, Skip
from clvet.fixtures.targets.peers.torch import CudnnAttention, FlashAttention, TorchTarget
from clvet.fixtures.targets.tensors import to_torch
from clvet.validation.bench.method import Method, train_length
from clvet.validation.bench.peers.base import (
    Form,
    Job,
    Peer,
    Ready,
    in_float,
    in_layout,
    keeps_codes,
    require,
)

Call = Callable[[Mapping[str, Any]], Any]
"""From the inputs by name to the outputs."""

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


class Eager(Peer):
    target: ClassVar[type[TorchTarget]] = TorchTarget

    def __init__(self, method: Method, device: str) -> None:
        super().__init__(method, device)
        self.device = "cuda" if method.gpu else "cpu"
        self._target = self.target(self.device, 1 if method.gpu else method.threads)
        torch.set_grad_enabled(False)
        if method.gpu:
            names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
            same = [index for index, name in enumerate(names) if name in device or device in name]
            if not same:
                raise Skip(f"torch has no CUDA device called {device}")
            torch.cuda.set_device(same[0])
            # cuDNN may pick its fastest kernel, but float32 keeps all its bits.
            torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
        else:
            _keep_freed_memory()
        # Spares each row's collection a walk over all of torch.
        gc.freeze()

    def versions(self) -> dict[str, str]:
        return {"torch": str(torch.__version__)}

    def calibrate(self) -> tuple[dict[str, float], dict[str, float]]:
        if not self.method.gpu or type(self) is not Eager:
            return {}, {}
        src = torch.rand(self.method.working_set, device=self.device)
        dst, one = torch.empty_like(src), torch.zeros(1, device=self.device)
        rate = 2 * src.nbytes / self._graph_ms([lambda: dst.copy_(src)]) / 1e6
        return {"torch copy_": rate}, {"CUDA graph": 1e3 * self._graph_ms([lambda: one.fill_(1)])}

    def forms(self, case: Case) -> Iterator[Form]:
        case, prepare = in_layout(case), partial(self._prepare, self._translated)
        if keeps_codes(case) or not self._target.refusal(case):
            yield Form(case, prepare)
            if case.src.quant and not self.method.gpu:
                yield Form(case, partial(prepare, quantized=True))
        if self.method.gpu and any(not info.dtype.is_float for info in case.inputs.values()):
            yield Form(in_float(case, DType.FLOAT16), prepare, last_resort=True)
        if in_float(case) != case:
            yield Form(in_float(case), prepare, last_resort=True)

    def release(self) -> None:
        super().release()
        if self.method.gpu:
            torch.cuda.synchronize()
            torch.cuda.empty_cache()

    def _translated(self, case: Case) -> Call:
        # Where it is the types that are refused, trying shows best which ones this torch has.
        if self._target.refusal(self._target.adapt(case)):
            require(self._target, in_float(case))
        return self._target.call(case).run

    def _prepare(self, translate: Callable[[Case], Call], job: Job, quantized: bool = False) -> Ready:
        case, call, inputs = job.case, translate(job.case), {}
        for name in case.inputs:
            x = self._tensor(job.sample.inputs[name])
            for axis, repeats in job.sample.repeats_of(name).items():
                x = x.index_select(axis, self._tensor(repeats))
            inputs[name] = _arranged(x, case, name)
            if quantized and (quant := case.inputs[name].quant):
                inputs[name] = torch._make_per_tensor_quantized_tensor(inputs[name], *quant)
        y = call(inputs)
        y = y[0] if isinstance(y, tuple) else y
        if tuple(y.shape) != case.dst.shape:
            raise Skip("its result has another shape")
        corner = y.int_repr() if quantized else y
        for axis, places in enumerate(job.places):
            corner = corner.index_select(axis, self._tensor(places))
        return Ready(corner.float().cpu().numpy(), partial(self._time, call, inputs, self.sets(case)))

    def _time(self, call: Call, first: Mapping[str, Any], sets: int) -> float:
        inputs = [first, *({name: x.clone() for name, x in first.items()} for _ in range(sets - 1))]
        # Holding each output until its next turn makes the allocator rotate them too.
        outputs: list[Any] = [None] * sets

        def turn(index: int) -> None:
            outputs[index] = None
            outputs[index] = call(inputs[index])

        turns = [partial(turn, index) for index in range(sets)]
        return self._graph_ms(turns) if self.method.gpu else self.method.host_ms(turns)

    def _graph_ms(self, turns: Sequence[Callable[[], object]]) -> float:
        """Replays of a CUDA graph, in which no host work lies between the kernels."""

        def run(count: int) -> None:
            for index in range(count):
                turns[index % len(turns)]()

        def captured(count: int) -> Callable[[], float]:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                run(count)
            return lambda: _replay_ms(graph) / count

        # Whatever is set up lazily must be set up before a capture, and off the default stream.
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            run(2 * len(turns))
        torch.cuda.synchronize()
        short = captured(len(turns))
        estimate = min(short() for _ in range(3))
        return self.method.median(captured(train_length(estimate, len(turns))))

    def _tensor(self, x: Array) -> Any:
        return to_torch(x, self.device)


class Flash(Eager):
    target = FlashAttention


class Cudnn(Eager):
    target = CudnnAttention


class Compiled(Eager):
    def __init__(self, method: Method, device: str) -> None:
        # The processes are the parallelism; each would otherwise start a pool of its own.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        super().__init__(method, device)
        from torch._inductor import config

        config.compile_threads = 1
        # A launch shape chosen while other processes use the GPU must not reach the timed one.
        config.autotune_local_cache = False

    def forms(self, case: Case) -> Iterator[Form]:
        case = in_layout(case)
        for translate in self._translations(case):
            yield Form(case, partial(self._prepare, partial(_compiled, translate)))

    def precompile(self, case: Case) -> None:
        case = in_layout(case)
        zeros = (torch.zeros(i.shape, dtype=_dtype(i), device=self.device) for i in case.inputs.values())
        # The timed process meets the same error, and reports it.
        with suppress(Exception):
            inputs = {name: _arranged(x, case, name) for name, x in zip(case.inputs, zeros, strict=True)}
            for translate in self._translations(case):
                _compiled(translate, case)(inputs)
            del inputs
        self.release()

    def _translations(self, case: Case) -> Iterator[Callable[[Case], Call]]:
        is_plain = not case.fixture.declared.has_one_image or (keeps_codes(case) and case.src.dtype.is_float)
        if is_plain or (keeps_codes(case) and case.values.get("kind") in ("max", "nearest")):
            yield self._translated
        if not is_plain:
            yield lambda case: _through_float32(self._translated(case), case)


def _through_float32(call: Call, case: Case) -> Call:
    """The conversions that a user would write around the operator, for the compiler to fuse."""
    dtype = _dtype(case.dst)
    (src_scale, src_zero), (dst_scale, dst_zero) = (
        case.src.quant or UNQUANTIZED,
        case.dst.quant or UNQUANTIZED,
    )
    factor, low, high = src_scale / dst_scale, case.dst.dtype.lowest, case.dst.dtype.highest
    rounds = not case.dst.dtype.is_float

    def converted(inputs: Mapping[str, Any]) -> Any:
        y = call({"src": inputs["src"].float() - src_zero}) * factor
        return ((y.round() + dst_zero).clamp(low, high) if rounds else y).to(dtype)

    return converted


def _compiled(translate: Callable[[Case], Call], case: Case) -> Call:
    # Rows share code objects, so without a reset the recompile limit is soon reached.
    torch.compiler.reset()
    call: Call = torch.compile(translate(case), dynamic=False, fullgraph=True)
    return call


def _replay_ms(graph: Any) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # The first replay keeps the GPU busy while the host submits the timed one.
    graph.replay()
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end))


def _arranged(x: Any, case: Case, name: str) -> Any:
    """Beside a channels-last source, weights are channels-last too, as in a model that was converted."""
    if case.src.layout is Layout.NHWC and x.ndim == len(case.src.shape):
        return x.movedim(1, -1).contiguous().movedim(-1, 1)
    return x.new_empty_strided(x.shape, case.fixture.placed(case, name, case.inputs[name]).strides).copy_(x)


def _dtype(info: TensorInfo) -> Any:
    return getattr(torch, info.dtype.value)


def _keep_freed_memory() -> None:
    """torch allocates each output. With fresh pages from the system, page faults would be timed too."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
