import ctypes
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from clvet.compute import BuildError
from clvet.compute.errors import ArgumentError
from clvet.fixtures import Case, CSource, TargetError, load_target, run_case
from clvet.fixtures.targets import tripwires
from clvet.validation.cli import main
from clvet.validation.judge import judge
from clvet.validation.selection import select

pytestmark = pytest.mark.skipif(not (shutil.which("cc") and shutil.which("c++")), reason="needs compilers")

EXAMPLE = str(Path(__file__).parents[2] / "examples/c_function/target.py")
RELU = Case.parse("unary/kind:relu/shape:5x7")

STRAYING = """
#include <stdint.h>
float missing(void);
int main(void) { return missing(); }
static void relu(float *y, const float *x, int n) { while (n--) y[n] = x[n] > 0 ? x[n] : 0; }
inline float peek(const volatile float *x, long at) { return x[at]; }
void poke(float *x, long at, float value) { x[at] = value; }
uintptr_t address(const void *x) { return (uintptr_t)x; }
"""
CPP = """
#include <cstdint>
namespace ops {
enum class Sign : std::int8_t { minus = -1, plus = 1 };
struct Line { float start; int step; };
template <class T, int N = 2> T times(const T *x) { return *x * N; }
double pick(double x) { return x; }
double pick(int x, Sign sign) { return x * 2 * int(sign); }
float at(Line line, std::uint8_t i) { return line.start + i * line.step; }
Line line() { return {}; }
}
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's a $folder")
    (folder / "straying.c").write_text(STRAYING)
    (folder / "ops.cpp").write_text(CPP)
    return folder


@pytest.fixture
def relu_then(files, target_from):
    def load(line, alignment=1):
        return target_from(f"""
            from clvet.compute import Workspace
            from clvet.fixtures import CSource
            source = CSource({str(files / "straying.c")!r}, alignment={alignment})
            relu, peek, poke, address = map(source.entry, ["relu", "peek", "poke", "address"])
            def unary(x, kind, out):
                relu(out, x, x.size)
                {line}
        """)

    return load


def test_the_example_passes():
    target = load_target(EXAMPLE)
    cases = [entry.case for entry in select(target=target).entries if entry.case.size < 2**14]
    assert len(cases) > 150
    assert {judge(run_case(case, target)).status for case in cases[::4]} == {"passed"}


@pytest.mark.skipif(not tripwires.work_here(), reason="needs tripwires")
@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("peek(x, 0), peek(x, 34), peek(x[1], -7)", None),
        ("peek(x, 35)", ("read-after", "x")),
        ("peek(x, -1)", ("read-before", "x")),
        ("peek(out, 35)", ("read-after", "dst")),
        ("poke(out, 35, 0)", ("write-after", "dst")),
        ("poke(out, -1, 1)", ("write-before", "dst")),
        ("poke(out, 50_000, 1)", ("write-after", "dst")),
        ("poke(x, 3, 77)", ("input-changed", "x")),
        ("peek(x.T.copy(), 35)", ("read-after", "argument 0 of peek")),
        ("peek(x.T.copy(), -1)", ("read-before", "argument 0 of peek")),
        ("poke(Workspace('sums', 3, 'float32'), 3, 1)", ("write-after", "the workspace sums")),
    ],
)
def test_an_access_just_outside_an_array_is_named(relu_then, line, found):
    run = run_case(RELU, relu_then(line))
    assert [(finding.kind, finding.operand) for finding in run.findings] == [found] * bool(found)
    assert judge(run).status == ("failed" if found else "passed")


def test_a_workspace_is_poisoned_and_shared(relu_then):
    sums = "Workspace('sums', 35, 'float32')"
    assert judge(run_case(RELU, relu_then(f"relu({sums}, x, 35); relu(out, {sums}, 35)"))).status == "passed"
    assert judge(run_case(RELU, relu_then(f"relu({sums}, x, 34); relu(out, {sums}, 35)"))).wrong == 1


def test_arrays_have_the_stated_alignment(relu_then):
    line = "assert address(x) % 64 == address(out) % 64 == address(x.copy()) % 64 == 0"
    assert judge(run_case(RELU, relu_then(line, alignment=64))).status == "passed"


@pytest.mark.skipif(not tripwires.work_here(), reason="needs tripwires")
@pytest.mark.parametrize("is_aligned", [False, True])
def test_a_wrong_value_on_one_path_of_alignment_fails(relu_then, is_aligned):
    target = relu_then(f"out[0, 0] += (address(x) % 64 == 0) == {is_aligned}")
    assert judge(run_case(RELU, target)).wrong == 1


def test_arguments_that_overlap_share_their_copy(files):
    x = np.array([-1, 2, -3, 4], np.float32)
    CSource(files / "straying.c").entry("relu")(x[:3], x[1:], 3)
    assert x.tolist() == [4, 4, 4, 4]


def test_arguments_are_checked_by_name(files):
    poke, x = CSource(files / "straying.c").entry("poke"), np.zeros(3, np.float32)
    for arguments, message in [
        ((x, 1), r"void poke\(float \*x, long at, float value\) takes 3 arguments, not 2"),
        (
            (x.astype(float), 1, 1),
            r"argument 0 of poke, float \*x, takes an array of float32, not of float64",
        ),
        ((1, 1, 1), "takes a NumPy array or None, not the int 1"),
        ((x, 1.0, 1), "argument 1 of poke, long at, takes an integer, not the float 1.0"),
        ((x, 2**63, 1), "long at, cannot hold 9223372036854775808"),
        ((x, 1, x), "float value, takes a number, not an array of float32"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            poke(*arguments)
    with pytest.raises(ArgumentError, match="takes no grid"):
        poke(x, 1, 1, grid=1)
    with pytest.raises(AssertionError, match="wrote after the end of argument 0 of poke"):
        poke(x, 3, 1)
    poke(x, np.int8(1), 2)
    assert x.tolist() == [0, 2, 0]


def test_cpp_names_templates_overloads_and_structs(files):
    source = CSource(files / "ops.cpp", build_options="-std=c++17")
    names = ["times<double>", "ops::times<std::int16_t, 3>", "double ops::pick(int x, ops::Sign sign)", "at"]
    twice, thrice, pick, at = map(source.entry, names)
    assert (twice(np.array([1.25])), thrice(np.array([-5], np.int16)), pick(4, -1)) == (2.5, -15, -8)
    assert at(np.array((0.5, 2), "f4,i4")[()], 200) == 400.5


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("ops::pic", "declares no function ops::pic; did you mean ops::pick"),
        ("pick", r"overloaded; .*\n  double ops::pick\(double x\)\n  double ops::pick\(int x, Sign sign\)"),
        ("times", r"give the entry as times<\.\.\.>, with class T"),
        ("line", "returns Line"),
    ],
)
def test_an_entry_that_names_no_one_function_is_refused(files, entry, message):
    with pytest.raises(BuildError, match=message):
        CSource(files / "ops.cpp").entry(entry)()


def test_a_shared_library_with_and_without_a_header(tmp_path):
    (tmp_path / "twice.h").write_text("namespace ops { float twice(float x); }")
    (tmp_path / "twice.cpp").write_text(
        '#include "twice.h"\nfloat ops::twice(float x) { return 2 * x; }\n'
        'extern "C" void add(double *x, float y) { *x += y; }'
    )
    library, x = tmp_path / "libtwice.so.1", np.zeros(1)
    command = ["c++", "-shared", "-fPIC", "twice.cpp", "-o", library, "-Wl,-soname,libtwice.so.1"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert CSource(library, header=tmp_path / "twice.h", language="c++").entry("twice")(2) == 4
    CSource(library).entry("void add(double *x, float y)")(x, 1)
    CSource(library).entry("add")(x, np.float32(2))
    CSource(library).entry("add")(x, ctypes.c_float(4))
    assert x == 7
    with pytest.raises(ArgumentError, match="argument 1 of add has no known type"):
        CSource(library).entry("add")(x, 2.0)
    with pytest.raises(BuildError, match=r"exports no twice; for a C\+\+ name, give the library's header"):
        CSource(library).entry("twice")()


def test_a_build_is_cached_until_a_header_or_an_option_changes(tmp_path, monkeypatch):
    (tmp_path / "cc").write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\nexec cc "$@"\n')
    monkeypatch.setenv("CC", f"sh {tmp_path}/cc")
    (tmp_path / "include").mkdir()
    (tmp_path / "value.c").write_text("#include <value.h>\nint value(void) { return A + B; }")

    def value(a, b):
        (tmp_path / "include/value.h").write_text(f"enum {{ A = {a} }};")
        source = CSource(tmp_path / "value.c", include_paths=[tmp_path / "include"], build_options=f"-DB={b}")
        return source.entry("value")(), (tmp_path / "calls").read_text().count("-shared")

    assert [value(1, 10), value(1, 10), value(2, 10), value(2, 20)] == [(11, 1), (11, 1), (12, 2), (22, 3)]


def test_a_compile_error_ends_the_run_at_once(tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    (tmp_path / "softmax.c").write_text("void softmax_rows(void) {\n  undeclared++;\n}")
    command = [sys.executable, "-m", "clvet.validation.cli", "run", "-n0", "--target", tmp_path / "target.py"]
    done = subprocess.run([*command, "--case", "softmax/shape:2x3"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "softmax.c:2:3: error" in done.stderr


def test_so_does_one_in_a_source_that_a_function_makes(tmp_path, capsys):
    (tmp_path / "typo.c").write_text("void run(void) { undeclared++; }")
    (tmp_path / "mine.py").write_text(
        "from clvet.fixtures import CSource\ndef softmax(x):\n    CSource('typo.c').entry('run')()"
    )
    cases = ["--case=softmax/shape:2x3", "--case=softmax/shape:2x4"]
    assert main(["run", "-n0", f"--target={tmp_path / 'mine.py'}", *cases]) == 2
    assert "0 passed, 1 skipped, 1 not run" in capsys.readouterr().out


def test_mistakes_around_the_source_are_named(monkeypatch, target_from):
    monkeypatch.setenv("CC", "no-such-cc")
    with pytest.raises(BuildError, match=r"cannot run the compiler no-such-cc for softmax\.c.*or set CC"):
        load_target(EXAMPLE).describe()
    with pytest.raises(TargetError, match="runs on the host, not on cuda"):
        load_target(EXAMPLE, "cuda")
    with pytest.raises(TargetError, match=r"lost\.c does not exist"):
        target_from("from clvet.fixtures import CSource\nCSource('lost.c')")
