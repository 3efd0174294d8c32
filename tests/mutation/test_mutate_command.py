"""`clvet mutate` on a small kernel whose mutants have every fate."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from clvet.compute import Device
from clvet.compute.sources import read_sources
from clvet.fixtures.targets.isolation import Sandbox
from clvet.validation.cli import main
from clvet.validation.mutation import mutants_of

KERNEL = Path(__file__).with_name("kernel")
MUTANTS = mutants_of(read_sources(KERNEL / "pool.cl"))

# A part of the changed line, with the fate under the suite and under the customary method.
FATES = {
    "result - taps[i]": ("wrong", "wrong"),
    "is_max ? -0.0f": ("wrong", "survived"),
    "if (id > total)": ("wrong", "survived"),
    "far * 1": ("crashed", "crashed"),
    "left -= 0": ("timed-out", "timed-out"),
    "src - row": ("wrong", "wrong"),
    "taps[i] >= result": ("survived", "survived"),
    "result *= 0.5f": ("survived", "survived"),
    "ROW_ELEMENTS 63": ("survived", "survived"),
    "ROW_ELEMENTS >= 1000": ("uncompiled", "uncompiled"),
}


def id_of(part):
    (mutant,) = [mutant for mutant in MUTANTS if part in mutant.key.becomes]
    return mutant.id


def mutate(folder, parts, *words, kernel=KERNEL, keyword="strict"):
    chosen = [f"--mutant={id_of(part)}" for part in parts]
    common = [str(KERNEL / "suite.py"), f"--target={kernel / 'target.py'}", "-k", keyword, "-n1"]
    output = folder / "mutants.json"
    status = main(["mutate", *common, *chosen, f"--json={output}", *map(str, words)])
    return status, json.loads(output.read_text()) if output.exists() else None


def fates(report):
    return {m["id"]: (m["how"], m["customary"] and m["customary"]["how"]) for m in report["mutants"]}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mutate")
    journal = folder / "journal"
    return (*mutate(folder, FATES, "--journal", journal), journal)


def test_each_mutant_meets_its_fate(measured):
    status, report, _ = measured
    assert fates(report) == {id_of(part): fate for part, fate in FATES.items()}
    assert status == 1


def test_the_report_counts_and_places_them(measured):
    _, report, _ = measured
    counts = {
        "killed": 6,
        "wrong": 4,
        "crashed": 1,
        "timed_out": 1,
        "survived": 3,
        "speed_only": 0,
        "equivalent": 0,
        "unbuilt": 0,
        "uncompiled": 1,
    }
    assert report["summary"] == {**counts, "score": 6 / 9, "score_before_equivalents": 6 / 9}
    assert report["customary"]["killed"] == 4
    assert report["uncompiled"] == {"start.h": 1}
    by_id = {mutant["id"]: mutant for mutant in report["mutants"]}
    in_header = by_id[id_of("is_max ? -0.0f")]
    assert (in_header["file"], in_header["line"], in_header["fault"]) == ("start.h", 5, "constant")
    assert "wrote after the end" in by_id[id_of("if (id > total)")]["reason"]
    assert (by_id[id_of("result *= 0.5f")]["runs"], by_id[id_of("ROW_ELEMENTS 63")]["runs"]) == (0, 4)


def test_builds_of_their_own_give_the_same_fates(tmp_path):
    parts = ["is_max ? -0.0f", "far * 1", "taps[i] >= result"]
    _, report = mutate(tmp_path, parts, "--one-by-one", "-n2")
    assert fates(report) == {id_of(part): FATES[part] for part in parts}


def test_a_journal_spares_the_work_and_reasons_set_survivors_aside(measured, tmp_path, monkeypatch, capsys):
    monkeypatch.delattr(Sandbox, "start")
    journal = tmp_path / "journal"
    journal.write_text(measured[2].read_text() + '\n["cut off')
    entry = "[[equivalent]]\nfile = '{}'\nwithin = '{}'\nline = '{}'\nbecomes = '{}'\n"

    def with_reasons(*parts):
        keys = [mutant.key for mutant in MUTANTS if mutant.id in map(id_of, parts)]
        path = tmp_path / "equivalents.toml"
        path.write_text(
            "version = 1\n" + "".join(entry.format(*key) + "reason = 'Because.'\n" for key in keys)
        )
        return mutate(tmp_path, FATES, "--journal", journal, "--equivalents", path)

    survivors = [part for part, fate in FATES.items() if fate[0] == "survived"]
    status, report = with_reasons(*survivors)
    assert (status, fates(report)) == (0, fates(measured[1]))
    assert (report["summary"]["score"], report["summary"]["score_before_equivalents"]) == (1, 6 / 9)

    assert with_reasons(*survivors, "result - taps[i]")[0] == 1
    assert "NOT EQUIVALENT pool.cl:15 in pool" in capsys.readouterr().out


def test_other_cases_and_a_suites_own_tolerance_count(measured, tmp_path):
    journal = shutil.copy(measured[2], tmp_path)
    part = "result - taps[i]"
    assert mutate(tmp_path, [part], "--no-customary", keyword="lax")[1]["summary"]["survived"] == 1
    _, report = mutate(tmp_path, [part], "--no-customary", "--journal", journal, keyword="strict and max")
    assert (report["summary"]["survived"], report["customary"]) == (1, None)


def edited(tmp_path, old, new):
    folder = Path(shutil.copytree(KERNEL, tmp_path / "kernel"))
    (folder / "pool.cl").write_text((KERNEL / "pool.cl").read_text().replace(old, new))
    return folder


def test_a_mutant_that_does_not_build_is_not_counted_and_its_entry_is_reported(tmp_path, capsys):
    # A case label cannot be switched at run time, and one of its mutants repeats another label.
    labels = "#define ONE 1\n    switch (is_max) { case 0: case ONE: result = start(is_max); }\n    volatile"
    kernel = edited(tmp_path, "    volatile", labels)
    mutants = {m.key.becomes: m.id for m in mutants_of(read_sources(kernel / "pool.cl"))}
    ids = [mutants["#define ONE 0"], mutants["#define ONE 2"]]
    (entries := tmp_path / "equivalents.toml").write_text(
        "version = 1\n[[equivalent]]\nfile = 'pool.cl'\nwithin = 'ONE'\n"
        "line = '#define ONE 1'\nbecomes = '#define ONE 0'\nreason = 'Because.'"
    )
    words = ["--no-customary", f"--equivalents={entries}", *(f"--mutant={id}" for id in ids)]
    _, report = mutate(tmp_path, ["result - taps[i]"], *words, kernel=kernel)
    assert "NEEDLESS ENTRY pool.cl:13 in ONE: off-by-one, it does not build" in capsys.readouterr().out
    assert [fates(report)[id][0] for id in ids] == ["unbuilt", "survived"]
    assert (report["summary"]["unbuilt"], report["summary"]["score"]) == (1, 0.5)


def test_a_kernel_that_is_wrong_already_gets_no_score(tmp_path, capsys):
    kernel = edited(tmp_path, "result / window", "result / stride")
    assert mutate(tmp_path, ["result - taps[i]"], kernel=kernel) == (2, None)
    assert "fails with no fault planted, on pool/kind:avg" in capsys.readouterr().err


def test_a_program_may_depend_on_the_compute_units(tmp_path, monkeypatch):
    device = Device.open("cpu")
    monkeypatch.setattr(device, "capabilities", replace(device.capabilities, compute_units=3))
    kernel = Path(shutil.copytree(KERNEL, tmp_path / "kernel"))
    with (kernel / "target.py").open("a") as target:
        target.write(
            "\n    def plan(self, problem, setting):\n"
            "        sizes, units = self.global_size(problem), setting.device.compute_units\n"
            "        yield self.call('pool', self.arguments(problem), sizes, None, {'UNITS': units})\n"
        )
    _, report = mutate(tmp_path, ["result - taps[i]"], kernel=kernel)
    assert report["summary"]["killed"] == 1


def test_a_gpu_is_refused(tmp_path, monkeypatch, capsys):
    device = Device.open("cpu")
    monkeypatch.setattr(device, "info", replace(device.info, kind="gpu"))
    assert mutate(tmp_path, [], "--device", device.info.index) == (2, None)
    assert "CPU device only" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--kernel", "rows"], "no kernel 'rows'; use pool/Small"),
        (["--mutant", "abc"], "has the id 'abc'"),
        (["--journal", KERNEL / "pool.cl"], "is not a journal"),
        (["--equivalents", KERNEL / "missing.toml"], "cannot be read"),
    ],
)
def test_bad_options_are_named(tmp_path, capsys, words, message):
    assert mutate(tmp_path, [], *words) == (2, None)
    assert message in capsys.readouterr().err
