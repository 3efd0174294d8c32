"""Convolution's precommit suites, fitted to users' targets, fail wrong kernels and pass right ones.

With CLVET_EVERY_CASE=1, the right ones run every case, and every narrow target is tried.
"""

import os
from dataclasses import replace
from functools import cache
from types import ModuleType

import conv_forms as forms
import numpy as np
import pytest

from clvet.compute import Claims, Kernel, Rule
from clvet.datasets.matrices import EDGES
from clvet.fixtures import Case, OpenCLTarget, run_case
from clvet.fixtures.targets.functions.target import FunctionTarget
from clvet.validation.diagnosis import cause, diagnose
from clvet.validation.diagnosis.rationing import Diagnoser
from clvet.validation.judge import judge
from clvet.validation.reports import group_failures
from clvet.validation.repro.shrinker import Shrinker
from clvet.validation.repro.trial import try_case
from clvet.validation.selection import expand, shipped_suites

STEP = 1 if os.environ.get("CLVET_EVERY_CASE") else 13
OPERATORS = ["conv", "conv_transpose"]
BYTES = {"dtype": ["int8", "uint8"], "w_dtype": ["int8", "uint8"], "w_quant": lambda _: True}


def target_of(functions, precision=None, **supports):
    module = ModuleType("target")
    vars(module).update(functions, SUPPORTS=supports, PRECISION=precision, __file__=__file__)
    return FunctionTarget(module)


def cases_of(target, operator, *functions):
    """Naming functions of the suite only saves time."""
    suites = (s for s in shipped_suites() if (s.operator.name, s.mode) == (operator, "precommit"))
    suites = (s for s in suites if s.attribute.endswith(functions or ""))
    cases = dict.fromkeys(entry.case for suite in suites for entry in expand(suite, target).entries)
    return sorted(cases, key=lambda case: case.size + case.dst.size)


@cache
def float_cases(operator, dtype):
    functions = ("long_sums", "types") if dtype == "float16" else ()
    return cases_of(target_of(forms.functions(forms.right), dtype=dtype), operator, *functions)


def first_catch(target, cases):
    return next((case for case in cases if judge(run_case(case, target)).status == "failed"), None)


def likeliest_first(name, cases):
    """The order only saves time."""
    hints = {
        "long": lambda c: c.fixture.fill_spec(c).terms >= 4096,
        "groups": lambda c: c.info.groups > (65_535 if "65" in name else 1),
        "65,535": lambda c: c.dst.shape[int(name[-1])] > 65_535,
        "many channels": lambda c: c.src.shape[1] > 64,
        "most 32": lambda c: np.max(c.values["padding"]) > 32,
    }
    wanted = next((hint for word, hint in hints.items() if word in name), lambda c: c.dst.size > 40)
    return sorted(cases, key=lambda case: not wanted(case))


@pytest.mark.parametrize("operator", OPERATORS)
def test_right_forms_pass(operator):
    others = {}

    def every_form(x, w, bias, **options):
        others.update({name: form(x, w, bias, **options) for name, form in forms.RIGHT.items()})
        return others["im2col"]

    target = target_of(forms.functions(every_form), dtype=["float32", "float16", "bfloat16"], rank=[1, 2, 3])
    cases, weak = cases_of(target, operator)[::STEP], 0
    for case in cases:
        run = run_case(case, target)
        weak += judge(run).status == "weak"
        for name, got in others.items():
            assert run.bounds["dst"].contains(got.astype(case.dst.dtype.numpy)).all(), (name, case)
    assert weak <= -(-len(cases) // 100)


@pytest.mark.parametrize(
    ("operator", "dtype", "name", "fault"),
    [
        pytest.param(operator, dtype, name, fault, id=f"{operator}-{dtype}-{name}")
        for operator, own in zip(OPERATORS, (forms.CONV_FAULTS, forms.TRANSPOSE_FAULTS), strict=True)
        for dtype, faults in (("float32", forms.FAULTS | own), ("float16", forms.HALF_FAULTS))
        for name, fault in faults.items()
    ],
)
def test_a_fault_is_caught(operator, dtype, name, fault):
    cases = likeliest_first(name, float_cases(operator, dtype))
    case = first_catch(target_of(forms.functions(fault), dtype=dtype), cases)
    assert case
    assert not first_catch(target_of(forms.functions(forms.right), dtype=dtype), [case])


def test_integers_pass_and_their_faults_are_caught():
    cases = cases_of(
        target_of(forms.quantized(), **BYTES), "conv", *() if STEP == 1 else ("long_sums", "types")
    )
    assert not first_catch(target_of(forms.quantized(), **BYTES), cases[::STEP])
    for fault in ("padding with the code 0, not the zero point", "the first scale of w used for all"):
        target = target_of(forms.quantized(fault), **BYTES)
        case = first_catch(target, [c for c in cases if c.values["w_quant"] and c.dst.size > 100])
        assert cause(diagnose(run_case(case, target))) == fault
    unscaled = [case for case in cases if case.dst.dtype == "int32"]
    for fault in ("saturating pairs", "sums in float32"):
        likeliest = sorted(unscaled, key=lambda case: case.values["fill"] not in ("large", "one_signed"))
        assert first_catch(target_of(forms.quantized(fault), **BYTES), likeliest), fault


def least(x, w):
    return np.einsum("ncyxij,kcij->nkyx", forms.windows_of(x, w.shape[2:], (1, 1), (1, 1)), w)


def test_three_lines_get_every_edge_and_limit():
    cases = cases_of(target_of({"conv": least}), "conv")
    assert len(cases) >= 600
    for axis in range(4):
        assert {case.src.shape[axis] for case in cases} >= set(EDGES[1:])
        assert max(case.dst.shape[axis] for case in cases) > 65_536
    assert max(case.dst.size for case in cases) > 2**20


def kernel(*rules, **claims):
    attributes = {"operator": "conv", "source": __file__, "entry": "conv", "claims": Claims(**claims)}
    attributes["rules"] = [Rule(f"own-{n}", rule, "is narrow") for n, rule in enumerate(rules)]
    return OpenCLTarget(kernels=[type("Narrow", (Kernel,), attributes)])


def function(**supports):
    return target_of(forms.functions(forms.right), **supports)


def ragged(problem):
    return problem.src.shape[1] % 16 or problem.dst.shape[1] % 16


NARROW = {
    "3x3 at stride 1": (lambda: function(window=[3], stride=[1], dilation=[1], padding=[1], groups=[1]), 500),
    "depthwise": (lambda: function(group_channels=[1], group_filters=[1]), 250),
    "in 16s": (lambda: function(shape=lambda s: s[1] % 16 == 0, filters=lambda k: k % 16 == 0), 250),
    "a kernel, 3x3 in 16s": (lambda: kernel(ragged, rank=2, window=3, stride=1, groups=1), 200),
    "a kernel, depthwise in 16s": (
        lambda: kernel(
            ragged, lambda p: not p.src.shape[1] == p.info.groups == p.dst.shape[1], layout="nhwc"
        ),
        200,
    ),
}


@pytest.mark.parametrize("name", NARROW if STEP == 1 else ["depthwise", "a kernel, 3x3 in 16s"])
def test_a_narrow_target_gets_cases_of_every_fill(name):
    target, fewest = NARROW[name]
    cases = cases_of(target(), "conv")
    assert len(cases) >= fewest
    assert {case.values["fill"] for case in cases} == set(cases[0].fixture.fills)
    assert max(case.src.shape[1] for case in cases) > 65_535
    if "depthwise" in name:
        assert all(case.src.shape[1] == case.info.groups == case.dst.shape[1] for case in cases)


GEOMETRY = "shape:2x6x9x8/filters:4/window:3x2/stride:2x3/padding:2_1x0_1/dilation:1x2/groups:2/fill:exact"


@pytest.mark.parametrize(
    ("axes", "name"),
    [
        *((operator, "a flipped window") for operator in OPERATORS),
        *((operator, "begin and end padding swapped") for operator in OPERATORS),
        *((operator, "groups of interleaved channels") for operator in OPERATORS),
        ("conv", "padding that repeats the edge"),
        *(("conv_transpose/output_padding:1x0", name) for name in forms.TRANSPOSE_FAULTS),
    ],
)
def test_a_mistake_is_named(axes, name):
    fault = (forms.FAULTS | forms.CONV_FAULTS | forms.TRANSPOSE_FAULTS)[name]
    run = run_case(Case.parse(f"{axes}/{GEOMETRY}"), target_of(forms.functions(fault)))
    assert cause(diagnose(run)) == name


def causes(conv, precision=None):
    target, diagnoser, verdicts = target_of({"conv": conv}, precision), Diagnoser(), []
    for channels in (3, 64):
        for fill in ("exact", "random", "sparse", "nonfinite", "cancelling"):
            run = run_case(Case.parse(f"conv/shape:2x{channels}x9x10/filters:4/window:3/fill:{fill}"), target)
            verdicts.append(replace(judge(run), diagnosis=diagnoser(run, "")))
    return group_failures(verdicts)


@pytest.mark.parametrize("conv", [forms.by_winograd, forms.by_fft])
def test_a_transform_is_named_and_passes_once_declared(conv):
    (group,) = causes(conv)
    assert "Winograd or FFT" in group.title
    assert 'PRECISION = {"convolution": "transform"}' in "".join(group.verdicts[0].diagnosis)
    assert not causes(conv, {"convolution": "transform"})


def test_tf32_and_a_lost_term_are_not_taken_for_a_transform():
    (group,) = causes(lambda x, w: least(*(forms.shortened(a, 10, True) for a in (x, w))))
    assert "TF32" in group.title
    lost = causes(lambda x, w: least(x, w * (np.arange(w[0].size) != 13).reshape(w.shape[1:])))
    assert lost
    assert not any("Winograd" in group.title for group in lost)


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_failure_shrinks(operator):
    target = target_of(forms.functions(forms.FAULTS["groups of interleaved channels"]), rank=[1, 2])
    case = Case.parse(f"{operator}/{GEOMETRY}/bias:true").replace(shape=(2, 12, 9, 8), groups=4, filters=8)
    first = try_case(case, case.fixture.inputs(case, 0), target)

    def attempt(case, inputs):
        trial = try_case(case, inputs, target)
        return trial if trial.symptom == first.symptom else None

    shrinker = Shrinker(first, target, attempt, 0, 600)
    assert shrinker.run()
    assert shrinker.steps[-1][0] == case.fixture.case(
        {
            "shape": "1x4x1",
            "filters": 2,
            "window": 1,
            "groups": 2,
            "fill": shrinker.steps[-1][0].values["fill"],
        }
    )
