"""`clvet mutate` tries survivors under Oclgrind, and keeps its scores apart."""

import json
import shutil
from pathlib import Path

import pytest

from clvet.compute.errors import NoDevice
from clvet.compute.sources import read_sources
from clvet.fixtures.targets.isolation import Sandbox
from clvet.fixtures.targets.oclgrind_device import find_library
from clvet.validation.cli import main
from clvet.validation.mutation import mutants_of, simulation

try:
    find_library()
except NoDevice as missing:
    pytest.skip(str(missing), allow_module_level=True)

KERNEL = Path(__file__).with_name("shared_sum")
MUTANTS = mutants_of(read_sources(KERNEL / "pool.cl"))
(RACE,) = (mutant for mutant in MUTANTS if mutant.fault == "dropped-barrier")
(HARMLESS,) = (mutant for mutant in MUTANTS if "float parts[5]" in mutant.key.becomes)
(WRONG,) = (mutant for mutant in MUTANTS if "sum -=" in mutant.key.becomes)
SMALL, LARGE = "pool/kind:avg/shape:1x2x3x5", "pool/kind:avg/shape:1x1x50x50"


def mutate(folder, *words, mutants=(RACE, HARMLESS, WRONG), kernel=KERNEL, cases=(SMALL, LARGE)):
    chosen = [*(f"--mutant={mutant.id}" for mutant in mutants), *(f"--case={case}" for case in cases)]
    common = [f"--target={kernel / 'target.py'}", "-n1", "--no-customary", f"--json={folder / 'out.json'}"]
    status = main(["mutate", *common, *chosen, f"--journal={folder / 'journal'}", *map(str, words)])
    return status, json.loads((folder / "out.json").read_text())


def entries(folder, *pairs):
    entry = "[[equivalent]]\nfile = '{}'\nwithin = '{}'\nline = '{}'\nbecomes = '{}'\nreason = 'Because.'\n"
    text = "".join(f"{entry.format(*key)}{more}\n" for key, more in pairs)
    (folder / "equivalents.toml").write_text(f"version = 2\n{text}")
    return f"--equivalents={folder / 'equivalents.toml'}"


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("races")
    return (*mutate(folder), folder / "journal")


@pytest.fixture
def resumed(measured, tmp_path, monkeypatch):
    """A folder whose journal has every result, so that nothing may run."""
    monkeypatch.delattr(Sandbox, "start")
    shutil.copy(measured[2], tmp_path)
    return tmp_path


def test_a_race_survives_on_the_device_and_oclgrind_catches_it(measured):
    status, report, _ = measured
    by_id = {mutant["id"]: mutant for mutant in report["mutants"]}
    race = by_id[RACE.id]
    assert (status, race["status"], race["oclgrind"]["how"]) == (1, "survived", "wrong")
    assert race["oclgrind"]["case"] == SMALL
    assert "data race" in race["oclgrind"]["reason"]
    assert (by_id[HARMLESS.id]["runs"], by_id[HARMLESS.id]["oclgrind"]["runs"]) == (2, 1)
    assert by_id[WRONG.id]["oclgrind"] is None
    assert report["summary"]["score"] == report["scores"]["device"]["score"] == 1 / 3
    assert report["scores"]["oclgrind"]["score"] == 2 / 3


def test_the_scores_come_in_order_and_only_the_last_leaves_out_equivalents(resumed, capsys):
    status, report = mutate(resumed, entries(resumed, (HARMLESS.key, "")))
    assert (status, report["summary"]["score"]) == (0, 1 / 2)
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "Score on the device, with nothing set aside: 33.3% (1 of 3).",
        "Oclgrind catches 1 of the 2 others, which makes 66.7%; it could not judge 0.",
        "Score without equivalents: 50.0% (1 of 2), or 100.0% with Oclgrind.",
    ]


def test_a_speed_only_mutant_is_listed_and_is_not_equivalent(resumed, capsys):
    status, report = mutate(resumed, entries(resumed, (HARMLESS.key, "speed_only = true")))
    assert (status, report["scores"]["speed_only"]) == (0, [HARMLESS.id])
    assert (report["summary"]["equivalent"], report["summary"]["score"]) == (0, 1 / 3)
    assert "SPEED ONLY pool.cl:4" in capsys.readouterr().out


@pytest.mark.parametrize(("more", "label"), [("", "NOT EQUIVALENT"), ("speed_only = true", "NOT SPEED ONLY")])
def test_oclgrind_refutes_a_reason(resumed, capsys, more, label):
    status, report = mutate(resumed, entries(resumed, (RACE.key, more)), mutants=[RACE])
    assert (status, report["summary"]["equivalent"], report["summary"]["speed_only"]) == (1, 0, 0)
    assert f"{label} pool.cl:10" in capsys.readouterr().out


def test_an_entry_that_matches_no_mutant_is_reported(resumed, capsys):
    _, report = mutate(resumed, entries(resumed, (RACE.key._replace(line="gone();"), "")))
    assert [entry["line"] for entry in report["stale_equivalents"]] == ["gone();"]
    assert "STALE ENTRY pool.cl" in capsys.readouterr().out


@pytest.mark.parametrize(("words", "cause"), [(["--no-oclgrind"], "--no-oclgrind"), ([], "not installed")])
def test_without_oclgrind_races_are_said_to_be_unscored(resumed, monkeypatch, capsys, words, cause):
    def find_nothing():
        raise NoDevice("not installed")

    monkeypatch.setattr(simulation, "find_library", find_nothing)
    status, report = mutate(resumed, *words, mutants=[RACE])
    assert (status, report["scores"]["oclgrind"]["ran"], report["scores"]["oclgrind"]["score"]) == (
        1,
        False,
        None,
    )
    assert f"Races went unscored: {cause}" in capsys.readouterr().out


def test_a_journal_of_version_1_serves_and_the_run_goes_on_under_oclgrind(measured, tmp_path, monkeypatch):
    header, *lines = filter(None, measured[2].read_text().splitlines())
    on_device = [entry for entry in map(json.loads, lines) if not entry[0].startswith("oclgrind")]
    old = [json.dumps([*keys, [row[:6] for row in rows]]) for *keys, rows in on_device]
    (tmp_path / "journal").write_text("\n".join([header.replace("2", "1"), *old]))
    monkeypatch.delattr("clvet.validation.mutation.running.device_worker.DeviceWorker._send")
    assert mutate(tmp_path)[1]["mutants"] == measured[1]["mutants"]


def test_a_survivor_that_only_large_cases_reach_is_not_judged(tmp_path, capsys):
    status, report = mutate(tmp_path, mutants=[RACE], cases=[LARGE])
    assert (status, report["scores"]["oclgrind"]["not_judged"]) == (1, 1)
    assert "not judged under Oclgrind: no case that reaches it is small enough" in capsys.readouterr().out


def test_a_kernel_that_races_already_gets_no_credit(tmp_path, capsys):
    kernel = Path(shutil.copytree(KERNEL, tmp_path / "kernel"))
    (kernel / "pool.cl").write_text(RACE.applied_to((KERNEL / "pool.cl").read_text()))
    status, report = mutate(tmp_path, mutants=[HARMLESS], kernel=kernel)
    assert (status, report["scores"]["oclgrind"]["killed"], report["summary"]["survived"]) == (2, 0, 1)
    assert f"fails with no fault planted, on {SMALL}" in capsys.readouterr().out
