"""Matmul's precommit suite, fitted to users' targets, fails wrong products and passes right ones.

With CLVET_EVERY_CASE=1, every narrow target is tried in every float type, and every case is run.
"""

import os
from collections import Counter
from dataclasses import replace
from functools import cache, partial
from types import ModuleType

import numpy as np
import product_faults as faults
import pytest

from clvet.compute.dtypes import DType
from clvet.datasets.matrices import EDGES
from clvet.fixtures import load_target, run_case
from clvet.fixtures.targets.functions.target import FunctionTarget
from clvet.validation.judge import judge
from clvet.validation.selection import expand, shipped_suites

EVERYTHING = bool(os.environ.get("CLVET_EVERY_CASE"))
FLOATS = ["float32", "float16", "bfloat16"]
FP8 = ["float8_e4m3fn", "float8_e5m2"]
BYTES = {"dtype": ["int8", "uint8"], "b_dtype": ["int8"], "dst_dtype": ["int32"]}
LENGTHS = (64, 4096, 65_536)


def multiples(factor, names):
    return dict.fromkeys(names, lambda extent: extent % factor == 0)


NARROW = {
    "any": {},
    "K in 16s": multiples(16, "k"),
    "K in 128s": multiples(128, "k"),
    "all in 16s": multiples(16, "mkn"),
    "all in 128s": multiples(128, "mkn"),
    "2D": {"batch": lambda batch: not batch},
    "M of 1": {"m": [1]},
    "M of 1, by a test": {"m": lambda m: m == 1},
}


def target_of(function, **supports):
    module = ModuleType("target")
    vars(module).update(matmul=function, SUPPORTS=supports, __file__=__file__)
    return FunctionTarget(module)


def cases_of(target, function=""):
    """The smallest first. Naming a function of the suite only saves time."""
    suites = (s for s in shipped_suites() if (s.operator.name, s.mode) == ("matmul", "precommit"))
    entries = (e for s in suites if s.attribute.endswith(function) for e in expand(s, target).entries)
    cases = dict.fromkeys(entry.case for entry in entries)
    return sorted(cases, key=lambda case: case.size + case.dst.size)


def in_single(a, b):
    if "int" in a.dtype.name:
        return faults.wide(a, b).astype(np.int32)
    return (a.astype(np.float32) @ b.astype(np.float32)).astype(a.dtype)


@cache
def fitted(narrow, *dtypes, function=""):
    target = target_of(in_single, **NARROW[narrow], **({"dtype": dtypes} if dtypes else BYTES))
    return target, cases_of(target, function)


def uncaught(target, cases, wrong, corner=6):
    """Each fault is put into one corner of the target's right output, so that all share a case's bounds."""
    wrong = dict(wrong)
    for case in cases:
        run = run_case(case, target)
        assert judge(run).status != "failed", case
        a, b = (run.inputs[name].reshape(-1, *case.inputs[name].shape[-2:])[0] for name in "ab")
        wide = np.float32 if case.src.dtype.is_float else np.int64
        a, b = a[:corner].astype(wide), b[:, :corner].astype(wide)
        for name, fault in list(wrong.items()):
            got = run.outputs["dst"].copy()
            with np.errstate(all="ignore"):
                got.reshape(-1, *got.shape[-2:])[0, :corner, :corner] = fault(a, b)
            if judge(replace(run, outputs={"dst": got})).status == "failed":
                del wrong[name]
        if not wrong:
            break
    return list(wrong)


def assert_long_sums_tell(target, cases, dtype, lengths):
    wrong = faults.float_faults(DType(dtype).digits) if "float" in dtype else faults.lost_terms()
    # The order only saves time.
    order = {"sparse": 0, "cancelling": 1} if "float" in dtype else {}
    for k in lengths:
        own = [case for case in cases if (case.values["k"], case.src.dtype) == (k, dtype)]
        assert not uncaught(target, sorted(own, key=lambda c: order.get(c.values["fill"], 2)), wrong), k


def statuses(target, cases):
    return Counter(judge(run_case(case, target)).status for case in cases)


@pytest.mark.parametrize(
    "supports",
    [{}, {"dtype": "float16"}, {"dtype": "bfloat16"}, {"dtype": "int8", "dst_dtype": "int32"}],
    ids=str,
)
def test_three_lines_get_500_cases_and_pass(supports):
    target = target_of(in_single, **supports)
    cases = cases_of(target)
    counts = statuses(target, cases if EVERYTHING or not supports else cases[::4])
    assert len(cases) >= 500
    assert not counts["failed"]
    assert counts["weak"] < counts.total() / 100
    for name in "mkn":
        assert {case.values[name] for case in cases} >= set(EDGES)
        assert max(case.values[name] for case in cases) > 65_536
    assert max(np.prod(case.values["batch"]) for case in cases) > 65_536
    assert max(case.dst.size for case in cases) > 2**20


@pytest.mark.parametrize("dtype", [*FLOATS, *FP8, "float64"])
def test_a_fault_at_one_length_is_caught_in_every_float_type(dtype):
    assert_long_sums_tell(*fitted("any", *FLOATS, *FP8, "float64", function="long_sums"), dtype, LENGTHS)


@pytest.mark.parametrize("narrow", list(NARROW)[1:])
def test_a_fault_at_one_length_is_caught_in_a_narrow_target(narrow):
    target, cases = fitted(narrow, *FLOATS)
    assert len(cases) >= (300 if narrow == "all in 128s" else 500)
    lengths = LENGTHS["128" in narrow :]
    assert {(case.values["k"], case.src.dtype, case.values["fill"]) for case in cases} >= {
        (k, dtype, fill) for k in lengths for dtype in FLOATS for fill in ("exact", "sparse", "cancelling")
    }
    for dtype in FLOATS if EVERYTHING else FLOATS[:1]:
        assert_long_sums_tell(target, cases, dtype, lengths)


@pytest.mark.parametrize("narrow", NARROW)
@pytest.mark.parametrize("dtype", BYTES["dtype"])
def test_saturating_pairs_are_caught(narrow, dtype):
    target, cases = fitted(narrow, function="test_types")
    own = [c for c in cases if (c.src.dtype, c.values["fill"], c.values["k"] % 2) == (dtype, "large", 0)]
    assert not uncaught(target, own, {"pairs": faults.saturating_pairs})


@pytest.mark.parametrize("dtype", BYTES["dtype"])
def test_a_lost_term_is_caught_in_integers(dtype):
    assert_long_sums_tell(*fitted("any", function="long_sums"), dtype, LENGTHS)


@pytest.mark.parametrize("narrow", NARROW)
def test_a_non_finite_value_that_leaks_is_caught(narrow):
    target, cases = fitted(narrow, *FLOATS)
    leaks = {"columns": faults.reads_the_next_column}
    leaks |= {} if narrow.startswith("M of 1") else {"rows": faults.reads_the_next_row}
    for dtype in FLOATS:
        own = [case for case in cases if (case.src.dtype, case.values["fill"]) == (dtype, "nonfinite")]
        assert not uncaught(target, own, leaks, corner=None), dtype


def is_caught(matmul, function, **supports):
    target = target_of(matmul, **supports)
    return any(judge(run_case(case, target)).status == "failed" for case in cases_of(target, function))


def reads_c(a, b, c, beta):
    return a @ b + (0 if c is None else np.float32(beta) * c)


def as_if_dense(x):
    return np.lib.stride_tricks.as_strided(x, strides=np.empty(x.shape, x.dtype).strides)


def overwrites_b(a, b):
    product = a @ b
    b[...] = 0
    return product


def nibbles(swapped, a, b, b_quant, packing):
    runs = b.reshape(*b.shape[:-1], -1, packing // 2)
    halves = (runs & 15, runs >> 4)[:: -1 if swapped else 1]
    codes = np.concatenate(halves, -1).reshape(*b.shape[:-1], -1)
    return (a.astype(np.float32) @ b_quant.dequantize(codes)).astype(a.dtype)


@pytest.mark.parametrize("narrow", NARROW if EVERYTHING else ["all in 16s", "M of 1"])
def test_misuse_of_operands_is_caught(narrow):
    caught = partial(is_caught, **NARROW[narrow])
    assert caught(reads_c, "post_ops")
    assert caught(overwrites_b, "test_batches")
    for kind in ("transposed", "sliced"):
        assert caught(lambda a, b: a @ as_if_dense(b), "test_storage", storage=[kind])
    if not narrow.startswith("M of 1"):
        assert caught(lambda a, b: as_if_dense(a) @ b, "test_storage", storage="sliced")


@pytest.mark.parametrize("packing", [2, 32])
def test_swapped_nibbles_are_caught(packing):
    supports = {"dtype": "float16", "b_dtype": "uint4", "b_quant": "block32+zp", "packing": packing}
    right = target_of(partial(nibbles, False), **supports)
    cases = cases_of(right, "test_types")[:40]
    assert statuses(right, cases) == {"passed": 40}
    assert statuses(target_of(partial(nibbles, True), **supports), cases)["failed"] > 20


def test_right_forms_pass_in_every_type():
    forms = [{"form": form} for form in faults.RIGHT_SUMS.values()] + [{"folds": True}]
    others = []

    def matmul(a, b, alpha, beta, a_quant, b_quant, dst_dtype, dst_quant, bias=None, c=None):
        arguments = a, b, bias, c, alpha, beta, a_quant, b_quant, dst_dtype, dst_quant
        others[:] = (faults.whole_matmul(*arguments, **form) for form in forms)
        return others[0]

    free = dict.fromkeys(("dtype", "b_dtype", "a_quant", "b_quant"), lambda _: True)
    target = target_of(matmul, **free, empty=True)
    cases, weak = cases_of(target), 0
    assert {case.inputs["b"].dtype for case in cases} >= {*FLOATS, *FP8, "int8", "uint8", "int4", "uint4"}
    for case in cases if EVERYTHING else cases[::3]:
        run = run_case(case, target)
        weak += judge(run).status == "weak" and case.dst.dtype != "float64"
        for form, got in zip(forms, others, strict=True):
            assert run.bounds["dst"].contains(got).all(), (case, form)
    assert weak < len(cases) / 300


GEMM = """
__kernel void gemm(__global const float *a, __global const float *b, __global float *dst, int k, int n) {
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int at = 0; at < k; at += 16)
        for (int i = at; i < at + 16; i++)
            sum += a[row * k + i] * b[i * n + column];
    dst[row * n + column] = sum;
}
"""
GEMM_TARGET = """
import numpy as np
from clvet.compute import Claims, Kernel, Rule

class Gemm(Kernel):
    operator, source, entry = "matmul", "gemm.cl", "gemm"
    claims = Claims(dtype="float32", batch=[()], alpha=1)
    rules = [Rule("whole-steps", lambda p: p.extents["k"] % 16, "takes K in steps of 16")]

    def arguments(self, problem):
        return [*super().arguments(problem), *(np.int32(problem.extents[name]) for name in "kn")]

    def global_size(self, problem):
        return problem.dst.shape[::-1]
"""


def test_a_users_opencl_kernel_gets_cases_that_tell(tmp_path):
    (tmp_path / "gemm.cl").write_text(GEMM)
    (tmp_path / "gemm.py").write_text(GEMM_TARGET)
    target = load_target(str(tmp_path / "gemm.py"))
    cases = cases_of(target)
    assert len(cases) >= 400
    assert statuses(target, cases[:400:10]).keys() == {"passed"}
    assert_long_sums_tell(target, cases, "float32", LENGTHS)


def test_an_offset_meets_whole_tiles_whose_rows_are_whole_vectors_apart():
    """CLBlast once counted such an offset in vectors, on its fast path alone."""
    suites = [s for s in shipped_suites() if s.name == "matmul::test_storage" and s.mode == "precommit"]
    tiled = [row for suite in suites for row in suite.dataset if all(row[name] % 64 == 0 for name in "mkn")]
    for name in ("a", "b", "dst"):
        assert any(row.get(f"{name}_storage") == "offset" for row in tiled)
