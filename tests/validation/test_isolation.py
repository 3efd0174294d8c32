import os
import pickle
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import wayward
from wayward import case_id

from clvet.fixtures import Case, Crashed, load_target, run_case
from clvet.fixtures.targets.isolation import IsolatedTarget, Sandbox, TimedOut
from clvet.validation import AbsoluteTolerance, Outcome, validate
from clvet.validation.plugin.threads import thread_limits
from clvet.validation.running import Runner, Settings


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


@pytest.mark.parametrize("width", [wayward.POISON, wayward.TIME_BOMB])
def test_earlier_damage_is_reported_but_not_blamed_on_a_later_case(runner, width):
    run(runner, width)
    victim = run(runner, 5)
    assert victim.verdict.status is Outcome.PASSED
    assert len(victim.incidents) == 1
    assert case_id(5) in victim.incidents[0]


@pytest.mark.parametrize("width", range(wayward.WRONG, wayward.LOSE_CONTEXT + 1))
def test_running_ahead_changes_no_result(runner, width):
    def results(found):
        runner.target.sandbox.restart()
        run(runner, 4)
        return [replace(result, verdict=replace(result.verdict, seconds=0)) for result in found]

    widths = (5,), (6, width, 7), (8, 9)
    alone = (runner.run(Case.parse(case_id(w)), validate, "suite") for batch in widths for w in batch)
    assert results(batches(runner, *widths)) == results(alone)


def batches(runner, *widths):
    """Each is announced while the one before it runs."""
    cases = [[Case.parse(case_id(width)) for width in batch] for batch in widths]
    for batch, then in zip(cases, [*cases[1:], []], strict=True):
        yield from runner.run_all([(case, validate, "suite") for case in batch], then)


def test_the_next_batch_follows_without_a_pause_and_runs_once(runner):
    run(runner, 4)
    sandbox = runner.target.sandbox
    assert [sandbox.pending for _ in batches(runner, (5, 6), (7, 8), (9,))] == [3, 2, 2, 1, 0]
    assert sandbox.served == 6


def test_a_hung_child_is_not_sent_more_than_its_socket_holds(runner):
    run(runner, 4)
    found = [result.verdict.status for result in batches(runner, (wayward.HANG,), (90_000,))]
    assert found == [Outcome.CRASHED, Outcome.PASSED]


def test_cases_run_ahead_of_their_judging_and_only_once(runner):
    run(runner, 4)
    sandbox = runner.target.sandbox
    cases = [Case.parse(case_id(width)) for width in (5, 6, 7)]
    assert [sandbox.pending for _ in runner.run_all([(case, validate, "") for case in cases])] == [2, 1, 0]
    assert sandbox.served == 4


def test_answers_that_nobody_took_are_not_given_to_another_case(runner):
    run(runner, 4)
    next(runner.run_all([(Case.parse(case_id(width)), validate, "") for width in (5, 6, 7)]))
    result = run(runner, 9)
    assert (result.verdict.status, result.incidents) == (Outcome.PASSED, ())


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


def test_a_late_answer_is_not_taken_for_the_next(runner):
    sandbox = runner.target.sandbox
    with pytest.raises(TimedOut):
        sandbox.call(time.sleep, "__call__", 60, timeout=0.1)
    assert sandbox.call("abc", "upper") == "ABC"


def test_a_sandbox_outlives_the_loss_of_its_supervisor_which_leaves_no_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Sandbox() as sandbox:
        supervisor = sandbox.call(os.getppid, "__call__")
        (scratch,) = tmp_path.iterdir()
        os.kill(supervisor, signal.SIGKILL)
        with pytest.raises(Crashed):
            sandbox.call(os.abort, "__call__")
        wayward.wait_for(lambda: not scratch.exists())
        assert sandbox.call("abc", "upper") == "ABC"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("stop", "workers"), [(signal.SIGINT, "1"), (signal.SIGKILL, "0")])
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
    if stop == signal.SIGINT:
        partial = wayward.read(report)
        assert process.returncode == 1
        assert partial["summary"]["passed"] + len(partial["unrun"]) == 4
        assert partial["unrun"][-2:] == [case_id(wayward.HANG), case_id(7)]
        assert partial["problems"] == ["the run was interrupted"]
