"""A sample of the cases of a user's OpenCL kernel also runs under Oclgrind, under either command."""

import subprocess
import sys
from pathlib import Path

import pytest

from clvet.compute import Kernel
from clvet.compute.errors import NoDevice
from clvet.fixtures import Case, OclgrindTarget, OpenCLTarget, Run, load_target
from clvet.fixtures.targets import oclgrind_device
from clvet.validation.cli import main
from clvet.validation.reports.combining import merge
from clvet.validation.reports.grouping import group_failures
from clvet.validation.reports.report import Report
from clvet.validation.reports.terminal import notes_of
from clvet.validation.running import simulation
from clvet.validation.selection import select
from clvet.validation.selection.sample import sample_of
from clvet.validation.verdict import Outcome, Verdict

HERE = Path(__file__).parent
TARGET = f"""
import numpy as np
from clvet.compute import Buffer, Claims, Kernel

class Tiled(Kernel):
    operator, source, entry = "matmul", {str(HERE / "tiled.cl")!r}, "product"
    claims = Claims(batch=[()], alpha=1)
    fault = 1

    def defines(self, problem):
        return {{"FAULT": self.fault}}

    def arguments(self, problem):
        return [*map(Buffer, ("a", "b", "dst")), *(np.int32(problem.extents[name]) for name in "mnk")]

    def global_size(self, problem):
        return [-(-problem.extents[name] // 8) * 8 for name in "nm"]

    def local_size(self, problem):
        return 8, 8
"""
SUITE = """
from clvet.datasets import make
from clvet.fixtures import MatMulFixture
from clvet.validation import Mode, data_test_case, validate

@data_test_case(MatMulFixture, Mode.PRECOMMIT, make("m", [3]) * make("n", [4]) * make("k", [5, 20, 20000]))
def test_product(run):
    validate(run)
"""
RACY = "matmul/m:3/k:20/n:4"


@pytest.fixture
def installed():
    try:
        oclgrind_device.find_library()
    except NoDevice as missing:
        pytest.skip(str(missing))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(TARGET)
    (tmp_path / "test_mine.py").write_text(SUITE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(*arguments):
    main(["run", "--target=mine.py", "--json=report.json", *arguments])
    return Report.read(Path("report.json"))


def outcomes(report):
    return {v.id: (v.status, v.findings, v.simulation) for v in report.verdicts}


def checked(target, ids):
    """What Oclgrind makes of each case, without a run on a device."""
    simulator = simulation.Simulation(target)
    try:
        for case in map(Case.parse, ids):
            done, outcome = simulator.check(
                Run(case, case.fixture.inputs(case, 0), {}, {}, (), target.kernel_name(case))
            )
            yield outcome, {finding.kind for finding in done.findings}
    finally:
        simulator.close()


@pytest.mark.usefixtures("installed", "folder")
def test_a_missing_barrier_fails_by_default_in_shards_and_under_pytest():
    report = merge([(shard, run("test_mine.py", f"--shard={shard}", "-n0")) for shard in ("1/2", "2/2")])
    found = outcomes(report)
    assert found[RACY] == ("failed", ("race",), "checked")
    assert found["matmul/m:3/k:5/n:4"] == ("passed", (), "checked")
    assert (found["matmul/m:3/k:20000/n:4"], len(found)) == (("passed", (), ""), 3)
    assert "Oclgrind checked 2 sampled cases of Tiled for races and stray accesses." in notes_of(report)
    (failure,) = (verdict for verdict in report.verdicts if verdict.id == RACY)
    assert "tiled.cl:14 `sum += left[y][i] * right[i][x];`" in failure.reason
    assert report.repro(failure).endswith("--device=oclgrind")
    options = ["--clvet-target=mine.py", "--clvet-json=pytest.json"]
    subprocess.run([sys.executable, "-m", "pytest", "test_mine.py", *options], capture_output=True)
    assert outcomes(Report.read(Path("pytest.json"))) == found


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("is_off", [True, False])
def test_the_report_says_that_races_went_unchecked(monkeypatch, is_off):
    monkeypatch.setattr(oclgrind_device, "_LIBRARY", "no-such-library")
    report = run(f"--case={RACY}", *["--no-oclgrind"] * is_off)
    (note,) = (note for note in notes_of(report) if note.startswith("Races went unchecked"))
    assert (report.exit_status, ("turned off" if is_off else "apt install oclgrind") in note) == (0, True)
    assert report.rerun(report.verdicts[0]).count("--no-oclgrind") == is_off


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(("options", "stale"), [([], [1, 2, 3]), (["--no-oclgrind"], [3])])
def test_only_oclgrind_shows_that_a_known_race_is_gone(folder, options, stale):
    (folder / "mine.py").write_text(TARGET.replace("fault = 1", "fault = 0"))
    entries = ('finding = "race"', 'symptom = "memory"', 'finding = "unwritten"')
    tables = (f'[[failure]]\nreason = "why"\noperator = "matmul"\n{entry}\n' for entry in entries)
    (folder / "known.toml").write_text("version = 2\n" + "".join(tables))
    report = run("test_mine.py", "-n0", "--known-failures=known.toml", *options)
    assert report.all_problems == [
        f"every case of known failure {number} (why) passes; remove the entry" for number in stale
    ]
    assert not report.unmatched


@pytest.mark.usefixtures("installed", "folder")
def test_the_sample_of_precommit_has_several_tiles_and_several_groups():
    target = load_target("mine.py")
    entries = select(target=target).entries
    ids = sample_of(entries, target).ids
    assert ids == sample_of(entries[::-1], target).ids
    assert 10 < len(ids) < len(entries) / 3
    assert any(min(Case.parse(id).values[name] for name in "mkn") >= 32 for id in ids)
    by_size = sorted(ids, key=lambda id: (Case.parse(id).size, id))
    assert any(Case.parse(id).values["k"] > 64 for id in ids)
    target.kernels[0].fault = 2
    assert ("checked", {"race"}) in checked(target, by_size)


@pytest.mark.usefixtures("folder")
def test_only_a_users_kernels_on_a_device_are_sampled():
    target = load_target("mine.py")
    entries = select(target=target, ids=["matmul/m:200/k:400/n:200"]).entries
    assert sample_of(entries, target).notes == (
        "Races went unchecked in Tiled: no case is small enough for Oclgrind.",
    )
    entries = select(target=target, ids=[RACY]).entries
    assert sample_of(entries, target).ids == {RACY}
    for other in (OpenCLTarget(), OclgrindTarget(target.kernels)):
        assert not sample_of(entries, other).ids


class Relu(Kernel):
    operator, entry = "unary", "run"


BODIES = {
    "half h = x[0]; y[0] = h * h;": "Oclgrind cannot simulate this kernel: Unsupported float size: 2 bytes",
    "y[0] = sub_group_broadcast(x[0], 0);": "Oclgrind lacks cl_khr_fp16, sub-groups",
    "local float big[12000]; big[11999] = x[0]; y[0] = big[11999];": "checked",
    "for (volatile long i = 0; i < 1L << 32; ++i) y[0] = x[0];": "under Oclgrind, timed out after 1 s",
}


@pytest.mark.usefixtures("installed")
def test_what_oclgrind_cannot_do_fails_no_kernel(tmp_path, monkeypatch):
    kernels = [Relu() for _ in BODIES]
    for number, (kernel, body) in enumerate(zip(kernels, BODIES, strict=True)):
        kernel.name, kernel.source = f"k{number}", tmp_path / f"{number}.cl"
        pragma = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
        kernel.source.write_text(f"{pragma}kernel void run(global float *x, global float *y) {{ {body} }}")
    monkeypatch.setattr(simulation, "TIMEOUT", 1.0)
    ids = [f"unary/kind:relu/shape:1/kernel:{kernel.name}" for kernel in kernels]
    expected = [*BODIES.values(), "the kernel had used up its 5 s under Oclgrind"]
    assert list(checked(OpenCLTarget(kernels=kernels), [*ids, ids[-1]])) == [
        (text, set()) for text in expected
    ]


def test_a_pass_that_oclgrind_did_not_see_explains_no_race():
    def verdict(k, **fields):
        return Verdict(f"matmul/m:3/k:{k}/n:4", **fields)

    raced = [verdict(k, status=Outcome.FAILED, findings=("race",), simulation="checked") for k in range(1, 9)]
    (group,) = group_failures([*raced, *(verdict(k, status=Outcome.PASSED) for k in range(100, 140))])
    assert group.title == "memory misuse (race)"
