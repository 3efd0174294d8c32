"""Gathers results, in whatever order workers send them, into a report."""

import json
from dataclasses import asdict
from typing import Any

from clvet.validation.reports.report import Report, Station
from clvet.validation.running import Result, Runner
from clvet.validation.verdict import Outcome, Verdict


def station_of(runner: Runner) -> Station:
    where, settings = runner.description, runner.settings
    option = (runner.device or "") if len(settings.devices) > 1 else ""
    return Station(
        where.target, where.device, where.driver, where.notes, settings.command(runner.device), option
    )


class Sender:
    """A worker's side. A message is one string, which costs xdist far less than nested values."""

    def __init__(self, runner: Runner) -> None:
        self.station = station_of(runner)
        self._introduced = False

    def message(self, result: Result) -> str:
        data: dict[str, Any] = result.verdict.to_json() | {"device": self.station.label}
        if result.known or result.incidents:
            data |= {"known": result.known, "incidents": result.incidents}
        if not self._introduced:
            data["station"], self._introduced = asdict(self.station), True
        return json.dumps(data)


def record(report: Report, message: str) -> Verdict:
    data = json.loads(message)
    verdict = Verdict.from_json(data)
    report.verdicts.append(verdict)
    report.problems += data.get("incidents", ())
    if "station" in data and (station := Station.from_json(data["station"])) not in report.stations:
        report.stations.append(station)
    if verdict.status is not Outcome.SKIPPED:
        for label in data.get("known", ()):
            report.known[label] = report.known.get(label, False) or verdict.status is Outcome.KNOWN
    return verdict
