import os
import pickle
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
import wayward
from wayward import case_id

from clvet.fixtures import Case, load_target, run_case
from clvet.fixtures.targets.isolation import IsolatedTarget
from clvet.validation import AbsoluteTolerance, Outcome, validate
from clvet.validation.running import Runner, Settings
from clvet.validation.threads import thread_limits


@pytest.fixture(scope="module")
def shared_runner():
    runner = Runner(Settings(wayward.__file__, timeout=1))
    yield runner
    runner.close()


@pytest.fixture
def runner(shared_runner):
    shared_runner.target.sandbox.restart()
    return shared_runner


def run(runner, width, check=validate):
    return runner.run(Case.parse(case_id(width)), check)


@pytest.mark.parametrize(
    ("width", "status", "reason"),
    [
        (wayward.SEGFAULT, Outcome.CRASHED, "SIGSEGV"),
        (wayward.HANG, Outcome.CRASHED, "timed out after 1 s"),
        (wayward.EXIT, Outcome.CRASHED, "exited with status 3"),
        (wayward.LOSE_CONTEXT, Outcome.CRASHED, "illegal memory access"),
        (wayward.RAISE, Outcome.FAILED, "KeyError"),
        (wayward.WRONG, Outcome.FAILED, "outside the bound"),
        (wayward.SKIP, Outcome.SKIPPED, "too wide"),
    ],
)
def test_a_case_answers_for_itself_and_the_next_passes(runner, width, status, reason):
    before, result, after = (run(runner, w) for w in (5, width, 6))
    assert (before.verdict.status, after.verdict.status) == (Outcome.PASSED, Outcome.PASSED)
    assert result.verdict.status is status
    assert reason in result.verdict.reason
    assert not result.incidents


@pytest.mark.parametrize(
    ("width", "status"), [(wayward.POISON, Outcome.FAILED), (wayward.TIME_BOMB, Outcome.CRASHED)]
)
def test_a_failure_stands_though_a_second_try_does_not_repeat_it(width, status):
    runner = Runner(Settings(wayward.__file__))
    run(runner, width)
    victim = run(runner, 5)
    runner.close()
    assert victim.verdict.status is status
    (incident,) = victim.incidents
    assert incident.startswith(f"{case_id(5)} went wrong")


def test_run_all_gives_each_case_its_own_verdict(runner):
    jobs = [(Case.parse(case_id(width)), validate, "suite") for width in (5, wayward.SEGFAULT, 6)]
    assert [result.verdict.status for result in runner.run_all(jobs)] == ["passed", "crashed", "passed"]


def test_workers_share_the_cores_but_work_groups_can_still_race():
    limits = thread_limits(1024)
    assert (limits["OMP_NUM_THREADS"], limits["POCL_MAX_PTHREAD_COUNT"]) == ("1", "2")
    assert thread_limits(1) == {}


def test_repeat_finds_other_bits(runner, monkeypatch):
    assert run(runner, wayward.UNSTEADY).verdict.status is Outcome.PASSED
    monkeypatch.setattr(runner, "settings", replace(runner.settings, repeat=3))
    assert run(runner, 5).verdict.status is Outcome.PASSED
    verdict = run(runner, wayward.UNSTEADY, lambda run: validate(run, AbsoluteTolerance(9))).verdict
    assert verdict.status is Outcome.FAILED
    assert "not repeatable" in verdict.reason


def test_a_function_that_never_validates_does_not_pass(runner):
    verdict = run(runner, 5, lambda run: None).verdict
    assert (verdict.status, verdict.reason) == (
        Outcome.FAILED,
        "the test function never called validate(run)",
    )


def test_one_child_serves_many_targets(runner):
    sandbox, case = runner.target.sandbox, Case.parse(case_id(5))
    targets = [IsolatedTarget(load_target(wayward.__file__), 5, sandbox, retry=False) for _ in range(20)]
    for target in [*targets, targets[0]]:
        validate(run_case(case, target))
    assert sandbox.served == 21
    assert pickle.loads(pickle.dumps(targets[0])).timeout == 5


def test_a_slow_build_is_no_time_out(runner):
    target = IsolatedTarget(wayward.SlowToBuild(), 0.2, runner.target.sandbox)
    for width in (5, 6):
        validate(run_case(Case.parse(case_id(width)), target))
    assert not target.incidents


@pytest.mark.parametrize(
    ("stop", "workers"), [(signal.SIGINT, "1"), (signal.SIGTERM, "0"), (signal.SIGKILL, "0")]
)
def test_a_stopped_run_leaves_no_process(tmp_path, stop, workers):
    cases = wayward.write_cases(tmp_path / "cases.csv", [5, 6, wayward.HANG, 7])
    note, report = tmp_path / "pids", tmp_path / "report.json"
    words = ["run", cases, "--target", wayward.__file__, "-n", workers, "--json", report]
    command = [sys.executable, "-m", "clvet.validation.cli", *words]
    with subprocess.Popen(command, env={**os.environ, "WAYWARD_PID_FILE": str(note)}) as process:
        try:
            wayward.wait_for(lambda: note.exists() and note.read_text())
        finally:
            process.send_signal(stop)
    wayward.wait_for(lambda: not any(map(wayward.is_alive, note.read_text().split())))
    if stop != signal.SIGKILL:
        partial = wayward.read(report)
        assert process.returncode == 1
        assert partial["summary"]["passed"] + len(partial["unrun"]) == 4
        assert partial["unrun"][-2:] == [case_id(wayward.HANG), case_id(7)]
        assert partial["problems"] == ["the run was interrupted"]
