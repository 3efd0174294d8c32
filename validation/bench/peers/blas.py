"""Matrix products in float32 on a CPU: NumPy's BLAS, and CLBlast on the OpenCL device itself."""

import math
import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from ctypes import CDLL, byref, c_float, c_size_t, c_void_p
from ctypes.util import find_library
from functools import partial

import numpy as np
import pyopencl as cl

from clvet.compute import Device, DeviceError, DType
from clvet.compute.dtypes import Array
from clvet.fixtures import Case, MatMulFixture, Skip
from clvet.validation.bench.method import Method
from clvet.validation.bench.peers.base import Form, Job, Peer, Ready, aligned_copy
from clvet.validation.bench.sample import in_order
from clvet.validation.threads import thread_variables

Product = tuple[Callable[[], object], Callable[[], Array]]
"""A blocking call on buffers of its own, and what reads its result."""

_ROW_MAJOR, _AS_IS, _TRANSPOSED = 101, 111, 112


def is_float32_product(case: Case) -> bool:
    types = {info.dtype for info in case.problem.tensors.values()}
    return case.fixture is MatMulFixture and types == {DType.FLOAT32}


class _Blas(Peer):
    @abstractmethod
    def bind(self, case: Case, inputs: Mapping[str, Array]) -> Product:
        """`inputs` lie in memory as the case's do."""

    def forms(self, case: Case) -> Iterator[Form]:
        yield Form(case.replace(dst_storage=None), self._prepare)

    def _prepare(self, job: Job) -> Ready:
        case = job.case
        if case.info.alpha != 1 or case.info.beta:
            raise Skip("alpha and beta are not timed on this peer")
        tensors = {name: case.fixture.placed(case, name, info) for name, info in case.inputs.items()}
        inputs = {name: in_order(job.sample.whole(name), info.strides) for name, info in tensors.items()}
        calls, reads = zip(*(self.bind(case, inputs) for _ in range(self.sets(case))), strict=True)
        calls[0]()
        return Ready(reads[0]()[np.ix_(*job.places)], partial(self.method.host_ms, calls))


class NumPy(_Blas):
    def __init__(self, method: Method, device: str) -> None:
        super().__init__(method, device)
        for name, count in thread_variables(method.threads).items():
            if os.environ[name] != count:
                raise Skip(f"{name} is set, and the others have {count} threads; unset it")

    def versions(self) -> dict[str, str]:
        """With the kernels that OpenBLAS was told to take, which may double its speed."""
        blas = np.show_config("dicts")["Build Dependencies"]["blas"]
        core = os.environ.get("OPENBLAS_CORETYPE")
        return {blas["name"]: f"{blas['version']} for {core}" if core else blas["version"]}

    def bind(self, case: Case, inputs: Mapping[str, Array]) -> Product:
        own = {name: aligned_copy(x) for name, x in inputs.items()}
        y = aligned_copy(np.zeros(case.dst.shape, np.float32))

        def call() -> None:
            np.matmul(own["a"], own["b"], out=y)
            if "bias" in own:
                np.add(y, own["bias"], out=y)

        return call, lambda: y


class ClBlast(_Blas):
    def __init__(self, method: Method, device: str) -> None:
        super().__init__(method, device)
        if not (name := find_library("clblast")):
            raise Skip("CLBlast's library is not installed")
        # A sandbox turns this off to build faster, but CLBlast's kernels rely on it.
        os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "1"
        self._name, self._library, self._device = name, CDLL(name), Device.open(device)

    def versions(self) -> dict[str, str]:
        """The file's name, since no function gives the version."""
        return {"clblast": self._name}

    def bind(self, case: Case, inputs: Mapping[str, Array]) -> Product:
        """It has no bias, so the result starts as that and is added to. Filling it is not timed."""
        *batch, m, n = case.dst.shape
        queue, count, k = self._device.queue, math.prod(batch), case.src.shape[-1]
        y = np.zeros(case.dst.shape, np.float32) + inputs.get("bias", 0)
        matrices = inputs["a"], inputs["b"], y
        if any(x.shape[:-2] != y.shape[:-2] and math.prod(x.shape[:-2]) > 1 for x in matrices):
            raise Skip("it broadcasts only a single matrix")
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        buffers = [cl.Buffer(self._device.context, flags, hostbuf=x.ravel("K")) for x in matrices]
        turned = [not x.flags.c_contiguous for x in matrices]

        def matrix(i: int) -> list[object]:
            """The buffer, the offset, the pitch and, in a batch, the distance to the next."""
            rows, columns = matrices[i].shape[-2:]
            step = [rows * columns * (matrices[i].size > rows * columns)] * (count > 1)
            return [c_void_p(buffers[i].int_ptr), *map(c_size_t, (0, rows if turned[i] else columns, *step))]

        def call() -> None:
            gemm = self._library.CLBlastSgemmStridedBatched if count > 1 else self._library.CLBlastSgemm
            status = gemm(
                _ROW_MAJOR,
                *(_TRANSPOSED if one else _AS_IS for one in turned[:2]),
                *map(c_size_t, (m, n, k)),
                *(c_float(1), *matrix(0), *matrix(1), c_float("bias" in inputs), *matrix(2)),
                *[c_size_t(count)] * (count > 1),
                *(byref(c_void_p(queue.int_ptr)), None),
            )
            if status:
                raise DeviceError(f"CLBlast returned {status}")
            queue.finish()

        def read() -> Array:
            cl.enqueue_copy(queue, y, buffers[2])
            return y

        return call, read
