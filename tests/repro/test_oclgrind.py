"""Under Oclgrind, planted misuse of memory fails with its line, and the shipped kernels are clean."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

from clvet.compute import DST, SRC, Claims, Kernel
from clvet.compute.errors import NoDevice
from clvet.fixtures import Case, OpenCLTarget, Skip, load_target, operators, run_case
from clvet.fixtures.targets.isolation import IsolatedTarget, Sandbox
from clvet.fixtures.targets.oclgrind import OclgrindTarget
from clvet.fixtures.targets.oclgrind_device import find_library
from clvet.fixtures.targets.oclgrind_log import findings_in
from clvet.validation.judge import judge
from clvet.validation.reports.report import Report
from clvet.validation.reports.terminal import notes_of
from clvet.validation.repro import reproduce

GLOBAL = Case.parse("pool/kind:avg/shape:2x3x5x7")
STRAY_READ, NO_BARRIER, UNINITIALISED, STRAY_WRITE = 1, 2, 3, 4


class Unclean(Kernel):
    source = "unclean.cl"
    entry = "pool"
    claims = Claims(kind=["avg"])

    def __init__(self, fault=0):
        self.fault = fault

    def arguments(self, problem):
        return (SRC, DST, np.int32(problem.taps), np.int32(self.fault))

    def global_size(self, problem):
        return (4 * problem.dst.size,)

    def local_size(self, problem):
        return (4,)


@pytest.fixture(scope="module")
def simulated():
    try:
        find_library()
    except NoDevice as missing:
        pytest.skip(str(missing))
    with Sandbox() as sandbox:
        yield lambda *kernels: IsolatedTarget(OclgrindTarget(kernels or None), sandbox=sandbox)


def line_of(name, comment):
    lines = Path(__file__).with_name(name).read_text().splitlines()
    ((number, text),) = ((n, line) for n, line in enumerate(lines, 1) if line.endswith(comment))
    return f"{name}:{number} `{text.strip()}`"


@pytest.mark.parametrize(
    ("fault", "kind", "lines"),
    [
        (STRAY_READ, "out-of-bounds", [("unclean.h", "the stray read")]),
        (STRAY_WRITE, "out-of-bounds", [("unclean.cl", "the stray write")]),
        (NO_BARRIER, "race", [("unclean.cl", "the race's write"), ("unclean.cl", "the race's read")]),
        (UNINITIALISED, "uninitialised", [("unclean.cl", "the race's write")]),
    ],
)
def test_misuse_fails_with_its_line_and_leaves_the_next_case_alone(simulated, fault, kind, lines):
    verdict = judge(run_case(GLOBAL, simulated(Unclean(fault))))
    assert (verdict.status, verdict.findings) == ("failed", (kind,))
    assert all(line_of(*line) in verdict.reason for line in lines)
    assert judge(run_case(GLOBAL, simulated(Unclean()))).status == "passed"


def test_a_real_device_misses_the_stray_read():
    assert judge(run_case(GLOBAL, OpenCLTarget(kernels=[Unclean(STRAY_READ)]))).status == "passed"


def test_reports_go_on_past_a_thousand(simulated):
    target = simulated(Unclean(NO_BARRIER))
    assert "1,800 times" in judge(run_case(GLOBAL.replace(shape=(1, 600, 1)), target)).reason
    assert judge(run_case(GLOBAL, target)).findings == ("race",)


def test_a_finding_shrinks(simulated):
    smallest = reproduce(GLOBAL, simulated(Unclean(STRAY_READ))).smallest
    assert (smallest.case.size, smallest.verdict.findings) == (1, ("out-of-bounds",))


WINDOW = "pool/kind:max/window:2x3/stride:1x2/padding:1x1"
SHIPPED = {
    ("pool", "plain"): f"{WINDOW}/return_indices:true/shape:1x3x2x5/layout:b_fs_yx_fsv4",
    ("pool", "channels"): f"{WINDOW}/shape:1x17x2x3/dtype:float16/layout:nhwc/post_ops:add_full",
    ("pool", "rows"): f"{WINDOW}/return_indices:true/shape:1x1x2x37/dtype:float16",
    ("pool", "interleaved"): "pool/kind:avg/window:2x3/shape:1x3x2x9/layout:nhwc/post_ops:add_channel",
    ("pool", "reduce"): "pool/kind:max/shape:1x17x3x5/dtype:int8/layout:nhwc",
    ("pool", "planes"): "pool/kind:avg/shape:1x3x3x7/dtype:uint8",
    ("pool", "avg_fixed_divisor"): "pool/kind:avg/window:2x2/shape:1x17x2x3/dtype:int8/layout:nhwc",
    ("pool", "tables"): "pool/kind:max/size:2x3/shape:1x3x3x5",
    ("resample", "tables"): "resample/kind:cubic/size:3x4/shape:1x2x4x5",
    ("resample", "plain"): "resample/kind:linear/size:3x2/shape:1x3x2x5/layout:yxfb",
    ("resample", "channels"): "resample/kind:linear/size:3x2/shape:1x9x2x3/layout:nhwc",
    ("resample", "rows"): "resample/kind:nearest/size:3x19/shape:1x1x2x7/dtype:uint8",
    ("resample", "interleaved"): "resample/kind:linear/size:3x7/shape:1x3x2x4/layout:nhwc",
    ("resample", "separable"): "resample/kind:linear/size:2x3/antialias:true/shape:1x1x5x9",
}


def test_no_shipped_kernel_is_left_out():
    shipped = {
        (operator.name, kernel.name)
        for operator in operators()
        for kernel in OpenCLTarget().kernels_of(operator)
    }
    assert {key for key in shipped if key[0] in ("pool", "resample")} == SHIPPED.keys()


@pytest.mark.parametrize(
    "build",
    [{}, {"tuning": "cpu"}, {"tuning": "gpu", "build": "fixed"}],
    ids=["portable", "cpu", "gpu-fixed"],
)
@pytest.mark.parametrize("kernel", SHIPPED, ids="-".join)
def test_shipped_kernels_are_clean(simulated, kernel, build):
    case = Case.parse(SHIPPED[kernel]).replace(kernel=kernel[1], **build)
    verdict = judge(run_case(case, simulated()))
    assert (verdict.status, verdict.reason) == ("passed", "")


def test_large_cases_are_refused_by_a_rule_without_a_device():
    target = pickle.loads(pickle.dumps(load_target(device="Oclgrind")))
    assert target.refusal(GLOBAL) is None
    for id in ("pool/kind:max/window:2/shape:1x1x4000", "pool/kind:max/window:99/shape:1x1x999"):
        assert target.refusal(Case.parse(id)).rule == "too-large-for-oclgrind"


def test_the_report_counts_what_was_left_out():
    report = Report(0, "precommit", removed={"too-large-for-oclgrind": 1200, "empty-output": 3})
    assert notes_of(report) == ["Left out as too large for Oclgrind: 1,200 rows."]


def test_without_oclgrind_the_message_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    monkeypatch.setattr(cl, "__file__", str(tmp_path / "__init__.py"))
    with pytest.raises(NoDevice, match=r"Oclgrind is not installed.*apt install oclgrind"):
        find_library()


def test_stray_bytes_stay_out_of_a_skip():
    with pytest.raises(Skip, match=r"Unsupported argument type\Z"):
        findings_in("OCLGRIND FATAL ERROR (a.cpp:1)\nUnsupported argument type: \x02\ufffdU\n", [])


def test_what_the_simulator_cannot_run_is_skipped_and_unknown_reports_fail():
    with pytest.raises(Skip, match="Unsupported instruction: freeze"):
        findings_in(
            "\nOCLGRIND FATAL ERROR (WorkItem.cpp:1)\nUnsupported instruction: freeze\n\tKernel: k\n", []
        )
    (finding,) = findings_in("\nSomething new\n\tKernel: k\n\tDebugging information not available.\n", [])
    assert (finding.kind, finding.message) == (
        "simulator-report",
        "Oclgrind: Something new at an unknown line",
    )
