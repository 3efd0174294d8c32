"""onnxruntime and OpenVINO on a CPU, each running a small model on buffers allocated beforehand."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from clvet.compute import Layout
from clvet.compute.dtypes import Array
from clvet.fixtures import Case, Target
from clvet.fixtures.targets.peers.axis_order import logical_order, stored, stored_shape
from clvet.fixtures.targets.peers.onnxruntime import OnnxRuntimeTarget, import_onnxruntime, onnx_model
from clvet.fixtures.targets.peers.openvino import (
    OpenVinoTarget,
    import_openvino,
    openvino_model,
    shared_tensor,
)
from clvet.validation.bench.method import Method
from clvet.validation.bench.peers.base import (
    Form,
    Job,
    Peer,
    Ready,
    aligned_copy,
    in_float,
    in_layout,
    require,
)

Buffers = Sequence[Mapping[str, Array]]
"""Sets of the case's tensors by name, in storage order."""


class _Runtime(Peer):
    target: Target

    @abstractmethod
    def bind(self, case: Case, inputs: Mapping[str, Array], buffers: Buffers) -> list[Callable[[], object]]:
        """A blocking call for each set. Weights among the logical `inputs` may become constants."""

    def forms(self, case: Case) -> Iterator[Form]:
        # In a graph, nhwc and float16 may be only conversions around the kernel that the runtime has.
        case = case.replace(**dict.fromkeys(case.fixture.declared.storage_axis.values()))
        same = in_layout(case)
        plain = in_layout(in_float(case) if case.src.dtype.is_float else case, [Layout.NCHW])
        yield from (Form(form, self._prepare) for form in dict.fromkeys((same, plain)))
        if in_float(plain) != plain:
            yield Form(in_float(plain), self._prepare, last_resort=True)

    def _prepare(self, job: Job) -> Ready:
        require(self.target, case := job.case)
        inputs = {name: job.sample.whole(name) for name in case.inputs}
        arrays = {name: stored(case.inputs[name], x) for name, x in inputs.items()}
        arrays |= {name: np.zeros(stored_shape(i), i.dtype.numpy) for name, i in case.outputs.items()}
        buffers = [{name: aligned_copy(x) for name, x in arrays.items()} for _ in range(self.sets(case))]
        calls = self.bind(case, inputs, buffers)
        calls[0]()
        y = buffers[0][next(iter(case.outputs))].transpose(logical_order(case.dst))
        return Ready(y[np.ix_(*job.places)], partial(self.method.host_ms, calls))


class OnnxRuntime(_Runtime):
    def __init__(self, method: Method, device: str) -> None:
        super().__init__(method, device)
        self.target, self._library = OnnxRuntimeTarget(), import_onnxruntime()

    def versions(self) -> dict[str, str]:
        return {"onnxruntime": self._library.__version__}

    def bind(self, case: Case, inputs: Mapping[str, Array], buffers: Buffers) -> list[Callable[[], object]]:
        options = self._library.SessionOptions()
        options.intra_op_num_threads = self.method.threads
        options.log_severity_level = 4
        model = onnx_model(case, inputs).SerializeToString()
        session = self._library.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        calls: list[Callable[[], object]] = []
        for arrays in buffers:
            binding = session.io_binding()
            ends = (session.get_inputs(), binding.bind_input), (session.get_outputs(), binding.bind_output)
            for ports, bind in ends:
                for port in ports:
                    x = arrays[port.name]
                    bind(port.name, "cpu", 0, x.dtype.type, x.shape, x.ctypes.data)
            calls.append(partial(_holding, arrays, partial(session.run_with_iobinding, binding)))
        return calls


class OpenVino(_Runtime):
    def __init__(self, method: Method, device: str) -> None:
        super().__init__(method, device)
        self.target, self._library = OpenVinoTarget(), import_openvino()
        self._core = self._library.Core()

    def versions(self) -> dict[str, str]:
        return {"openvino": self._library.__version__.partition("-")[0]}

    def bind(self, case: Case, inputs: Mapping[str, Array], buffers: Buffers) -> list[Callable[[], object]]:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "NUM_STREAMS": 1,
            "INFERENCE_NUM_THREADS": self.method.threads,
            "ENABLE_HYPER_THREADING": True,
            # The default is bfloat16 on CPUs that have it.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        compiled = self._core.compile_model(openvino_model(case, inputs), "CPU", settings)
        calls: list[Callable[[], object]] = []
        for arrays in buffers:
            request = compiled.create_infer_request()
            names = [next(name for name in port.names if name in arrays) for port in compiled.inputs]
            for port, name in zip(
                [*compiled.inputs, *compiled.outputs], [*names, *case.outputs], strict=True
            ):
                request.set_tensor(port, shared_tensor(arrays[name], port))
            calls.append(partial(_holding, arrays, partial(request.infer, share_outputs=True)))
        return calls


def _holding(arrays: object, call: Callable[[], object]) -> object:
    """A runtime knows only the addresses of its buffers, so the call must keep them alive."""
    return call()
