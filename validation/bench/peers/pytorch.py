"""PyTorch: eager on a CPU, and eager or compiled on CUDA."""

import ctypes
import gc
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch

from clvet.compute import DType, Layout, TensorInfo
from clvet.compute.dtypes import UNQUANTIZED, Array
from clvet.fixtures import Case, Skip
from clvet.fixtures.targets.peers.torch import TorchTarget, torch_function
from clvet.fixtures.targets.tensors import to_torch
from clvet.validation.bench.method import Method, train_length
from clvet.validation.bench.peers.base import Form, Peer, Ready, in_float, in_layout, keeps_codes, require
from clvet.validation.bench.sample import Sample

Call = Callable[[Any], Any]

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


class Eager(Peer):
    def __init__(self, method: Method, device: str) -> None:
        super().__init__(method, device)
        self.device = "cuda" if method.gpu else "cpu"
        torch.set_grad_enabled(False)
        if method.gpu:
            names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
            same = [index for index, name in enumerate(names) if name in device or device in name]
            if not same:
                raise Skip(f"torch has no CUDA device called {device}")
            torch.cuda.set_device(same[0])
        else:
            torch.set_num_threads(method.threads)
            _keep_freed_memory()
        # Spares each row's collection a walk over all of torch.
        gc.freeze()

    def versions(self) -> dict[str, str]:
        return {"torch": str(torch.__version__)}

    def calibrate(self) -> tuple[dict[str, float], dict[str, float]]:
        if not self.method.gpu:
            return {}, {}
        src = torch.rand(self.method.working_set, device=self.device)
        dst, one = torch.empty_like(src), torch.zeros(1, device=self.device)
        rate = 2 * src.nbytes / self._graph_ms([lambda: dst.copy_(src)]) / 1e6
        return {"torch copy_": rate}, {"CUDA graph": 1e3 * self._graph_ms([lambda: one.fill_(1)])}

    def forms(self, case: Case) -> Iterator[Form]:
        case = in_layout(case)
        if keeps_codes(case):
            yield Form(case, partial(self._prepare, _translated))
            if case.src.quant and not self.method.gpu:
                yield Form(case, partial(self._prepare, _translated, quantized=True))
        if self.method.gpu and case.src.dtype.size == 1:
            yield Form(in_float(case, DType.FLOAT16), partial(self._prepare, _translated), last_resort=True)
        if in_float(case) != case:
            yield Form(in_float(case), partial(self._prepare, _translated), last_resort=True)

    def release(self) -> None:
        super().release()
        if self.method.gpu:
            torch.cuda.synchronize()
            torch.cuda.empty_cache()

    def _prepare(
        self,
        translate: Callable[[Case], Call],
        case: Case,
        sample: Sample,
        src: Array,
        quantized: bool = False,
    ) -> Ready:
        call = translate(case)
        x = self._tensor(src)
        x = x.index_select(1, self._tensor(sample.channels)).index_select(0, self._tensor(sample.images))
        x = _arranged(x, case.src.layout)
        if quantized and case.src.quant:
            x = torch._make_per_tensor_quantized_tensor(x, *case.src.quant)
        y = call(x)
        if tuple(y.shape) != case.dst.shape:
            raise Skip("its result has another shape")
        corner = (y.int_repr() if quantized else y)[: src.shape[0], : src.shape[1]]
        return Ready(corner.float().cpu().numpy(), partial(self._time, call, x, self.sets(case)))

    def _time(self, call: Call, x: Any, sets: int) -> float:
        inputs = [x, *(x.clone() for _ in range(sets - 1))]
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


class Compiled(Eager):
    def __init__(self, method: Method, device: str) -> None:
        # The processes are the parallelism; each would otherwise start a pool of its own.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        super().__init__(method, device)
        from torch._inductor import config

        config.compile_threads = 1
        # A launch shape chosen while other processes use the GPU must not reach the timed one.
        config.autotune_local_cache = False

    def calibrate(self) -> tuple[dict[str, float], dict[str, float]]:
        return {}, {}

    def forms(self, case: Case) -> Iterator[Form]:
        case = in_layout(case)
        for translate in _translations(case):
            yield Form(case, partial(self._prepare, partial(_compiled, translate)))

    def precompile(self, case: Case) -> None:
        case = in_layout(case)
        x = _arranged(
            torch.zeros(case.src.shape, dtype=_dtype(case.src), device=self.device), case.src.layout
        )
        for translate in _translations(case):
            # The timed process meets the same error, and reports it.
            with suppress(Exception):
                _compiled(translate, case)(x)
        del x
        self.release()


def _translated(case: Case) -> Call:
    # Only the geometry is asked about: trying shows best which types this torch has.
    require(TorchTarget(), in_float(case))
    return torch_function(case)


def _translations(case: Case) -> Iterator[Callable[[Case], Call]]:
    if keeps_codes(case) and (case.src.dtype.is_float or case.values.get("kind") in ("max", "nearest")):
        yield _translated
    if not (keeps_codes(case) and case.src.dtype.is_float):
        yield _through_float32


def _through_float32(case: Case) -> Call:
    """The conversions that a user would write around the operator, for the compiler to fuse."""
    call, dtype = _translated(case), _dtype(case.dst)
    (src_scale, src_zero), (dst_scale, dst_zero) = (
        case.src.quant or UNQUANTIZED,
        case.dst.quant or UNQUANTIZED,
    )
    factor, low, high = src_scale / dst_scale, case.dst.dtype.lowest, case.dst.dtype.highest
    rounds = not case.dst.dtype.is_float

    def converted(x: Any) -> Any:
        y = call(x.float() - src_zero) * factor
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


def _arranged(x: Any, layout: Layout) -> Any:
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if layout is Layout.NHWC else x


def _dtype(info: TensorInfo) -> Any:
    return getattr(torch, info.dtype.value)


def _keep_freed_memory() -> None:
    """torch allocates each output. With fresh pages from the system, page faults would be timed too."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
