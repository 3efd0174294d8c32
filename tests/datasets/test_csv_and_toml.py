import csv
import random
from contextlib import suppress

import pytest

from clvet.compute.errors import Refused
from clvet.datasets import CaseFileError, read_case_file
from clvet.fixtures import operator_named
from clvet.validation.cli import main
from clvet.validation.selection import shipped_suites

CSV = "shape,kind,window,exclude_padding,padding\n2x3x5x7,avg,3,false,1\n1x2x9,max,2,,\n"
IDS = [
    "pool/kind:avg/window:3x3/padding:1x1/exclude_padding:false/shape:2x3x5x7",
    "pool/kind:max/window:2/shape:1x2x9",
]
SUITE = 'version = 1\n[[suite]]\n{}\n[suite.axes]\nshape = "2x3x5x7"\nkind = ["max", "avg"]\n'


@pytest.fixture
def read(tmp_path):
    def read(name, text, **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_case_file(tmp_path / name, **options)

    return read


def ids(sets):
    return [operator_named(s.operator).case(row).id for s in sets for row in s.dataset]


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.upper(),
        CSV.replace(",2,", ",2.00E+00,"),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";"),
        "sep=;\n" + CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace(",", " , ").replace("exclude_padding", "Exclude Padding"),
        CSV.replace("\n", "\n\n,,,,\n"),
        CSV.replace("\n", ",,\n"),
        "My cases,,\n\n" + CSV,
        "# shape, and so on\n" + CSV + "# the end",
        CSV + CSV.splitlines()[0],
        "# kind,shape\n" + CSV,
        "# " + CSV,
        "#," + CSV.replace("\n2x", "\n1,2x").replace("\n1x", "\n#2,1x"),
        "name," + CSV.replace("\n2x", "\n#1 stem,2x").replace("\n1x", '\n"#2 head",1x'),
        CSV.replace(",3,", ",3.0,")
        .replace("2x3x5x7", '"(2, 3, 5, 7)"')
        .replace("1x2x9", "1 \u00d7 2 \u00d7 9"),
        CSV.replace("shape", "Comment,shape")
        .replace("2x3", '"two\nlines",2x3')
        .replace("1x2", '5" tall,1x2'),
    ],
)
def test_csv_as_people_save_it(read, text):
    assert ids(read("cases.CSV", text)) == IDS


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        (
            "#stem,1x1x4\n# 2,1x1x5\n#3 is slow, so it is gone",
            "starts with # is ignored, on 3 lines: 3, 4, 5",
        ),
        ("stem;1x1x4", "only a name or a comment is ignored, on line 3"),
        ('#,"open\nstem,1x1x4"', "a quote makes the text part of the row above, on line 4"),
        ("# more\n" * 20, "on 20 lines: 3, 4, 5, 6, 7, 8, 9, 10 and more"),
    ],
)
def test_a_csv_row_that_gives_no_case_is_in_a_note(read, rows, note):
    (listed,) = read("c.csv", f"name,shape\nfirst,1x1x9\n{rows}")
    assert len(listed.dataset) == 1
    assert listed.notes[0].endswith(note)


def test_a_toml_case_that_cannot_run_is_listed_as_skipped(read, tmp_path, capsys):
    read("s.toml", SUITE.format("cases = [{ window = 2 }, { window = 9 }]").replace('"max", ', ""))
    assert main(["list", str(tmp_path / "s.toml")]) == 0
    assert ["# skipped" in line for line in capsys.readouterr().out.splitlines()] == [False, True]


@pytest.mark.parametrize("digits", [20, 400, 4000, 5000])
@pytest.mark.parametrize("axis", ["shape:1x{0}x{0}", "window:{}", "padding:{}", "view:src_{}_1"])
def test_a_huge_integer_is_refused_wherever_it_is_written(tmp_path, capsys, axis, digits):
    row = dict([("kind", "max"), ("shape", "1x1x9"), axis.format("9" * digits).split(":")])
    (tmp_path / "c.csv").write_text(f"{','.join(row)}\n{','.join(row.values())}")
    id = "/".join(["pool", *map(":".join, row.items())])
    for words in ([str(tmp_path / "c.csv")], ["--case", id]):
        assert main(["list", *words]) == 2
        assert "below 2^64" in capsys.readouterr().err


@pytest.mark.parametrize("row", ["{0}x{0}x9,,", "1x1x9,{},", "1x1x9,,src_{}_1", "1x1x9,,dst_1_{}"])
def test_a_tensor_that_no_offset_could_address_is_skipped(tmp_path, capsys, row):
    (tmp_path / "c.csv").write_text("kind,shape,row_padding,view\nmax," + row.format(2**63))
    assert main(["list", str(tmp_path / "c.csv")]) == 0
    assert "within 2^60 elements" in capsys.readouterr().out


def test_csv_is_split_by_operator_and_mode(read):
    sets = read("c.csv", "shape,kind,size,mode\n1x1x4,max,,\n\n1x1x4,linear,7,Nightly\n1x1x5,avg,,\n")
    assert [(s.operator, s.mode, len(s.dataset)) for s in sets] == [
        ("pool", "precommit", 2),
        ("resample", "nightly", 1),
    ]
    assert sets[0].origin(sets[0].dataset[1]).endswith("c.csv:5")


@pytest.mark.parametrize("seed", range(10))
def test_what_a_csv_writer_wrote_is_read_back(tmp_path, seed):
    rng = random.Random(seed)
    awkward = 'x,; "\n'
    written = [{a: f"a{''.join(rng.choices(awkward, k=4))}z" for a in ("fill", "shape")} for _ in range(5)]
    with (tmp_path / "c.csv").open("w", newline="") as file:
        writer = csv.DictWriter(
            file, ["fill", "shape"], delimiter=rng.choice(",;\t"), quoting=rng.randrange(2)
        )
        writer.writeheader()
        writer.writerows(written)
    assert list(read_case_file(tmp_path / "c.csv")[0].dataset) == written


def test_a_toml_suite_is_the_product_of_its_parts(read):
    text = """
        Version = 1
        [[Suite]]
        name = "mine"
        mode = " Nightly"
        stock = "Shapes.small"
        cases = [{ kind = "max" }, { kind = "avg", exclude-padding = false }]
        exclude = { kind = "MAX", window = [[3, 2]] }
        axes.padding = [1, "default"]
        [[Suite.zip]]
        window = [2, [3, 2]]
        stride = [1, "2x1"]
    """
    (suite,) = read("s.toml", "\ufeff" + text.replace("\n", "\r\n"))
    assert (suite.name, suite.operator, suite.mode) == ("mine", "pool", "nightly")
    assert len(set(ids([suite]))) == 4 * 2 * 3
    assert "pool/kind:avg/window:3x2/stride:2x1/padding:1x1/exclude_padding:false/shape:2x3x5x7" in ids(
        [suite]
    )


def test_covering_or_sample_tames_a_huge_suite(read):
    axes = "".join(f"a{i} = {list(range(10))}\n" for i in range(9))
    with pytest.raises(CaseFileError, match=r"suite\[1\]: selects more than 1,000,000 .* covering.* --shard"):
        read("s.toml", SUITE.format("") + axes)
    assert 100 <= len(read("s.toml", SUITE.format("covering = 2") + axes)[0].dataset) < 200
    assert len(read("s.toml", SUITE.format("sample = '7'\nseed = 3") + axes)[0].dataset) == 7


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.csv", "", "c.csv:1: no header"),
        ("c.csv", "shape,kind\n", "no case"),
        ("c.csv", "shape,kind,Kind\n1,2,3", "c.csv:1: the column 'kind' is repeated"),
        ("c.csv", "shape,window\n\n1x1x9,3,3", "c.csv:3: '3' is in column 3"),
        ("c.csv", 'shape,note\n1x1x9,"open\n1x1x8,\n', "c.csv:2: a quote is never closed"),
        ("c.csv", 'shape,kind\n"(1,,2)",max', "c.csv:2: shape: .* no list"),
        ("c.csv", "shape,mode\n1x1x9,nigthly", "c.csv:2: .* did you mean nightly"),
        ("c.csv", b"shape\n\xe9", "c.csv:2: is not UTF-8"),
        ("c.csv", "shape\n" + "1x1x1\n" * 11, "more than 10 cases"),
        ("c.xlsx", "", "is no .toml"),
        ("s.toml", "version = 1\n[[suite]\n", "not valid TOML.*line 2"),
        ("s.toml", "[[suite]]", "has no version"),
        ("s.toml", "version = 2", "reads version 1"),
        ("s.toml", "version = 1", r"no \[\[suite"),
        ("s.toml", "version = 1\n[[suite]]", "needs from 1"),
        ("s.toml", SUITE.format("coverng = 2"), r"suite\[1\]: .* did you mean covering"),
        ("s.toml", SUITE.format("covering = 'two'"), r"suite\[1\].covering: .* whole number"),
        ("s.toml", SUITE.format("") + "covering = 2", "axes.covering: .* move it up"),
        ("s.toml", SUITE.format("seed = 2"), "no key sample"),
        ("s.toml", SUITE.format("stock = ['types.flots']"), "did you mean types.floats"),
        ("s.toml", SUITE.format("stock = ['shapes.small']"), "axis shape is repeated"),
        ("s.toml", SUITE.format("zip = {window = [1, 2], stride = [1]}"), r"zip\[1\]: .* window has 2"),
        ("s.toml", SUITE.format("exclude = {kind = 'mx'}"), r"exclude\[1\].kind: 'mx'"),
        ("s.toml", SUITE.format("") + "Kind = 'l2'", "'Kind' is repeated"),
        ("s.toml", SUITE.format("") + "window = []", "axes.window: has no values"),
        ("s.toml", SUITE.format("") + "window = 2024-01-01", "axes.window: takes texts"),
        ("s.toml", SUITE.format("").replace('"2x3x5x7"', "[2, 3, 5]"), "list of shapes"),
        ("s.toml", SUITE.format("") + "window = " + "[" * 9 + "]" * 9, "more than 4 deep"),
        ("s.toml", "a = " + "[" * 5000 + "]" * 5000, "more than 16 deep"),
        ("s.toml", "a." * 20_000 + "a = 1", "s.toml: has a key of more than 16 dotted parts, on line 1"),
        ("c.csv", "shape\n#1x1x9", "no case; a row that starts with # is ignored, on line 2"),
        ("c.csv", 'shape,note\n1x1x9,"big\n1x1x8,\n1x1x7,5" tall', "c.csv:2-4: a quote joins these rows"),
        ("c.csv", 'name;shape\n"a;1x1x9\nb";1x1x8', "c.csv:2-3: a quote joins"),
        ("c.csv", 'shape,note\n1x1x9,"big\n"(1, 1, 8)"\n', "c.csv:2-3: a quote joins"),
        ("s.toml", "#" * (4 * 2**20 + 1), "limit of 4 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_names_place_and_cause(read, name, text, message):
    with pytest.raises(CaseFileError, match=message):
        read(name, text, max_cases=10)


def test_a_missing_file_and_a_folder(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    for name, message in [("gone.toml", "No such file"), ("folder.csv", "not a regular file")]:
        with pytest.raises(CaseFileError, match=message):
            read_case_file(tmp_path / name)


def test_a_case_of_each_operator_reads_back_from_csv_and_toml(read):
    first = {suite.operator.name: suite for suite in shipped_suites() if suite.mode == "precommit"}
    cases = [next(valid_cases(suite)) for suite in first.values()]
    assert len(cases) >= 17
    rows = [{"operator": case.operator.replace("_", " ").title(), **case.given} for case in cases]
    columns = list(dict.fromkeys(axis for row in rows for axis in row))
    sheet = [columns, *([row.get(axis, "") for axis in columns] for row in rows)]
    assert ids(read("a.csv", "\n".join(map(",".join, sheet)))) == [case.id for case in cases]
    suites = (
        f'[[suite]]\noperator = "{case.operator}"\n[suite.axes]\n'
        + "".join(f'{axis} = "{text}"\n' for axis, text in case.given.items())
        for case in cases
    )
    assert ids(read("a.toml", "version = 1\n" + "".join(suites))) == [case.id for case in cases]


def valid_cases(suite):
    for row in suite.dataset:
        with suppress(Refused):
            yield suite.operator.case(row)


def test_the_operator_that_a_file_implies(read, tmp_path, capsys):
    assert ids(read("a.csv", "shape,kind,scale\n1x2x8,cubic,0.5")) == [
        "resample/kind:cubic/scale:0.5/shape:1x2x8"
    ]
    read("a.csv", "shape,kind\n4x5,gelu")
    assert main(["list", str(tmp_path / "a.csv")]) == 2
    assert "(read as pool, since no operator is given)" in capsys.readouterr().err
