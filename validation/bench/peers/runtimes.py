"""onnxruntime and OpenVINO on a CPU, each running a small model on buffers allocated beforehand."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from clvet.compute import Layout, TensorInfo
from clvet.compute.dtypes import Array
from clvet.fixtures import Case, Target
from clvet.fixtures.targets.peers.onnxruntime import OnnxRuntimeTarget, import_onnxruntime, onnx_model
from clvet.fixtures.targets.peers.openvino import OpenVinoTarget, import_openvino, openvino_model
from clvet.validation.bench.method import Method
from clvet.validation.bench.peers.base import Form, Peer, Ready, in_float, in_layout, require
from clvet.validation.bench.sample import Sample

Buffers = Sequence[tuple[Array, Array]]

_ALIGNMENT = 64


class _Runtime(Peer):
    target: Target

    @abstractmethod
    def bind(self, case: Case, buffers: Buffers) -> list[Callable[[], object]]:
        """A blocking call for each pair of input and output."""

    def forms(self, case: Case) -> Iterator[Form]:
        # In a graph, nhwc and float16 may be only conversions around the kernel that the runtime has.
        same = in_layout(case)
        plain = in_layout(in_float(case) if case.src.dtype.is_float else case, [Layout.NCHW])
        yield from (Form(form, self._prepare) for form in dict.fromkeys((same, plain)))
        if in_float(plain) != plain:
            yield Form(in_float(plain), self._prepare, last_resort=True)

    def _prepare(self, case: Case, sample: Sample, src: Array) -> Ready:
        require(self.target, case)
        channels_last = case.src.layout is Layout.NHWC
        x = sample.whole(src)
        x = np.ascontiguousarray(np.moveaxis(x, 1, -1)) if channels_last else x
        y = np.zeros(_stored_shape(case.dst), case.dst.dtype.numpy)
        buffers = [(_aligned_copy(x), _aligned_copy(y)) for _ in range(self.sets(case))]
        calls = self.bind(case, buffers)
        calls[0]()
        y = np.moveaxis(buffers[0][1], -1, 1) if channels_last else buffers[0][1]
        return Ready(y[: src.shape[0], : src.shape[1]], partial(self.method.host_ms, calls))


class OnnxRuntime(_Runtime):
    def __init__(self, method: Method, device: str) -> None:
        super().__init__(method, device)
        self.target, self._library = OnnxRuntimeTarget(), import_onnxruntime()

    def versions(self) -> dict[str, str]:
        return {"onnxruntime": self._library.__version__}

    def bind(self, case: Case, buffers: Buffers) -> list[Callable[[], object]]:
        options = self._library.SessionOptions()
        options.intra_op_num_threads = self.method.threads
        options.log_severity_level = 4
        model = onnx_model(case).SerializeToString()
        session = self._library.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        calls: list[Callable[[], object]] = []
        for x, y in buffers:
            binding = session.io_binding()
            binding.bind_input("src", "cpu", 0, x.dtype.type, x.shape, x.ctypes.data)
            binding.bind_output("dst", "cpu", 0, y.dtype.type, y.shape, y.ctypes.data)
            calls.append(partial(_holding, (x, y), partial(session.run_with_iobinding, binding)))
        return calls


class OpenVino(_Runtime):
    def __init__(self, method: Method, device: str) -> None:
        super().__init__(method, device)
        self.target, self._library = OpenVinoTarget(), import_openvino()
        self._core = self._library.Core()

    def versions(self) -> dict[str, str]:
        return {"openvino": self._library.__version__.partition("-")[0]}

    def bind(self, case: Case, buffers: Buffers) -> list[Callable[[], object]]:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "NUM_STREAMS": 1,
            "INFERENCE_NUM_THREADS": self.method.threads,
            "ENABLE_HYPER_THREADING": True,
            # The default is bfloat16 on CPUs that have it.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        compiled = self._core.compile_model(openvino_model(case), "CPU", settings)
        calls: list[Callable[[], object]] = []
        for x, y in buffers:
            request = compiled.create_infer_request()
            request.set_input_tensor(self._library.Tensor(x, shared_memory=True))
            request.set_output_tensor(self._library.Tensor(y, shared_memory=True))
            calls.append(partial(_holding, (x, y), partial(request.infer, share_outputs=True)))
        return calls


def _stored_shape(info: TensorInfo) -> tuple[int, ...]:
    return (info.shape[0], *info.spatial, info.shape[1]) if info.layout is Layout.NHWC else info.shape


def _holding(arrays: object, call: Callable[[], object]) -> object:
    """A runtime knows only the addresses of its buffers, so the call must keep them alive."""
    return call()


def _aligned_copy(x: Array) -> Array:
    memory = np.empty(x.nbytes + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    copy = memory[start : start + x.nbytes].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy
