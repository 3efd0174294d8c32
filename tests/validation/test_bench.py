"""The benchmark's rows, its check of large outputs, and whole runs on small cases."""

import json
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from clvet.compute import Device, Tensor, TensorInfo
from clvet.fixtures import Case, OpenCLTarget
from clvet.reference.bounds import Arithmetic
from clvet.validation.bench import transfer
from clvet.validation.bench.checker import Checker, WrongResult
from clvet.validation.bench.kernels import KernelTimer
from clvet.validation.bench.method import MOST_SETS, Method, train_length
from clvet.validation.bench.problems import narrowed, of_operators, stock_rows
from clvet.validation.bench.sample import Sample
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
    inputs = {name: sample.whole(name) for name in sample.inputs}
    return case.fixture.reference(case, inputs)["dst"]


def check(case, sample, output):
    tensor = Tensor.from_numpy(output, case.dst.layout)
    transfer.check("dst", tensor, sample, Checker(sample, Arithmetic()))


def test_the_stock_rows_are_distinct_and_accepted():
    every = stock_rows(128)
    assert len({row.case for row in every}) == len({row.label for row in every}) == 128
    assert [row.label for row in [*every, *stock_rows(1)] if OpenCLTarget().refusal(row.case)] == []
    rows = of_operators(every, ["pool", "resample"])
    assert Counter(row.group for row in rows) == {"main": 54, "generality": 10}
    assert all(row.case.dst.dtype is row.case.src.dtype for row in rows)
    shapes = {row.label: row.case.src.shape for row in rows}
    assert shapes["global_avg/qasymm8/nhwc"] == (512, 2048, 7, 7)
    assert shapes["antialias/float16/nchw"] == (16, 3, 1080, 1920)


def test_a_generality_row_brings_its_nearest_row():
    labels = [row.label for row in narrowed(stock_rows(8), "bfloat16 and nhwc")]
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
    transfer.upload(src, sample, "src")
    np.testing.assert_array_equal(src.numpy(), sample.whole("src"))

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


CUT = {
    "matmul/batch:5/m:9/k:4/n:11/b_batch:none/bias:true/post_ops:add_channel+sum_1": (3, 7, 7),
    "matmul/batch:5x2/a_batch:5x1/m:9/k:8/n:11/b_dtype:uint4/b_quant:block4+zp": (5, 2, 7, 7),
    "conv/shape:4x2x3x3/filters:9/window:2/bias:true": (3, 7, 2, 2),
    "conv/shape:4x8x3x3/filters:16/groups:8/window:2": (3, 14, 2, 2),
    "conv_transpose/shape:4x16x3/filters:8/groups:8/window:2": (3, 7, 4),
    "attention/batch:8/h:10/hk:5/l:3/s:4/d:2/dv:2/causal:top_left": (7, 6, 3, 2),
    "softmax/shape:4x8x9/axis:1": (3, 8, 7),
    "layer_norm/shape:4x8x9/axes:2/weight:true": (3, 8, 9),
    "group_norm/shape:4x8x9/groups:2": (3, 8, 9),
    "reduce/kind:sum/shape:8x4x9/axis:0": (3, 7),
    "scan/kind:sum/shape:4x9": (3, 9),
    "binary/kind:add/shape:4x9/b_shape:9": (3, 9),
}


@pytest.mark.usefixtures("few_planes")
@pytest.mark.parametrize("id", CUT)
def test_an_operator_is_cut_only_where_its_slices_are_independent(id):
    case = Case.parse(id)
    sample = Sample.of(case, 0)
    assert sample.case.dst.shape == CUT[id]
    output = right_output(case, sample)
    check(case, sample, output)
    output.flat[-1] += 1
    with pytest.raises(WrongResult, match=re.escape(f"dst{[n - 1 for n in output.shape]}")):
        check(case, sample, output)


def test_long_attention_is_judged_on_some_queries(monkeypatch):
    case = Case.parse("attention/batch:1/h:4/hk:2/l:300/s:310/d:2/dv:2/causal:bottom_right/window:200_0")
    monkeypatch.setattr(type(case.fixture), "most_terms", 1)
    sample = Sample.of(case, 0)
    assert Checker(sample, Arithmetic()).expected.shape == (1, 2, 64, 2)
    check(case, sample, right_output(case, sample))
    with pytest.raises(WrongResult):
        check(case, sample, right_output(case.replace(causal="top_left"), sample))


@pytest.mark.parametrize(
    ("id", "nbytes", "operations"),
    [
        ("matmul/m:2/k:8/n:3/dtype:float16/b_dtype:int4/b_quant:block4", 32 + 12 + 12 + 12, 2 * 2 * 8 * 3),
        ("conv/shape:1x4x5/filters:2/groups:2/window:3/stride:2", 4 * (20 + 12 + 4), 2 * 4 * 2 * 3),
        ("attention/batch:1/h:2/hk:1/l:3/s:3/d:4/dv:1/causal:top_left", 4 * (24 + 12 + 3 + 6), 2 * 2 * 6 * 5),
        ("reduce/kind:sum/shape:3x5", 4 * (15 + 3), 0),
    ],
)
def test_an_operator_gives_its_bytes_and_operations(id, nbytes, operations):
    case = Case.parse(id)
    assert (case.fixture.bytes_moved(case), case.fixture.operations(case)) == (nbytes, operations)


def test_a_floor_is_the_larger_of_two_times(tmp_path):
    saved, id = tmp_path / "out.json", "matmul/m:70/k:90/n:80/b_storage:transposed"
    assert main(["bench", "--case", id, "--json", str(saved), *QUICK]) == 0
    data = json.loads(saved.read_text())
    (row,) = data["rows"]
    times = row["bytes"] / data["copy_rate"], 2 * 70 * 90 * 80 / data["compute_rates"]["float32"]
    assert row["floor_ms"] == pytest.approx(max(times) / 1e6)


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
        (["-k", "nothing"], "none of the 128 rows"),
        (["--peers", "caffe"], "'caffe'"),
        (["--compare", "missing.json"], "missing.json"),
        (["--json", "."], "cannot be written"),
    ],
)
def test_bad_options_are_refused_before_any_work(words, cause, capsys):
    assert main(["bench", *words]) == 2
    assert cause in capsys.readouterr().err
