"""The benchmark's rows, its check of large outputs, and whole runs on small cases."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from clvet.compute import Device, Tensor, TensorInfo
from clvet.fixtures import Case, OpenCLTarget
from clvet.reference.bounds import Arithmetic
from clvet.validation.bench import transfer
from clvet.validation.bench.kernels import KernelTimer
from clvet.validation.bench.method import MOST_SETS, Method, train_length
from clvet.validation.bench.problems import narrowed, stock_rows
from clvet.validation.bench.sample import Checker, Sample, WrongResult
from clvet.validation.cli import main

QUICK = ["--seconds", "0.001", "--working-set", "1", "--peers", "none"]
METHOD = Method(gpu=False, threads=1, working_set=1, seconds=0.001)
AVERAGE = "pool/kind:avg/window:2x2/stride:2x2/shape:6x37x4x6"

COPYING_TARGET = """
from pathlib import Path
from clvet.compute import Kernel

class Copy(Kernel):
    name = "copy"
    source = Path(__file__).with_suffix(".cl")
    entry = "copy"
"""


@pytest.fixture
def few_planes(monkeypatch):
    monkeypatch.setattr("clvet.validation.bench.sample.ELEMENTS", 1)


def right_output(case, sample):
    inputs = {name: sample.whole(x) for name, x in sample.inputs.items()}
    return case.fixture.reference(case, inputs)["dst"]


def check(case, sample, output):
    tensor = Tensor.from_numpy(output, case.dst.layout)
    transfer.check("dst", tensor, sample, Checker(sample, Arithmetic()))


def test_the_stock_rows_are_distinct_and_accepted():
    rows = stock_rows(128)
    assert Counter(row.group for row in rows) == {"main": 54, "generality": 10}
    assert len({row.case for row in rows}) == len({row.label for row in rows}) == 64
    assert [row.label for row in rows if OpenCLTarget().refusal(row.case)] == []
    assert all(row.case.dst.dtype is row.case.src.dtype for row in rows)
    shapes = {row.label: row.case.src.shape for row in rows}
    assert shapes["global_avg/qasymm8/nhwc"] == (512, 2048, 7, 7)
    assert shapes["antialias/float16/nchw"] == (16, 3, 1080, 1920)


def test_a_generality_row_brings_its_nearest_row():
    labels = [row.label for row in narrowed(stock_rows(8), "bfloat16")]
    assert labels == ["avg3x3s1/float16/nhwc", "avg3x3s1/float16/nhwc/bfloat16"]


def test_small_rows_rotate_through_the_working_set():
    method = replace(METHOD, working_set=1000)
    assert [method.sets(nbytes) for nbytes in (5000, 1000, 999, 300, 1)] == [1, 1, 2, 4, MOST_SETS]
    assert train_length(0.02, 7) == 252


@pytest.mark.usefixtures("few_planes")
@pytest.mark.parametrize("layout", ["nchw", "nhwc", "yxfb", "b_fs_yx_fsv16", "fs_b_yx_fsv32"])
def test_repeats_reach_the_device_and_each_is_checked(layout):
    case = Case.parse(f"{AVERAGE}/layout:{layout}/post_ops:add_channel+mul_full")
    sample = Sample.of(case, 0)
    assert sample.case.src.shape == (3, 7, 4, 6)
    src = Tensor.empty(TensorInfo(case.src.shape, layout=layout, row_padding=1))
    transfer.upload(src, sample, sample.inputs["src"])
    np.testing.assert_array_equal(src.numpy(), sample.whole(sample.inputs["src"]))

    output = right_output(case, sample)
    check(case, sample, output)
    output[5, 36, 1, 2] += 0.01
    with pytest.raises(WrongResult, match=r"dst\[5, 36, 1, 2\]"):
        check(case, sample, output)


@pytest.mark.usefixtures("few_planes")
@pytest.mark.parametrize("axis", [0, 1])
def test_any_shift_of_images_or_channels_is_seen(axis):
    case = Case.parse(AVERAGE)
    sample = Sample.of(case, 0)
    output = right_output(case, sample)
    for shift in range(1, output.shape[axis]):
        with pytest.raises(WrongResult):
            check(case, sample, np.roll(output, shift, axis))


@pytest.mark.usefixtures("few_planes")
def test_a_repeat_may_have_other_bits_inside_the_bound():
    case = Case.parse(AVERAGE)
    sample = Sample.of(case, 0)
    output = right_output(case, sample)
    output[4, 30] = np.nextafter(output[4, 30], np.float32(np.inf))
    check(case, sample, output)
    output[4, 31] = np.nan
    with pytest.raises(WrongResult, match="is nan"):
        check(case, sample, output)


def test_gpu_clocks_read_any_device():
    method = replace(METHOD, gpu=True, working_set=2**16)
    timer = KernelTimer(OpenCLTarget(), Device.open(), method, 0, None)
    measured = timer.measure(Case.parse(f"{AVERAGE}/post_ops:sum_1/view:both"))
    assert measured.clocks.keys() == {"events", "train"}
    assert min(measured.clocks.values()) > 0
    assert (measured.nbytes, measured.sets) == (6 * 37 * (24 + 6 + 6) * 4, 3)


def test_a_case_file_is_timed(tmp_path, capsys):
    cases, saved = tmp_path / "cases.csv", tmp_path / "out.json"
    cases.write_text("operator,kind,window,stride,shape\npool,avg,2,2,8x32x32x32\n")
    assert main(["bench", str(cases), "--json", str(saved), *QUICK]) == 0
    data = json.loads(saved.read_text())
    (row,) = data["rows"]
    assert row["bytes"] == 8 * 32 * (32 * 32 + 16 * 16) * 4
    assert row["floor_ms"] == pytest.approx(row["bytes"] / max(data["copy_rates"].values()) / 1e6)
    assert (row["ms"], row["peers"]) == (row["clocks"]["host"], {})
    assert "a bare enqueue" in capsys.readouterr().out


def test_a_wrong_kernel_gets_no_time(tmp_path, capsys):
    target, saved = tmp_path / "copying.py", tmp_path / "out.json"
    target.write_text(COPYING_TARGET)
    target.with_suffix(".cl").write_text(
        "kernel void copy(global const float *src, global float *dst)"
        "{ dst[get_global_id(0)] = src[get_global_id(0)]; }"
    )
    cases = [word for w in (1, 2) for word in ("--case", f"pool/kind:max/window:{w}/shape:4x3x64x64")]
    assert main(["bench", "--target", str(target), *cases, "--json", str(saved), *QUICK]) == 1
    right, wrong = json.loads(saved.read_text())["rows"]
    assert (right["status"], right["kernel"]) == ("timed", "copy")
    assert (wrong["status"], wrong["ms"]) == ("failed", None)
    assert "FAILED pool/kind:max/window:2x2" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-k", "nothing"], "none of the 64 rows"),
        (["--peers", "caffe"], "'caffe'"),
        (["--compare", "missing.json"], "missing.json"),
        (["--json", "."], "cannot be written"),
    ],
)
def test_bad_options_are_refused_before_any_work(words, cause, capsys):
    assert main(["bench", *words]) == 2
    assert cause in capsys.readouterr().err
