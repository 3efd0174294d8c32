"""Peers in their own processes: stand-ins, the loose check, and failures as gaps."""

import os
import signal
from contextlib import closing
from ctypes import c_size_t
from dataclasses import replace
from importlib.util import find_spec
from types import SimpleNamespace

import misbehaving
import numpy as np
import pyopencl as cl
import pytest

from clvet.compute import Device
from clvet.fixtures import Case, Skip
from clvet.reference.bounds import Arithmetic
from clvet.validation.bench.checker import Checker
from clvet.validation.bench.method import Method
from clvet.validation.bench.peers import blas
from clvet.validation.bench.peers import worker as worker_module
from clvet.validation.bench.peers.base import Job
from clvet.validation.bench.peers.worker import PeerFailed, Worker, precompile, takes
from clvet.validation.bench.sample import Sample
from clvet.validation.threads import thread_variables

METHOD = Method(gpu=False, threads=1, working_set=2**14, seconds=0.001)
AVERAGE = "pool/kind:avg/window:3x3/padding:1x1/shape:4x5x9x8"
PRODUCT = "matmul/m:5/k:32/n:9"
PRODUCTS = f"{PRODUCT}/b_storage:transposed/bias:true", f"{PRODUCT}/batch:3/b_batch:1/a_storage:transposed"


def job_of(id):
    case = Case.parse(id)
    sample = Sample.of(case, 0)
    checker = Checker(sample, Arithmetic())
    return Job(case, sample, checker.expected, checker.places)


@pytest.mark.parametrize("name", ["torch", "onnxruntime", "openvino"])
def test_a_peer_is_timed_only_on_the_same_operator(name):
    if not (find_spec(name) and find_spec("onnx")):
        pytest.skip(f"{name} or onnx is not installed")
    with closing(Worker(name, METHOD, "")) as worker:
        job = job_of(f"{AVERAGE}/dtype:qasymm8")
        quantized = worker.call("measure", job)
        assert (quantized.gap, quantized.stand_in) == ("", "")
        assert quantized.ms > 0
        blocked = worker.call("measure", job_of(f"{AVERAGE}/layout:b_fs_yx_fsv16"))
        assert blocked.stand_in in ("nchw", "nhwc")
        other = worker.call("measure", replace(job, case=job.case.replace(exclude_padding=False)))
        assert other.ms is None
        assert "differs" in other.gap
        product = worker.call("measure", job_of("matmul/m:5/k:32/n:9/b_dtype:uint4/b_quant:block32+zp"))
        assert product.gap == ""


def test_a_blas_leaves_no_gap_beyond_float32_products():
    for name in ("numpy", "clblast"):
        ids = PRODUCT, f"{PRODUCT}/dtype:float16", AVERAGE
        assert [takes(name, Case.parse(id)) for id in ids] == [True, False, False]


def test_numpys_version_names_the_kernels_that_were_asked_for(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    (version,) = blas.NumPy.versions(None).values()
    assert version.endswith(" for Nehalem")


def test_numpy_is_timed_only_with_the_threads_of_the_others(monkeypatch):
    for name in thread_variables(1):
        monkeypatch.delenv(name, raising=False)
    with closing(Worker("numpy", METHOD, "")) as worker:
        assert [worker.call("measure", job_of(id)).gap for id in PRODUCTS] == [""] * len(PRODUCTS)
        assert "alpha" in worker.call("measure", job_of(f"{PRODUCT}/alpha:2")).gap
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "7")
    with closing(Worker("numpy", METHOD, "")) as worker, pytest.raises(PeerFailed, match="OPENBLAS_NUM"):
        worker.call("versions")


def strided_batched_gemm(layout, turn_a, turn_b, *arguments):
    """What clblast_c.h declares. The library itself takes PoCL half a minute to build."""
    m, n, k, alpha, *matrices, count = (argument.value for argument in arguments[:-2])
    beta, queue = matrices.pop(8), Device.open().queue

    def mapped(handle, offset, pitch, step, shape, turn):
        buffer = cl.Buffer.from_int_ptr(handle)
        flat, _ = cl.enqueue_map_buffer(queue, buffer, 3, 0, buffer.size // 4, np.float32)
        strides = {111: (step, pitch, 1), 112: (step, 1, pitch)}[turn]
        return np.ndarray((count, *shape), np.float32, flat, 4 * offset, [4 * s for s in strides])

    a, b = mapped(*matrices[:4], (m, k), turn_a), mapped(*matrices[4:8], (k, n), turn_b)
    c = mapped(*matrices[8:], (m, n), 111)
    c[...] = alpha * a @ b + beta * c
    return layout != 101


def test_clblast_gets_the_matrices_as_they_lie(monkeypatch):
    def gemm(*x):
        none, one = c_size_t(0), c_size_t(1)
        return strided_batched_gemm(*x[:10], none, *x[10:13], none, *x[13:17], none, one, *x[17:])

    monkeypatch.setattr(blas, "find_library", lambda name: None)
    with pytest.raises(Skip, match="not installed"):
        blas.ClBlast(METHOD, "")
    library = SimpleNamespace(CLBlastSgemm=gemm, CLBlastSgemmStridedBatched=strided_batched_gemm)
    monkeypatch.setattr(blas, "find_library", str)
    monkeypatch.setattr(blas, "CDLL", lambda name: library)
    monkeypatch.setattr(blas, "os", SimpleNamespace(environ={}))
    peer = blas.ClBlast(METHOD, Device.open().info.name)
    assert [peer.measure(job_of(id)).gap for id in PRODUCTS] == [""] * len(PRODUCTS)
    assert "broadcasts" in peer.measure(job_of(f"{PRODUCT}/batch:2x3/b_batch:3")).gap


def test_a_peer_that_dies_is_started_again():
    if not (find_spec("onnxruntime") and find_spec("onnx")):
        pytest.skip("onnxruntime or onnx is not installed")
    with closing(Worker("onnxruntime", METHOD, "")) as worker:
        versions = worker.call("versions")
        os.kill(worker._sandbox.call(os.getpid, "__call__"), signal.SIGKILL)
        with pytest.raises(PeerFailed, match="SIGKILL"):
            worker.call("versions")
        assert worker.call("versions") == versions


def test_precompiling_reaches_every_case_and_outlives_a_crash(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(3), raising=False)
    monkeypatch.setattr(worker_module, "_LazyPeer", lambda *_: misbehaving.Compiler())
    paths = [tmp_path / str(number) for number in range(6)]
    precompile("torch.compile", METHOD, "", [*paths, None])
    assert sorted(tmp_path.iterdir()) == paths
