import ctypes
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest

from clvet.fixtures import Crashed
from clvet.fixtures.checking.calls import Call
from clvet.fixtures.checking.candidate import Candidate, CandidateError, Expected, Setup, arrays, streams
from clvet.fixtures.user_code import import_file

X = np.arange(1, 13, dtype=np.float32).reshape(3, 4)


def run(function, x=X, expected=None):
    with Candidate(function) as candidate:
        candidate.prepare(Setup())
        outcome = candidate.run(Call({"x": x}), expected or Expected())
        assert candidate.notes == []
        return outcome


def found(outcome):
    return [(finding.kind, finding.operand) for finding in outcome.findings]


def test_a_right_function_runs_elsewhere_and_gives_one_result():
    outcome = run(lambda x: {"y": x * 2, "more": (os.getpid(), x.sum(), None)})
    (result,) = outcome.results
    assert list(result) == ["output['y']", "output['more'][0]", "output['more'][1]"]
    assert (result["output['y']"] == X * 2).all()
    assert result["output['more'][0]"] != os.getpid()
    assert (outcome.findings, outcome.hints) == ((), ())


def beside(x, offset):
    """The element at that offset from the first, as a kernel's pointer would reach it."""
    return np.ctypeslib.as_array((ctypes.c_float * 1).from_address(x.ctypes.data + 4 * offset))


def writes(offset, x):
    beside(x, offset)[:] = 0
    return x + 1


def overruns(allocate, x):
    y = allocate(x)
    y[:] = x
    beside(y, y.size)[:] = 0
    return y


def leaves_a_row(dtype, x):
    y = np.empty(x.shape, dtype)
    y[:2] = 0
    return y


def keeps_its_buffer(x, kept=[]):  # noqa: B006
    kept[:] = kept or [np.empty_like(x)]
    return np.add(x, 1, out=kept[0])


class Laggard(threading.Thread):
    """Does its work only once somebody waits for it."""

    def __init__(self, work):
        super().__init__()
        self.work, self.awaited = work, threading.Event()

    def run(self):
        self.awaited.wait()
        self.work()

    def join(self, timeout):
        self.awaited.set()
        super().join()


def leaves_a_thread(x):
    y = np.zeros_like(x)
    Laggard(partial(np.add, x, 1, y)).start()
    return y


class Lazy:
    def __array__(self):
        return X


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (partial(writes, 5), "input-changed", "the input x was changed: 1 element at offset 5"),
        (partial(writes, -2), "write-before", "before the start of x: 1 element at offset -2"),
        (partial(writes, 12), "write-after", "after the end of x, which holds 12: 1 element at offset 12"),
        (partial(overruns, np.empty_like), "write-after", "after the end of output, which holds 12"),
        (partial(overruns, lambda x: np.zeros(x.shape, "f")), "write-after", "1 element at offset 12"),
        (partial(leaves_a_row, np.float32), "unwritten", "4 of 12 elements of output were never written"),
        (partial(leaves_a_row, np.int8), "unwritten", "first output[2, 0]"),
        (lambda x: x[1:], "aliased", "output shares its memory with the input x"),
        (lambda x: [x + 1] * 2, "aliased", "output[1] shares its memory with output[0]"),
        (keeps_its_buffer, "aliased", "an earlier call"),
        (leaves_a_thread, "unfinished", "another stream or thread"),
        (lambda x: np.ma.array(x + 1), "not-an-array", "output is a MaskedArray"),
        (lambda x: Lazy(), "not-an-array", "output is a Lazy"),
    ],
)
def test_a_misuse_of_memory_is_found(function, kind, message):
    (finding,) = run(function).findings
    assert finding.kind == kind
    assert message in finding.message


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: np.full(5, -1), Expected()),
        (lambda x: tuple((x + 1).T), Expected()),
        (lambda x: x[:0] + 1j, Expected()),
        (lambda x: (x.T, x[0]), Expected(views={"output[0]": "x", "output[1]": "x"})),
        (lambda x: np.fromiter(range(999), float), Expected()),
    ],
)
def test_what_only_resembles_a_misuse_is_none(function, expected):
    assert found(run(function, expected=expected)) == []


def test_an_input_that_the_reference_changes_is_an_output():
    outcome = run(lambda x: np.add(x, 1, out=x), expected=Expected({"x"}, {"output": "x"}))
    (result,) = outcome.results
    assert (result["x"] == X + 1).all()
    assert found(outcome) == []


def test_a_stray_read_shows_even_if_a_maximum_drops_nan():
    first, second = run(lambda x: (x[0, 0] + beside(x, 12), np.fmax(x[0, 0], beside(x, -1)))).results
    assert np.isnan(first["output[0]"])
    assert second["output[1]"] > 1e38


LARGE = np.arange(2**19.0).reshape(2**9, -1)


@pytest.mark.parametrize(
    "x",
    [X.T, X[::-1, ::2], np.broadcast_to(X[0], (5, 4)), X[:0], X[0, 0, ...], X > 5, X * 1j, LARGE.T],
    ids=["transposed", "stepped", "broadcast", "empty", "scalar", "bool", "complex", "large"],
)
def test_an_input_keeps_its_values_and_strides(x):
    outcome = run(lambda x: (x.copy(), x.strides, x.ctypes.data % 512), x)
    (result,) = outcome.results
    values, *strides, misalignment = result.values()
    np.testing.assert_array_equal(values, x, strict=True)
    assert (tuple(strides), found(outcome)) == (x.strides, [])
    assert misalignment == 0 or min(x.strides) < 0


def test_a_write_into_a_gap_is_found():
    assert found(run(partial(writes, 1), X[:, ::2])) == [("write-outside", "x")]


def test_a_result_that_varies_comes_back_twice():
    calls = []
    first, second = run(lambda x: (x + len(calls), calls.append(0), LARGE + 1)).results
    assert (second["output[0]"] == first["output[0]"] + 1).all()
    assert second["output[2]"] is first["output[2]"]


def test_new_data_comes_in_the_same_object_so_that_a_remembered_result_shows():
    remembered = {}
    with Candidate(lambda x: remembered.setdefault((id(x), x.ctypes.data), x + 1).copy()) as candidate:
        first, same, other = (candidate.run(Call({"x": x})) for x in (X, X, X[::-1].copy()))
    assert (other.results[0]["output"] == X + 1).all()
    assert (first.hints, same.hints, len(other.hints), other.findings) == ((), (), 1, ())


def misbehaves(x, how):
    if how == "raise":
        raise NotImplementedError("too odd")
    {"crash": partial(signal.raise_signal, signal.SIGSEGV), "exit": partial(sys.exit, 3)}.get(how, int)()
    time.sleep(60 * (how == "hang"))
    return {"well": x + 1}[how]


@pytest.mark.parametrize(
    ("how", "error", "text"),
    [
        ("crash", Crashed, "SIGSEGV"),
        ("exit", Crashed, "status 3"),
        ("hang", Crashed, "timed out"),
        ("raise", CandidateError, r"NotImplementedError: too odd \(at .*test_candidate.py:\d+: raise Not"),
        ("other", CandidateError, "KeyError"),
    ],
)
def test_the_call_after_a_failure_works(how, error, text):
    with Candidate(misbehaves, 0.2 if how == "hang" else 60) as candidate:
        with pytest.raises(error, match=text) as raised:
            candidate.run(Call({"x": X, "how": how}))
        assert getattr(raised.value, "refusal", False) == (how == "raise")
        candidate.timeout = 60
        assert (candidate.run(Call({"x": X, "how": "well"})).results[0]["output"] == X + 1).all()


def test_each_candidate_has_a_new_child_of_one_supervisor(monkeypatch):
    def look(x):
        return os.getpid(), os.getppid(), int(os.environ["CANDIDATE"])

    seen = []
    for value in "12":
        monkeypatch.setenv("CANDIDATE", value)
        seen.append([int(number) for number in run(look).results[0].values()])
    assert [a == b for a, b in zip(*seen, strict=True)] == [False, True, False]


def test_what_cannot_be_sent_runs_here_and_is_still_watched():
    lock = threading.Lock()
    with Candidate(lambda x: (lock.locked(), leaves_a_row(float, x))) as candidate:
        assert found(candidate.run(Call({"x": X}))) == [("unwritten", "output[1]")]
    (note,) = candidate.notes
    assert "not isolated" in note
    assert "lock" in note


def test_a_module_of_the_users_arrives_as_it_is_now(tmp_path):
    (tmp_path / "kernel.py").write_text("import functools\nN = 1\n@functools.cache\ndef n(): return N\n")
    kernel = import_file(tmp_path / "kernel.py")
    kernel.N = 2
    assert run(lambda x: kernel.n()).results[0]["output"] == 2


def test_an_extension_that_was_loaded_by_its_path_goes_along(tmp_path):
    if not (installed := importlib.util.find_spec("cmath")).has_location:
        pytest.skip("cmath is built into this interpreter")
    spec = importlib.util.spec_from_file_location("cmath", shutil.copy(installed.origin, tmp_path))
    extension = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(extension)
    outcome = run(lambda x: (extension.sqrt(4), extension.__file__.startswith(str(tmp_path))))
    assert list(outcome.results[0].values()) == [2, True]


SCRIPT = """
import linecache, sys
import numpy as np
from clvet.fixtures.checking.calls import Call
from clvet.fixtures.checking.candidate import Candidate, CandidateError
from clvet.fixtures.user_code import import_file

cell = "def kernel(x):\\n    assert 'torch' in sys.modules\\n"
linecache.cache["<cell>"] = (len(cell), None, cell.splitlines(True), "<cell>")
exec(compile(cell, "<cell>", "exec"))
with Candidate(kernel) as candidate:
    try:
        candidate.run(Call({"x": np.ones(3)}))
    except CandidateError as error:
        print(error, candidate.notes, "torch" in sys.modules)
"""


def test_a_notebooks_function_runs_and_nobody_imports_torch():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert done.stdout == "AssertionError (at <cell>:2: assert 'torch' in sys.modules) [] False\n"


@pytest.mark.parametrize("chunk", [1, 3, 7, 20, 60])
def test_chunks_do_not_change_what_is_found(monkeypatch, chunk):
    monkeypatch.setattr(arrays, "_CHUNK", chunk)
    for seed in range(10):
        mask = np.random.default_rng(seed).random((5, 4, 3)).T < 0.2
        places = np.flatnonzero(mask)
        assert arrays.where(np.asarray, mask) == (len(places), places[0], places[-1])


@pytest.mark.parametrize("most_copied", [0, 2**26])
def test_a_second_copy_of_a_result_is_kept_only_if_it_differs(monkeypatch, most_copied):
    monkeypatch.setattr(streams, "_MOST_COPIED", most_copied)
    known = {"same": X.copy(), "other": X.copy()}
    copies, findings = streams.Streams([]).take({"same": X, "other": -X}, known, threading.enumerate())
    assert copies["same"] is known["same"]
    assert (copies["other"] == -X).all()
    assert findings == []
