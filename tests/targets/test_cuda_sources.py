"""Kernels on a GPU stay within their arrays. What strays is played by stand-ins on the host."""

import ctypes
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from plain_kernels import has_gpu

from clvet.compute.errors import ArgumentError, DeviceError, NoDevice
from clvet.fixtures import Case, Crashed, CudaSource, load_target, run_case
from clvet.fixtures.targets.native import cuda_source, gpu
from clvet.fixtures.targets.native.sanitizer import SanitizedTarget, findings_in
from clvet.validation.judge import judge
from clvet.validation.selection import select

EXAMPLE = str(Path(__file__).parents[2] / "examples/cuda_kernel/target.py")
RELU = Case.parse("unary/kind:relu/shape:5x7")

STRAY = """\
========= Invalid __global__ write of size 4 bytes
=========     at void relu<float>(T1 *, int)+0x70 in relu.cu:7
=========     by thread ({0},0,0) in block (0,0,0)
=========     Address 0x7f00008c is out of bounds
=========\x20
"""
RACE = """\
========= Warning: Race reported between Write access at relu(float *)+0x70 in relu.cu:7
=========     and Read access at relu(float *)+0xa0 in relu.cu:9 [16 hazards]
=========\x20
"""


@pytest.fixture
def on_gpu():
    if not has_gpu():
        pytest.skip("needs an NVIDIA GPU, nvcc and cuda-bindings")


class HostAsGpu:
    """The driver's functions for memory, on the host's."""

    name, architecture = "stand-in", "sm_90"

    def __init__(self):
        self.driver, self.buffers = SimpleNamespace(cuMemFree=id), []

    def call(self, function, *arguments):
        if function == "cuMemAlloc":
            self.buffers.append(ctypes.create_string_buffer(*arguments))
            return ctypes.addressof(self.buffers[-1])
        return ctypes.memmove(*arguments)

    def wait(self, entry):
        pass


@pytest.fixture
def host_as_gpu(monkeypatch):
    stand_in = HostAsGpu()
    monkeypatch.setattr(cuda_source, "open_gpu", lambda index: stand_in)


@pytest.fixture
def sanitizer(tmp_path, monkeypatch):
    """A program that runs its command, and tells it where the log is."""
    program = tmp_path / "compute-sanitizer"
    program.write_text(
        '#!/bin/sh\nexport LOG="${1#--log-file=}"\necho "========= COMPUTE-SANITIZER" > "$LOG"\n'
        'while [ "${1#--}" != "$1" ]; do shift; done\nexec "$@"\n'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


def test_reports_are_grouped_by_kind_and_line():
    log = f"========= COMPUTE-SANITIZER\n{STRAY.format(3)}{STRAY.format(4)}{RACE}========= Something new\n"
    log += STRAY.replace("out of bounds", "misaligned") + "========= ERROR SUMMARY: 5 errors\n"
    assert [(one.kind, one.message.removeprefix("compute-sanitizer: ")) for one in findings_in(log)] == [
        ("out-of-bounds", "Invalid __global__ write of size 4 bytes at relu.cu:7, 2 times"),
        ("race", "a race in shared memory at relu.cu:7 and relu.cu:9"),
        ("simulator-report", "Something new"),
        ("misaligned", "Invalid __global__ write of size 4 bytes, misaligned, at relu.cu:7"),
    ]


@pytest.mark.usefixtures("sanitizer")
def test_a_report_fails_the_case_that_caused_it(target_from):
    inner = target_from(f"""
        import os
        def unary(x, kind):
            if x.size > 35:
                with open(os.environ["LOG"], "a") as log:
                    log.write({STRAY!r})
            if x.size > 50:
                os._exit(1)
            return np.maximum(x, 0)
    """)
    target = SanitizedTarget(inner, "memcheck")
    with target.sandbox:
        assert "The cases ran under compute-sanitizer's memcheck." in target.describe().notes
        verdicts = [judge(run_case(RELU.replace(shape=(5, n)), target)) for n in (7, 8, 6)]
        assert [verdict.status for verdict in verdicts] == ["passed", "failed", "passed"]
        assert "write of size 4 bytes at relu.cu:7" in verdicts[1].reason
        with pytest.raises(Crashed, match=r"relu\.cu:7; then the target's process exited"):
            run_case(RELU.replace(shape=(5, 11)), target)
        assert judge(run_case(RELU, target)).status == "passed"


def test_what_is_missing_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(NoDevice, match="racecheck needs compute-sanitizer on the PATH"):
        load_target(EXAMPLE, "racecheck").describe()
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with pytest.raises(NoDevice, match="pip install cuda-bindings"):
        gpu.Gpu(0)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.usefixtures("host_as_gpu")
def test_copies_on_the_device_are_guarded(tmp_path, target_from):
    (tmp_path / "relu.c").write_text(
        "void relu(float *y, float *x, int n) { while (n--) y[n] = x[n] > 0 ? x[n] : 0; }"
    )
    subprocess.run(["cc", "-shared", "-fPIC", "relu.c", "-o", "relu.so"], cwd=tmp_path, check=True)
    text = """
        from clvet.fixtures import CudaSource
        relu = CudaSource("relu.so").entry("void relu(float *y, float *x, int n)")
        def unary(x, kind, out):
            relu({})
    """
    for arguments, findings in {
        "out, x, x.size": [],
        "out, x, x.size + 1": [("write-after", "dst")],
        "out, x, x.size - 1": [("unwritten", "dst")],
        "x, x, x.size": [("input-changed", "x"), ("unwritten", "dst")],
    }.items():
        run = run_case(RELU, target_from(text.format(arguments)))
        assert [(finding.kind, finding.operand) for finding in run.findings] == findings
        assert judge(run).status == ("failed" if findings else "passed")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.usefixtures("host_as_gpu")
def test_the_example_compiles_and_its_arguments_are_checked():
    kernel = CudaSource(Path(EXAMPLE).with_name("rms_norm.cu")).entry("rms_norm<__half>")
    x = np.ones(4, np.float16)
    with pytest.raises(ArgumentError, match=r"const T \*weight, takes an array of float16, not of float32"):
        kernel(x, x, x.astype(np.float32), 4, 0.1, grid=1, block=32)
    with pytest.raises(ArgumentError, match="with grid= and block="):
        kernel(x, x, x, 4, 0.1, grid=1)
    with pytest.raises(ArgumentError, match=r"grid of rms_norm<__half> cannot be 1\.5"):
        kernel(x, x, x, 4, 0.1, grid=1.5, block=32)


@pytest.mark.usefixtures("on_gpu")
@pytest.mark.parametrize("device", [None, "memcheck", "racecheck"])
def test_the_example_passes(device):
    if device and not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    target = load_target(EXAMPLE, device)
    target.describe()
    cases = [entry.case for entry in select(target=target).entries if entry.case.size < 2**14][::10]
    assert {case.src.dtype for case in cases} == {"float32", "float16"}
    assert {judge(run_case(case, target)).status for case in cases} <= {"passed", "weak"}


@pytest.mark.usefixtures("on_gpu")
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
def test_the_sanitizer_logs_a_report_before_the_call_returns(tmp_path):
    script = """if True:
        import os, sys
        from cuda.bindings import driver
        driver.cuInit(0)
        for _ in range(20):
            size = os.path.getsize(sys.argv[1])
            driver.cuDeviceGet(999)
            print(os.path.getsize(sys.argv[1]) > size)
    """
    log = tmp_path / "log"
    command = ["compute-sanitizer", f"--log-file={log}", sys.executable, "-c", script, log]
    assert subprocess.run(command, capture_output=True, text=True).stdout.split() == ["True"] * 20


@pytest.mark.usefixtures("on_gpu")
def test_structs_shared_memory_and_host_functions(tmp_path):
    (tmp_path / "fill.cu").write_text(
        textwrap.dedent("""
            #include <cuda_fp16.h>
            struct Line { float start; int step; };
            namespace ops {
            static __global__ void fill(float *out, Line line, __half more, int last) {
                extern __shared__ float room[];
                if (threadIdx.x == 0) room[last] = line.start + (float)more;
                __syncthreads();
                out[blockIdx.y * blockDim.x + threadIdx.x] = room[last] + threadIdx.x * line.step;
            }
            }
            int launch(float *out, int threads) {
                ops::fill<<<1, threads, 4>>>(out, Line{1, 1}, __float2half(0), 0);
                return 7;
            }
            int main() { return 1; }
        """)
    )
    source = CudaSource(tmp_path / "fill.cu")
    fill, launch = source.entry("fill"), source.entry("launch")
    out, line = np.zeros((2, 3), np.float32), np.array((1.0, 2), "f4,i4")[()]
    fill(out, line, 0.5, 2**14, grid=(1, 2), block=3, shared=2**16 + 4)
    assert out.tolist() == [[1.5, 3.5, 5.5]] * 2
    assert (launch(out[1], 3), out[1].tolist()) == (7, [1, 2, 3])
    with pytest.raises(ArgumentError, match="Line line, takes 8 bytes, not 4"):
        fill(out, np.float32(1), 0, 0, grid=1, block=3, shared=4)
    # Neither of these is ever started.
    with pytest.raises(DeviceError, match=r"refuses to launch ops::fill with grid \(1, 1, 1\), block \(2048"):
        fill(np.zeros(2048, np.float32), line, 0, 0, grid=1, block=2048, shared=4)
    with pytest.raises(DeviceError, match="launch left a CUDA error"):
        launch(np.zeros(2048, np.float32), 2048)
