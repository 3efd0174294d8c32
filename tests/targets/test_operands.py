"""Targets of an operator with several operands: what they get, and what they may declare."""

import pickle

import pytest

from clvet.compute import Precision
from clvet.fixtures import Case, TargetError, load_target, run_case
from clvet.validation.cli import main
from clvet.validation.errors import UsageError
from clvet.validation.judge import judge
from clvet.validation.mutation.population import on_cpu
from clvet.validation.reports.combining import merge
from clvet.validation.reports.report import Report, Station
from clvet.validation.running.settings import Settings
from clvet.validation.selection import select

SMALL = "matmul/m:3/k:64/n:5"
PLAIN = "def matmul(a, b): return a @ b"
ROUNDING = "def matmul(a, b): return a.astype(np.float16).astype(np.float32) @ b"


@pytest.fixture
def target(tmp_path):
    def load(text, **options):
        path = tmp_path / f"target{len(list(tmp_path.iterdir()))}.py"
        path.write_text(f"import numpy as np\n{text}\n")
        return load_target(str(path), **options)

    return load


def verdict(target, id):
    case = target.adapt(Case.parse(id))
    assert case == Case.parse(id)
    assert target.refusal(case) is None
    return judge(run_case(case, target))


def test_optional_operands_come_by_keyword_and_are_guarded(target):
    text = """
def matmul(a, b, out, beta, bias=None, c=None):
    out[...] = a @ b + (0 if bias is None else bias) + (beta * c if beta else 0)
"""
    id = "matmul/beta:0.5/m:3/k:64/n:5/bias:true/c:true"
    assert [verdict(target(text), x).status for x in (SMALL, id)] == ["passed"] * 2
    for name in ("a", "b", "bias", "c"):
        assert verdict(target(f"{text}    {name} += 1"), id).findings == ("input-changed",)
    assert verdict(target(text.replace("out[...] = a", "out[1:] = a[1:]")), SMALL).findings == ("unwritten",)
    assert target(PLAIN).refusal(Case.parse(f"{SMALL}/bias:true")).rule == "unsupported-bias"


def test_storage_and_empty_are_opted_in_to(target):
    plain = target(PLAIN)
    assert plain.adapt(Case.parse(f"{SMALL}/b_storage:transposed")).id == SMALL
    assert plain.refusal(Case.parse("matmul/m:3/k:0/n:5")).rule == "unsupported-empty"
    assert any("Left untried" in note and "transposed" in note for note in plain.describe().notes)
    supports = "SUPPORTS = {'storage': ['transposed', 'sliced'], 'empty': True}\n"
    dense = "def matmul(a, b): return a @ np.lib.stride_tricks.as_strided(b, strides=(4 * b.shape[1], 4))"
    for kind in ("transposed", "sliced"):
        id = f"{SMALL}/b_storage:{kind}"
        assert [verdict(target(supports + text), id).status for text in (PLAIN, dense)] == [
            "passed",
            "failed",
        ]
    for id in ("matmul/m:3/k:0/n:5", "matmul/m:0/k:2/n:5"):
        assert verdict(target(supports + PLAIN), id).status == "passed"


WEIGHTS = "matmul/m:3/k:64/n:32/b_dtype:uint4/b_quant:block32+zp"
PACKED = """
SUPPORTS = {"b_dtype": ["uint4"], "b_quant": ["block32+zp"], "packing": [2, 32]}
def matmul(a, b, b_quant, packing):
    runs = b.reshape(len(b), -1, 1, packing // 2)
    return a @ b_quant.dequantize(np.concatenate([runs & 15, runs >> 4], 2).reshape(len(b), -1))
"""


@pytest.mark.parametrize("id", [WEIGHTS, f"{WEIGHTS}/packing:32"])
def test_four_bit_weights_come_packed_to_a_function_that_asks(target, id):
    assert verdict(target(PACKED), id).status == "passed"
    assert verdict(target(PACKED.replace("runs & 15, runs >> 4", "runs >> 4, runs & 15")), id).wrong
    assert verdict(target(PACKED.replace("    runs =", "    b_quant.scale[0] = 0\n    runs =")), id).findings


def test_tensors_of_fp8_and_four_bits(target):
    pytest.importorskip("torch")
    fp8 = """
import torch
DEVICE, SUPPORTS = "cpu", {"dtype": ["float8_e4m3fn"], "dst_dtype": ["float32"]}
def matmul(a, b, out):
    assert a.dtype == b.dtype == torch.float8_e4m3fn
    torch.matmul(a.float(), b.float(), out=out)
"""
    assert verdict(target(fp8), f"{SMALL}/dtype:float8_e4m3fn/dst_dtype:float32").status == "passed"
    codes = """
DEVICE, SUPPORTS = "cpu", {"b_dtype": ["int4"], "b_quant": ["channel"]}
def matmul(a, b, b_quant): return a @ (b.float() * b_quant.scale)
"""
    assert verdict(target(codes), f"{SMALL}/b_dtype:int4/b_quant:channel").status == "passed"


def test_a_precision_is_declared_in_the_file_or_outside_and_travels(target):
    assert verdict(target(ROUNDING), SMALL).status == "failed"
    stated = target(f"PRECISION = {{'operands': 'float16'}}\n{ROUNDING}")
    given = target(ROUNDING, precision={"operands": "float16"})
    for loose in (stated, given, pickle.loads(pickle.dumps(given))):
        assert verdict(loose, SMALL).status == "passed"
    strict = target(f"PRECISION = {{'operands': 'float16'}}\n{ROUNDING}", precision={"operands": "float32"})
    assert verdict(strict, SMALL).status == "failed"
    with pytest.raises(TargetError, match="PRECISION: a precision has no field 'operand'"):
        target(f"PRECISION = {{'operand': 'tf32'}}\n{PLAIN}")
    for device in (None, "oclgrind"):
        kernels = load_target(None, device, {"operands": "tf32"})
        assert pickle.loads(pickle.dumps(kernels)).precision == Precision("tf32")
    assert on_cpu(load_target(None, None, {"operands": "tf32"}), None).precision == Precision("tf32")
    settings = Settings.loads(Settings(precision=(("operands", "tf32"),)).dumps())
    assert "--precision=operands=tf32" in settings.command(None)


def test_shards_of_two_precisions_are_not_one_run():
    def shard(number, *notes):
        return str(number), Report(
            stations=[Station("mine", notes=notes)], shards=[f"{number}/2"], selection="x"
        )

    note = "Declared precision: Precision(operands='tf32')."
    assert not merge([shard(1, note), shard(2, note)]).problems
    assert "no report of shard 2/2 of mine" in merge([shard(1), shard(2, note)]).problems


def test_shipped_rows_are_fitted_to_listed_extents_and_types(target):
    narrow = target(f"SUPPORTS = {{'k': [64], 'batch': [()], 'n': lambda n: n % 8 == 0}}\n{PLAIN}")
    cases = [entry.case for entry in select(target=narrow, operators=["MatMul"]).entries]
    assert len(cases) > 100
    assert {(case.inputs["b"].shape[:-1], case.values["n"] % 8) for case in cases} == {((64,), 0)}
    with pytest.raises(UsageError, match="--operator: there is no operator 'gemm'"):
        select(target=narrow, operators=["gemm"])


KERNEL = """
from clvet.compute import Claims, Kernel
class Mine(Kernel):
    operator, source, entry = "matmul", "mine.cl", "mine"
    claims = Claims(batch=[()], alpha=1, bias=[True])
    def arguments(self, problem):
        return [*super().arguments(problem), np.int32(problem.extents["k"])]
    def global_size(self, problem):
        return problem.dst.shape
"""
SOURCE = """
kernel void mine(global const float *a, global const float *b, global const float *bias,
                 global float *c, int k)
{
    size_t i = get_global_id(0), j = get_global_id(1), n = get_global_size(1);
    float sum = 0;
    for (int p = 0; p < k; p++)
        sum += a[i * k + p] * b[p * n + j];
    c[i * n + j] = sum + bias[j];
}
"""


def test_a_users_kernel_gets_the_cases_that_it_claims(target, tmp_path):
    (tmp_path / "mine.cl").write_text(SOURCE)
    mine = target(KERNEL)
    cases = [entry.case for entry in select(target=mine).entries]
    assert len(cases) > 300
    assert {(tuple(case.inputs), case.src.dtype, len(case.dst.shape)) for case in cases} == {
        (("a", "b", "bias"), "float32", 2)
    }
    small = [case for case in cases if case.size < 3000][::8]
    assert {judge(run_case(case, mine)).status for case in small} == {"passed"}
    with pytest.raises(TargetError, match="rank counts spatial axes"):
        target(KERNEL.replace("alpha=1", "rank=2"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "# operator,shape: a remark\nname,operator,m,k,n,b_batch\n#1 head,MatMul,3,64,5,\n"),
        ("a.csv", "operator;shape;kind;m;k;n\nmatmul;;;3;64;5\n;1x1x4;max\n"),
        ("a.toml", 'version = 1\n[[suite]]\noperator = "matmul"\naxes = {m = 3, k = [7, 64], n = 5}\n'),
    ],
)
def test_case_files_hold_products(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert SMALL in [entry.id for entry in select([tmp_path / name]).entries]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "m,k,n\n1,2,3\n", "no header has a column shape or operator"),
        ("a.csv", "operator,m,k,n\n,1,2,3\n", "a.csv:2: names no operator"),
        ("a.csv", 'operator,m,note\nmatmul,1,"a\nmatmul,2,b"\n', "a quote joins these rows"),
        ("a.toml", "version = 1\n[[suite]]\naxes = {m = 3, k = 7, n = 5}\n", "names no operator"),
    ],
)
def test_a_file_of_products_must_name_its_operator(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        select([tmp_path / name])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--operator", "batch_norm"], "no stock rows for batch_norm"),
        (["--case", f"{SMALL}/a_storage:sliced"], "no storage but"),
    ],
)
def test_bench_says_what_it_cannot_time(words, message, capsys, monkeypatch):
    monkeypatch.setenv("POCL_AFFINITY", "0")
    assert main(["bench", *words]) == 2
    assert message in capsys.readouterr().err
