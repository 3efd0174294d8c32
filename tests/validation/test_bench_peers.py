"""Peers in their own processes: stand-ins, the loose check, and failures as gaps."""

import os
import signal
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec

import misbehaving
import pytest

from clvet.fixtures import Case
from clvet.reference.bounds import Arithmetic
from clvet.validation.bench.checker import Checker
from clvet.validation.bench.method import Method
from clvet.validation.bench.peers import worker as worker_module
from clvet.validation.bench.peers.base import Job
from clvet.validation.bench.peers.worker import CPU_PEERS, PeerFailed, Worker, precompile
from clvet.validation.bench.sample import Sample

METHOD = Method(gpu=False, threads=1, working_set=2**14, seconds=0.001)
AVERAGE = "pool/kind:avg/window:3x3/padding:1x1/shape:4x5x9x8"


def job_of(id):
    case = Case.parse(id)
    sample = Sample.of(case, 0)
    checker = Checker(sample, Arithmetic())
    return Job(case, sample, checker.expected, checker.places)


@pytest.mark.parametrize("name", CPU_PEERS)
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
