"""A report as JUnit XML."""

from collections import Counter, defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from clvet.validation.reports.report import Report
from clvet.validation.reports.terminal import failure_text
from clvet.validation.reports.text import printable
from clvet.validation.verdict import Outcome

_TAGS = {
    Outcome.FAILED: "failure",
    Outcome.CRASHED: "error",
    Outcome.SKIPPED: "skipped",
    Outcome.KNOWN: "skipped",
}


def junit(report: Report) -> str:
    """Unrun cases and the run's problems are errors, so that a reader of this file alone sees a bad run."""
    suites: defaultdict[str, Element] = defaultdict(lambda: Element("testsuite"))
    names: Counter[tuple[str, str]] = Counter()
    places = Counter((suite, id) for suite, id, _ in {(v.suite, v.id, v.device) for v in report.verdicts})
    several_targets = len({station.target for station in report.stations}) > 1

    def add(suite: str, name: str, seconds: float = 0) -> Element:
        # Some readers keep only the first of the tests that share a name.
        names[suite, name] += 1
        name += f" ({names[suite, name]})" if names[suite, name] > 1 else ""
        attributes = {"classname": printable(suite), "name": printable(name), "time": f"{seconds:.4f}"}
        return SubElement(suites[printable(suite)], "testcase", attributes)

    for verdict in report.verdicts:
        owner = verdict.suite or "clvet"
        if several_targets or places[verdict.suite, verdict.id] > 1:
            station = report.station_of(verdict)
            owner += f" ({station.target} on {station.label})"
        case, reason = add(owner, verdict.id, verdict.seconds), printable(verdict.reason)
        if verdict.status is Outcome.WEAK:
            SubElement(case, "system-out").text = f"weak: {reason}"
        elif tag := "error" if verdict.is_unjudged else _TAGS.get(verdict.status):
            detail = SubElement(case, tag, type=str(verdict.status), message=reason.partition("\n")[0])
            detail.text = None if tag == "skipped" else failure_text(report, verdict)
    for id in report.unrun:
        SubElement(add("clvet", id), "error", type="unrun", message="the run ended before this case")
    for number, problem in enumerate(report.all_problems, 1):
        SubElement(add("clvet", f"problem {number}"), "error", type="problem", message=printable(problem))
    root = Element("testsuites", name="clvet", time=f"{report.seconds:.3f}")
    for name, suite in suites.items():
        suite.attrib |= {"name": name, **_counts(suite)}
        root.append(suite)
    root.attrib |= _counts(root)
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _counts(element: Element) -> dict[str, str]:
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    return {name: str(sum(1 for _ in element.iter(tag))) for name, tag in tags.items()}
