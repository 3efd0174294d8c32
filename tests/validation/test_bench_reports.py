"""Tables, summary lines, the chart and the JSON file, from made-up times."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from clvet.validation.bench import tables
from clvet.validation.bench.chart import chart
from clvet.validation.bench.results import Group, Results, Status, Timing
from clvet.validation.cli import main
from clvet.validation.errors import UsageError

ROWS = [
    Timing("a/f32", "a", Group.MAIN, Status.TIMED, 1.0, 1.0, {"torch": 8.0, "other": 2.0}, bytes=100),
    Timing("b/u8", "b", Group.MAIN, Status.TIMED, 4.0, 1.0, {"torch": 2.0}, {"torch": "float16"}, bytes=100),
    Timing("a/f32/odd", "c", Group.GENERALITY, Status.TIMED, 3.0, 2.0, nearest="a/f32", bytes=200),
]
RESULTS = Results(
    "card",
    "1.0",
    "gpu",
    "opencl",
    "clvet bench",
    0,
    1,
    {"copy": 9.0},
    {},
    {"run": 6.0, "bare": 5.0},
    {},
    ROWS,
)


def test_the_summary_has_each_ratio():
    assert list(tables.summary(RESULTS))[3:9] == [
        "Speed as a share of the floor's: geometric mean 50% over 2 rows, worst 25% (b/u8)",
        "Speed against torch: geometric mean 2.00x over 2 rows, worst 0.50x (b/u8)",
        "Speed against other: geometric mean 2.00x over 1 row, worst 2.00x (a/f32)",
        "Speed against each row's fastest peer: geometric mean 1.00x over 2 rows, worst 0.50x (b/u8)",
        "Generality, time per byte against the nearest row: "
        "geometric mean 1.50x over 1 row, worst 1.50x (a/f32/odd)",
        "op.run() takes 6.0 us on the host, 1.20x a bare enqueue's 5.0 us",
    ]


def test_a_saved_run_is_shown_and_compared(tmp_path, capsys):
    now, before, picture = (tmp_path / name for name in ("now.json", "before.json", "chart.svg"))
    now.write_text(RESULTS.to_json(), encoding="utf-8-sig")
    before.write_text(replace(RESULTS, device="old card", rows=[replace(ROWS[1], ms=6.0)]).to_json())
    assert Results.read(now) == RESULTS
    words = ["--load", now, "--compare", before, "--chart", picture, "--markdown"]
    assert main(["bench", *map(str, words)]) == 0
    out = capsys.readouterr().out
    assert "| b/u8 |  | 4.00 | 1.00 | 25% | (float16) 2.00 | - | 0.50x |" in out
    assert "| b/u8 |  | 6.00 | 4.00 | 1.50x |" in out
    assert "another device or driver: old card" in out
    bars = ElementTree.parse(picture).findall("{*}g/{*}rect")
    assert float(bars[0].get("width")) == pytest.approx(4 * float(bars[1].get("width")), rel=0.01)


def test_the_earlier_file_is_never_written_over(tmp_path):
    saved = tmp_path / "run.json"
    saved.write_text(RESULTS.to_json())
    assert main(["bench", "--compare", str(saved), "--json", str(saved)]) == 2
    assert Results.read(saved) == RESULTS


def test_text_stays_text():
    label = "<b>&|x"
    results = replace(RESULTS, device="</title>\x1b", rows=[replace(ROWS[0], label=label, group=Group.USER)])
    assert label in ElementTree.fromstring(chart(results)).itertext()
    assert r"| \<b>\&\|x |" in tables.markdown(results)
    assert "\x1b" not in tables.plain(results)


def test_a_run_without_times_still_has_a_chart():
    assert ElementTree.fromstring(chart(replace(RESULTS, rows=[]))).findall("{*}g") == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version is 2"),
        ({"copy_rates": {}}, "no copy rate"),
        ({"copy_rates": {"copy": 0}}, "copy_rates cannot be 0"),
        ({"rows": [{"label": "a", "id": "a", "group": "main", "status": "timed"}]}, "lacks ms"),
        ({"rows": [{"label": "a"}]}, "'id'"),
        ({"rows": 3}, "rows cannot be 3"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, cause):
    path = tmp_path / "run.json"
    path.write_text(json.dumps(json.loads(RESULTS.to_json()) | change))
    with pytest.raises(UsageError, match=cause):
        Results.read(path)
