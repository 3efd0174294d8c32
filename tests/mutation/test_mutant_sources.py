"""Where faults go, what they are called, and which programs compile them. Needs no device."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clvet.compute import Pooling, Resample
from clvet.compute.program import Program
from clvet.compute.sources import SourceFile
from clvet.validation.errors import UsageError
from clvet.validation.mutation import Equivalents, Fault, mutants_of, sample
from clvet.validation.mutation.equivalents import SHIPPED
from clvet.validation.mutation.source.conditions import UNKNOWN, holds
from clvet.validation.mutation.source.liveness import Preprocessor
from clvet.validation.mutation.source.planting import Switch, Switched

FILES = {file for kernel in (*Pooling.kernels, *Resample.kernels) for file in kernel.sources()}
EVERY = mutants_of(FILES)


def source(text):
    return SourceFile(Path("/kernels/k.cl"), text)


@pytest.mark.parametrize(
    ("fault", "line", "expected"),
    [
        ("operator", "a = b * -c;", ["a = b + -c;", "a = b * c;"]),
        ("operator", "global float *p = (global float *)&q;", []),
        ("operator", "a = b+-c;", ["a = b- -c;", "a = b+c;"]),
        ("comparison", "if (a < b) {}", ["if (a >= b) {}"]),
        ("off-by-one", "a = b[i] < 0;", ["a = b[i + 1] < 0;", "a = b[i] <= 0;", "a = b[i] < 1;"]),
        ("constant", "a = 0.5f * 0x7Fu; /* 2.0f */", ["a = 0.25f * 0x7Fu;", "a = 0.5f * 0x7Eu;"]),
        (
            "swapped-axis",
            "a = p.x + pad_w + pad_h;",
            ["a = p.y + pad_w + pad_h;", "a = p.x + pad_h + pad_h;", "a = p.x + pad_w + pad_w;"],
        ),
        ("swapped-axis", "a = x;", []),
        ("rounding", "a = convert_char_sat_rte(b);", ["a = convert_char_sat_rtz(b);"]),
        ("rounding", "vstore_half(a, i, p);", ["vstore_half_rtz(a, i, p);"]),
        ("dropped-saturation", "a = convert_char_sat(b);", ["a = convert_char(b);"]),
        ("dropped-saturation", "a = clamp(b + c, low, high);", ["a = (b + c);"]),
        ("narrowed-accumulator", "sum += a * b;", ["sum = clvet_narrowed(sum + (a * b));"]),
        ("dropped-statement", "if (a) return b; return c;", ["if (a) ; return c;"]),
        ("dropped-statement", "V(float) a = b; int *c;", []),
        ("dropped-barrier", "barrier(CLK_LOCAL_MEM_FENCE);", [";"]),
    ],
)
def test_each_kind_of_fault(fault, line, expected):
    mutants = mutants_of([source(f"int f(void)\n{{\n    {line}\n}}\n")])
    assert [mutant.key.becomes for mutant in mutants if mutant.fault == fault] == expected


def test_the_shipped_kernels_take_every_kind_in_every_file():
    assert {mutant.fault for mutant in EVERY} == set(Fault)
    assert {mutant.path for mutant in EVERY} == {file.path for file in FILES}
    assert len({mutant.id for mutant in EVERY}) == len(EVERY)


def test_ids_survive_moved_lines():
    moved = mutants_of(
        SourceFile(file.path, "// More.\n\n" + file.text.replace("\n    ", "\n\t")) for file in FILES
    )
    assert [(m.id, m.line - 2) for m in moved] == [(m.id, m.line) for m in EVERY]


def test_a_sample_holds_the_smaller_ones_and_depends_on_the_seed():
    assert len(sample(EVERY, 40, 0)) == 40
    assert set(sample(EVERY, 40, 0)) < set(sample(EVERY, 80, 0)) != set(sample(EVERY, 80, 1))


WORDS = '{ } ( ) [ ] ; , = + * < f x y 1 0x 1e 0.5f if for return min # #if #define #else /* " \\ \n \n'


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=30))
def test_any_text_gives_mutants_that_differ_from_it(words):
    file = source("void f() { " + " ".join(words))
    mutants, program = mutants_of([file]), Program((file,))
    for mutant in mutants:
        assert mutant.applied_to(file.text) != file.text
        assert Preprocessor().changes(mutant, program) or "#" in file.text
    switched = Switched(mutants, Switch(8, 16)).program(program)
    assert switched.files[-1].text.count("\n") == file.text.count("\n")


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ("A == 2 && ! B", True),
        ("1 | 2 == 3", True),
        ("A * 3 - 1 - 5", False),
        ("defined ( A ) && ! defined B", True),
        ("SUM * 2 == 4", True),
        ("defined ( VERSION )", True),
        ("VERSION > 1", None),
        ("CALL ( 1 )", None),
        ("1 / 0", None),
    ],
)
def test_conditions(condition, value):
    assert (
        holds(
            tuple(condition.split()),
            {"A": ("2",), "SUM": ("A", "+", "1"), "CALL": None, "VERSION": (UNKNOWN,)},
        )
        is value
    )


BRANCHES = source(
    "#define UNUSED 50\n#define USED 60\n#if KIND < 2\nint f() { return 10; }\n#elif VERSION > 1\n"
    "int f() { return 20; }\n#else\nint f() { return 30 + USED + UNUSED; }\n#endif\n"
)


@pytest.mark.parametrize(
    ("kind", "changed"),
    [
        (0, {"#if KIND >= 2", "11"}),
        (1, {"#if KIND >= 2", "#if KIND < 1", "11"}),
        # The value of the compiler's macro is not known, so either branch, and any condition, may matter.
        (5, {"#if KIND >= 2", "#if KIND < 1", "21", "31", "USED 61"}),
    ],
)
def test_only_programs_whose_code_changes_are_tried(kind, changed):
    program = Program((BRANCHES,), (("KIND", str(kind)),))
    lines = [
        mutant.key.becomes
        for mutant in mutants_of([BRANCHES])
        if Preprocessor(["VERSION"]).changes(mutant, program)
    ]
    parts = ("#if KIND >= 2", "#if KIND < 1", "11", "21", "31", "USED 61")
    assert {part for part in parts if any(part in line for line in lines)} == changed


def test_every_shipped_equivalent_names_a_mutant():
    equivalents = Equivalents.read(SHIPPED)
    assert equivalents.stale(EVERY) == []
    assert len(equivalents.stale([])) == sum(bool(equivalents.reason(mutant)) for mutant in EVERY) > 0


ENTRY = 'version = 1\n[[equivalent]]\nfile = "k.cl"\nwithin = "f"\nline = "return a<b;"\n'


def test_equivalents_ignore_spacing_and_how_the_file_was_saved(tmp_path):
    path = tmp_path / "equivalents.toml"
    path.write_text(
        ENTRY + 'becomes = ["return a<=b;"]\nreason = "Never equal."\n', "utf-8-sig", newline="\r\n"
    )
    mutants = mutants_of([source("int f() {\n    return a < b;\n}")])
    assert [Equivalents.read(path).reason(mutant) for mutant in mutants] == ["", "Never equal."]


SLOWER = ENTRY.partition("\n")[2] + 'becomes = "return a <= b;"\nreason = "Slower."\n'


@pytest.mark.parametrize(("line", "expected"), [("speed_only = true", True), ("", False)])
def test_version_2_marks_speed_only_mutants(tmp_path, line, expected):
    path = tmp_path / "equivalents.toml"
    path.write_text(f"version = 2\n{SLOWER}{line}")
    equivalents, mutants = Equivalents.read(path), mutants_of([source("int f() {\n    return a < b;\n}")])
    assert [equivalents.is_speed_only(mutant) for mutant in mutants] == [False, expected]
    assert equivalents.reason(mutants[1]) == "Slower."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ENTRY + 'becomes = "x"\nreason = " "', "equivalent 1 needs a reason"),
        (ENTRY + 'reason = "Why."', "needs `becomes`"),
        (ENTRY + 'becomes = "x"\nreasons = "Why."', "unknown key 'reasons'"),
        (ENTRY + 'becomes = "x"\nreason = "Why."\noccurrence = 0', "a whole number from 1"),
        (ENTRY + 'becomes = "x"\nreason = "Why."\nspeed_only = true', "needs `version = 2`"),
        (f"version = 2\n{SLOWER}speed_only = 'yes'", "is true or false"),
        (f"version = 2\n{SLOWER}speed_only = true\n{SLOWER}", "differ in speed_only"),
        ("version = 3", "must hold `version = 1` or 2"),
        ("version = true", "must hold `version = 1` or 2"),
        ("version = ", "is not valid TOML"),
        ("version = " + "1" * 5000, "equivalents.toml "),
        ("#" * 2**21, "is longer than"),
    ],
    ids=lambda value: value[-20:],
)
def test_bad_equivalents_are_named(tmp_path, text, message):
    (tmp_path / "equivalents.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        Equivalents.read(tmp_path / "equivalents.toml")
