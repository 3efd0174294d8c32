import io
import json
import math
import random
import re
from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import pytest
from rich.console import Console

from clvet.validation.errors import UsageError
from clvet.validation.reports import Report, Station, group_failures
from clvet.validation.reports.combining import compare, merge
from clvet.validation.reports.junit import junit
from clvet.validation.reports.page import page
from clvet.validation.reports.progress import progress
from clvet.validation.verdict import Element, Outcome, Verdict

NASTY = "<script>alert('x')</script> & \x1b[2J \x00 \udc80 ]]> {{ 7 * 7 }}"


def verdicts(fails):
    axes = product(
        ["max", "avg", "l2"], range(3), ["float16", "int8", "int16"], ["nhwc", "yxfb"], range(4, 60)
    )
    for kind, padding, dtype, layout, width in axes:
        id = f"pool/kind:{kind}/window:3x3{f'/padding:{padding}x{padding}' * bool(padding)}"
        id += f"/shape:1x2x5x{width}/dtype:{dtype}/layout:{layout}"
        wrong = int(fails(kind, padding, dtype, layout))
        yield Verdict(id, Outcome.FAILED if wrong else Outcome.PASSED, "", "plain", wrong=wrong, total=width)


def test_hundreds_of_failures_read_as_two_causes():
    def fails(kind, padding, dtype, layout):
        return (kind == "max" and padding > 0) or ((kind, dtype, layout) == ("avg", "int8", "nhwc"))

    first, second = group_failures(verdicts(fails))
    assert (set(first.shared), len(first.verdicts), first.passing) == (
        {"kind:max", "padding other than 0"},
        672,
        0,
    )
    assert (set(second.shared), len(second.verdicts)) == ({"kind:avg", "dtype:int8", "layout:nhwc"}, 168)


def test_a_cause_that_fails_only_some_of_its_cases_is_still_one():
    draw = random.Random(0).random
    (group,) = group_failures(verdicts(lambda kind, *_: kind == "avg" and draw() < 0.5))
    assert group.shared == ("kind:avg",)
    assert group.passing + len(group.verdicts) == 1008


def test_a_few_diagnoses_split_a_group():
    everything = list(verdicts(lambda kind, padding, *_: padding > 0))
    for n in range(0, len(everything), 37):
        if everything[n].wrong:
            line = "matches zero padding" if "kind:max" in everything[n].id else "matches a wrong divisor"
            everything[n] = replace(everything[n], diagnosis=(line,))
    first, second = group_failures(everything)
    assert (first.cause, len(first.verdicts)) == ("a wrong divisor", 1344)
    assert second.title == "wrong values with padding other than 0, kind:max; matches zero padding"
    assert len(second.verdicts) == 672


def test_a_few_passes_in_one_corner_do_not_split_a_cause():
    corner = [
        replace(v, id=v.id.replace("/window:3x3", ""), status=Outcome.PASSED, wrong=0)
        for v in verdicts(lambda *_: True)
        if "padding" in v.id
    ][:200:40]
    corner[0] = replace(corner[0], status=Outcome.FAILED, wrong=1)
    (group,) = group_failures([*verdicts(lambda kind, padding, *_: padding > 0), *corner])
    assert group.shared == ("padding other than 0",)


def test_a_group_says_matches_only_if_its_example_does():
    unsure = ("could be zero padding; these data do not tell",)
    failed = [replace(v, diagnosis=unsure) for v in list(verdicts(lambda *_: True))[:3]]
    assert group_failures(failed)[0].title == "wrong values; could be zero padding"
    failed[2] = replace(failed[2], diagnosis=("matches zero padding",))
    (group,) = group_failures(failed)
    assert (group.title, group.verdicts[0]) == ("wrong values; matches zero padding", failed[2])


@pytest.fixture
def report():
    worst = (Element("dst", (0, 0, 1), math.nan, 1.0, 0.5, math.inf),)
    failed = Verdict(
        "pool/a",
        Outcome.FAILED,
        NASTY,
        NASTY,
        worst,
        3,
        6,
        math.inf,
        "int8",
        wrong_map=("9..", ".55"),
        suite=NASTY,
    )
    passed = Verdict("pool/b", Outcome.PASSED, kernel="rows", total=4, share=0.4, dst_dtype="float16")
    others = [Verdict(NASTY, status, NASTY) for status in (Outcome.SKIPPED, Outcome.KNOWN, Outcome.WEAK)]
    station = Station(NASTY, NASTY, NASTY, (NASTY,), ("clvet", "run", NASTY))
    return Report(3, "nightly", [station], [failed, passed, *others], [NASTY], [NASTY], [NASTY], {NASTY: 1})


def test_json_is_strict_and_reads_back(report, tmp_path):
    (tmp_path / "r.json").write_text(report.dumps())
    assert json.loads(report.dumps(), parse_constant=pytest.fail)["summary"]["failed"] == 1
    assert Report.read(tmp_path / "r.json").dumps() == report.dumps()


def test_users_text_stays_text(report):
    html = page(report).encode().decode()
    assert "<script" not in html
    assert "\x1b" not in html
    assert "{{ 7 * 7 }}" in html
    assert not re.search("(src|href)=", html)
    failure = ElementTree.fromstring(junit(report).encode()).find(".//failure")
    assert failure.get("message").startswith("<script>alert('x')</script> & \\x1b[2J")


def test_the_page_draws_the_wrong_cells_and_the_shares(report):
    html = page(report)
    assert re.findall(r'<rect x="(\d)" y="(\d)" width="(\d)"', html) == [("0", "0", "1"), ("1", "1", "2")]
    assert "<td>40%</td>" in html
    assert "1 of 1 failed" in html


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        ('{"version": 1, "rows": []}', "no list of cases"),
        ('{"version": 2, "cases": []}', "has version 2"),
        ('{"version": 1, "cases": [{"id": "a"}]}', "'status' is missing"),
        ('{"version": 1, "cases": [{"id": 1, "status": "passed"}]}', "wrong type"),
    ],
    ids=range(6),
)
def test_a_bad_report_is_refused(tmp_path, text, cause):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(UsageError, match=cause):
        Report.read(tmp_path / "r.json")


def shard(number, status, known):
    return Report(
        verdicts=[Verdict(f"pool/{number}", status)], shards=[f"{number}/2"], known={"entry": known}
    )


def test_only_a_whole_run_calls_a_known_failure_stale():
    passing = shard(1, Outcome.PASSED, False)
    assert passing.exit_status == 0
    assert merge([("a", passing), ("b", shard(2, Outcome.KNOWN, True))]).exit_status == 0
    assert merge([("a", passing), ("b", shard(2, Outcome.PASSED, False))]).exit_status == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"seed": 1}, "seed"), ({"shards": ["2/3"]}, "different splits"), ({"selection": "x"}, "selections")],
)
def test_shards_of_different_runs_do_not_merge(change, cause):
    with pytest.raises(UsageError, match=cause):
        merge(
            [("a", shard(1, Outcome.PASSED, False)), ("b", replace(shard(2, Outcome.KNOWN, True), **change))]
        )


def test_a_comparison_sorts_every_change():
    def run(**statuses):
        return Report(verdicts=[Verdict(id, Outcome(status)) for id, status in statuses.items()])

    earlier = run(a="passed", b="crashed", c="failed", d="passed", e="passed", same="passed")
    later = run(a="failed", b="passed", c="failed", d="skipped", f="passed", same="passed")
    changes = list(compare(earlier, later).sections().values())
    assert changes == [["a"], ["b"], ["c"], ["d: passed, now skipped"], ["f"], ["e"]]


@pytest.mark.parametrize("terminal", [False, True])
def test_only_a_terminal_gets_escape_codes(terminal):
    out = Console(file=io.StringIO(), force_terminal=terminal, force_interactive=terminal, markup=False)
    with progress(1, out) as show:
        show(Verdict("pool/a", Outcome.FAILED))
    assert "FAILED pool/a" in out.file.getvalue()
    assert ("\x1b" in out.file.getvalue()) is terminal
