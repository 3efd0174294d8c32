"""Results as an SVG chart: each row's speed, and its peers', as a share of the floor's."""

import math
import statistics
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from clvet.validation.bench.results import Group, Results, Timing
from clvet.validation.bench.tables import TITLES, floor_share, timed
from clvet.validation.reports.text import printable

_WIDEST_SCALE = 1.5
_LONGEST_LABEL = 120


@dataclass(frozen=True)
class _Bar:
    label: str
    share: float
    peers: dict[str, float]
    stand_ins: dict[str, str]


def chart(results: Results) -> str:
    """The main rows make one panel for each problem. Without them, the other rows share a wide one."""
    panels: dict[str, list[_Bar]] = {}
    main = timed(results, Group.MAIN)
    rows = main or timed(results, *TITLES)
    for row in rows:
        title, _, label = row.label.partition("/") if main else ("", "", row.label)
        panels.setdefault(title, []).append(_bar(label.replace("/", " ") if main else label, row))
    shares = [floor_share(row) for row in rows]
    source = files(__package__).joinpath("chart.svg.j2").read_text(encoding="utf-8")
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    svg = environment.from_string(source).render(
        results=results,
        panels=panels,
        wide=not main,
        mean=statistics.geometric_mean(shares) if shares else 0,
        count=len(rows),
        scale=min(_WIDEST_SCALE, math.ceil(max([1.0, *shares]) * 10) / 10),
        any_stand_in=any(row.stand_ins for row in rows),
    )
    return printable(svg) + "\n"


def _bar(label: str, row: Timing) -> _Bar:
    peers = {name: (row.floor_ms or 0) / ms for name, ms in row.peers.items()}
    return _Bar(label[:_LONGEST_LABEL], floor_share(row), peers, row.stand_ins)
