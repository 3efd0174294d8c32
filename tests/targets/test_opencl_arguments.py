"""What a user's OpenCL kernel may be given, how it is built, and how a wrong argument is reported."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from pyopencl import cltypes

from clvet.compute import DST, SRC, Buffer, BuildError, Claims, Image, Kernel, Local, Sampler, Workspace
from clvet.compute.errors import ArgumentError, NoDevice
from clvet.compute.runtime.command import Command
from clvet.fixtures import Case, OclgrindTarget, OpenCLTarget, Skip, load_target, run_case
from clvet.fixtures.targets import tripwires
from clvet.validation import ValidationFailure, validate
from clvet.validation.mutation.source.liveness import Preprocessor
from clvet.validation.mutation.source.mutants import mutants_of

EXAMPLES = Path(__file__).parents[2] / "examples"
FIELDS = [("tag", "i1"), ("scale", "f4"), ("count", "i8")]
SETTINGS = np.array((7, 1, 9), np.dtype(FIELDS, align=True))
VALUES = [SRC, DST, (2, -3), (0, 0, 0.5), 1, SETTINGS]
EDGE = Sampler("clamp_to_edge")
BETWEEN = Workspace("between", 48, "float32")


class Abs(Kernel):
    operator, source = "unary", "arguments.cl"
    claims = Claims(["float32", "float16"], kind="abs")

    def __init__(self, *calls):
        self.calls = calls

    def plan(self, problem, setting):
        return (self.call(*call) for call in self.calls)


def judge(*calls, dtype="float32", size=48, target=OpenCLTarget):
    case = Case.parse(f"unary/kind:abs/shape:{size}/dtype:{dtype}")
    try:
        with tripwires.laid():
            return validate(run_case(case, target(kernels=[Abs(*calls)])))
    except NoDevice as missing:
        pytest.skip(str(missing))


def values(index, value):
    return "values", [*VALUES[:index], value, *VALUES[index + 1 :]], (48,)


def plane(fault=0, x=SRC, y=DST):
    return "plane", [Image(x, 4), Image(y, height=3), Image(y, 4, 3), EDGE, fault], (4, 3)


def two_launches(fault=0):
    return ("first", [SRC, BETWEEN, Local(4), fault], (48,)), ("second", [BETWEEN, DST], (48,))


LINE = "line", [Image(SRC), Image(DST)], (12,)
RIGHT = {
    "plain numbers": [("values", VALUES, (48,))],
    "pyopencl's vector": [values(2, cltypes.make_int2(2, -3))],
    "a vector as an array": [values(3, np.float32([0, 0, 0.5, 0]))],
    "a NumPy scalar for a typedef": [values(4, np.float32(1))],
    "a line": [LINE],
    "a plane": [plane()],
    "a volume": [("volume", [Image(SRC, 2, 3), Image(DST, 2, 3, 2)], (2, 3, 2))],
    "a workspace": two_launches(),
    "a workspace as an image": [plane(y=BETWEEN), two_launches()[1]],
}


@pytest.mark.parametrize("target", [OpenCLTarget, OclgrindTarget])
@pytest.mark.parametrize("calls", RIGHT.values(), ids=RIGHT)
def test_a_right_kernel_passes(calls, target):
    assert judge(*calls, target=target).status == "passed"


@pytest.mark.parametrize("call", [LINE, plane()])
def test_an_image_may_hold_halves(call):
    assert judge(call, dtype="float16").status == "passed"


@pytest.mark.parametrize(
    ("calls", "reason"),
    [
        ([plane(fault=1)], r"16 of 48 elements of dst were never written, first dst\[16\]"),
        (two_launches(fault=1), "1 of 48 elements of dst are outside"),
        (two_launches(fault=2), "wrote after the end of the workspace between, which holds 48"),
    ],
)
def test_a_fault_in_an_image_or_a_workspace_fails(calls, reason):
    with pytest.raises(ValidationFailure, match=reason):
        judge(*calls)


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        (partial(OpenCLTarget, "intel"), "wrote after the end of the image of dst"),
        (OclgrindTarget, "Invalid write .* at arguments.cl:28"),
    ],
)
def test_a_write_outside_an_image_fails_where_the_driver_does_not_drop_it(target, reason):
    with pytest.raises(ValidationFailure, match=reason):
        judge(plane(fault=2), target=target)


def test_an_image_that_the_device_cannot_hold_is_skipped():
    rows = OpenCLTarget()._open().handle.image2d_max_height + 1
    with pytest.raises(Skip, match=r"an image2d_t on .* has at most \d+ x \d+ pixels"):
        judge(("plane", [Image(SRC, 1), Image(DST, 1), Image(DST, 1), EDGE, 0], (1, rows)), size=4 * rows)


WRONG = {
    r"values takes 6 arguments, but 2 are given: values\(global const float\* x, ": (
        "values",
        [SRC, DST],
        (48,),
    ),
    r"argument 0 of line \(`read_only image1d_buffer_t x`\) cannot be the Buffer src: give an Image": (
        "line",
        [SRC, Image(DST)],
        (12,),
    ),
    "cannot be an Image of the Buffer src: give a Buffer": values(0, Image(SRC)),
    "cannot be 3: give a Buffer": values(0, 3),
    "cannot be the Workspace halves: it holds float16": values(0, Workspace("halves", 96, "float16")),
    r"Buffer\('scr'\) names no operand, and no argument gives x": values(0, Buffer("scr")),
    r"`int2 pair`\) cannot be the Buffer src: give a number": values(2, SRC),
    "give a tuple of 2 numbers": values(2, 2),
    "2.5 is not a whole number": values(2, (2.5, 1)),
    "2147483648 is out of its range": values(2, (2**31, 1)),
    "it has the type float32; give a plain Python number, or np.int32": values(2, cltypes.make_float2(2, 3)),
    "it has 12 bytes, and float3 has 16": values(3, np.zeros(3, np.float32)),
    "it has 8 bytes, and real has 4": values(4, np.float64(1)),
    "it has 13 bytes, and Settings has 16; a struct's padding counts": values(5, np.zeros((), FIELDS)),
    "that is no scalar type": values(5, 1),
    r"`local int\* unused`\) cannot be None: give Local": ("first", [SRC, DST, None, 0], (48,)),
    "the output dst is given only as argument 0 of second": ("second", [DST, SRC], (48,)),
    r"`write_only image2d_t y`\) cannot be an Image of the Buffer src: src is an input": plane(y=SRC),
    "the case has no indices, and OpenCL has no null image": plane(x=Buffer("indices")),
    "its 192 bytes are not 5 pixels of 16 bytes": ("line", [Image(SRC, 5), Image(DST)], (12,)),
    "it has 3 extents, of which one may be left out": ("volume", [Image(SRC, 2), Image(DST, 2)], (2, 3, 2)),
    "'wrap' is none of .*clamp_to_edge": ("plane", [*plane()[1][:3], Sampler("wrap"), 0], (4, 3)),
    "it has another size than the Workspace between": ("second", [BETWEEN, Workspace("between", 1)], (48,)),
}


@pytest.mark.parametrize(("message", "call"), WRONG.items(), ids=range(len(WRONG)))
def test_a_wrong_argument_is_named_before_any_launch(message, call, monkeypatch):
    monkeypatch.delattr(Command, "enqueue")
    with pytest.raises(ArgumentError, match=message):
        judge(call)


@pytest.mark.parametrize(
    "call",
    [
        ("casts", [SRC, DST], (48,)),
        ("either", [SRC, SRC, DST, 1], (48,)),
        ("either", [Buffer("nothing"), SRC, DST, 1], (48,)),
    ],
    ids=["casts", "a stand-in", "a name for null"],
)
def test_arguments_that_only_look_wrong_pass(call):
    assert judge(call, dtype="float16").status == "passed"


def test_cast_leaves_a_pointer_unchecked():
    with pytest.raises(ValidationFailure, match="were never written"):
        judge(("second", [Buffer("src", cast=True), Buffer("dst", cast=True)], (1,)), dtype="float16")


def test_a_wrong_argument_ends_the_run_with_status_2(tmp_path):
    (tmp_path / "target.py").write_text(
        "from clvet.compute import Kernel\n"
        f"class Line(Kernel):\n    operator, entry, source = 'unary', 'line', {str(Abs.source)!r}\n"
    )
    command = [
        sys.executable,
        "-m",
        "clvet.validation.cli",
        "run",
        "-n0",
        "--no-oclgrind",
        "--target=target.py",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert done.stdout.count("the target has a mistake") == 1
    assert "argument 0 of line" in done.stdout
    assert "0 passed, 1 skipped" in done.stdout


@pytest.fixture
def assembled(tmp_path):
    (tmp_path / "in clude").mkdir()
    (tmp_path / "in clude/sign.h").write_text('#include "nested.h"\n')
    (tmp_path / "in clude/nested.h").write_text("float flip(float x) { return x * FACTOR; }\n")
    (tmp_path / "a.cl").write_text(
        "#include <sign.h>\nreal magnitude(real x) { return x < 0 ? flip(x) : x; }"
    )
    (tmp_path / "b.cl").write_text(
        "#if defined UNSET || !SET || !defined __FAST_RELAXED_MATH__\n#error\n#endif\n"
        "kernel void k(global real *x, global real *y) { y[AT(0)] = magnitude(x[AT(0)]); }\n"
    )

    class Assembled(Kernel):
        operator, entry, source = "unary", "k", (tmp_path / "a.cl", tmp_path / "b.cl")
        include_paths = (tmp_path / "missing", tmp_path / "in clude")
        prelude = "typedef float real;"
        build_options = "-DSET -D FACTOR=2 -DUNSET '-DAT(d)=get_global_id( d )' -cl-fast-relaxed-math"

        def defines(self, problem):
            return {"FACTOR": -1, "UNSET": None}

    return Assembled()


def test_a_program_is_put_together_from_sources_headers_options_and_a_prelude(assembled):
    run = run_case(Case.parse("unary/kind:abs/shape:48"), OpenCLTarget(kernels=[assembled]))
    assert validate(run).status == "passed"


def test_mutants_lie_in_each_source_and_header_but_not_in_the_prelude(assembled):
    assembled.prelude += "int unused(int x) { return x + 1; }"
    program = assembled.program(assembled.defines(None))
    preprocessor = Preprocessor(["__FAST_RELAXED_MATH__"])
    live = {m.path.name for m in mutants_of(program.files) if preprocessor.changes(m, program)}
    assert live == {"a.cl", "b.cl", "nested.h"}


def test_options_tell_programs_apart_and_hold_no_folders(assembled):
    key = assembled.program({}).key
    assembled.build_options += " -cl-mad-enable"
    assert assembled.program({}).key != key
    assembled.build_options = "-I somewhere"
    with pytest.raises(BuildError, match="give the folder in include_paths"):
        assembled.program({})


@pytest.mark.parametrize(
    ("example", "id"),
    [
        ("image_kernel", "pool/kind:max/window:3x2/stride:2x1/shape:2x7x9x6/layout:b_fs_yx_fsv4"),
        ("image_kernel", "pool/kind:max/shape:2x35x2x4/dtype:float16/layout:b_fs_yx_fsv4/fill:special"),
        ("two_launches", "reduce/kind:sum/shape:3x5x37"),
    ],
)
def test_the_examples_pass(example, id):
    target = load_target(str(EXAMPLES / example / "target.py"))
    assert validate(run_case(target.adapt(Case.parse(id)), target)).status == "passed"
