"""Results as tables and summary lines, for a terminal or for Markdown."""

import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from clvet.validation.bench.results import Group, Results, Status, Timing
from clvet.validation.reports.text import printable

TITLES = {
    Group.MAIN: "Main rows",
    Group.MATMUL_16: "Matmul in 16 bits",
    Group.MATMUL_32: "Matmul in float32",
    Group.MATMUL_8: "Matmul in 8 bits",
    Group.FEW_ROWS: "Matmul of few rows",
    Group.CONV: "Convolution",
    Group.DEPTHWISE: "Depthwise convolution",
    Group.ATTENTION: "Attention",
    Group.MEMORY: "Bound by memory",
    Group.USER: "Your cases",
}


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    """The first two columns hold names, and the others numbers."""
    rows: Sequence[Sequence[str]]


def timed(results: Results, *groups: Group) -> list[Timing]:
    return [row for row in results.rows if row.status is Status.TIMED and row.group in groups]


def floor_share(row: Timing) -> float:
    """The row's speed as a share of the floor's."""
    return _ratio(row.floor_ms, row.ms)


def per_byte(results: Results) -> dict[str, float]:
    """By label, each generality row's time per byte over that of its nearest row."""
    main = {row.label: row for row in timed(results, Group.MAIN)}
    return {
        row.label: _ratio(row.ms, near.ms) * near.bytes / row.bytes
        for row in timed(results, Group.GENERALITY)
        if (near := main.get(row.nearest))
    }


def tables(results: Results, earlier: Results | None = None) -> Iterator[Table]:
    for group, title in TITLES.items():
        if rows := timed(results, group):
            peers = [peer for peer in results.peers if any(peer in row.peers for row in rows)]
            header = ["Row", "Kernel", "ms", "Floor", "Of floor", *peers, *["Vs best"] * bool(peers)]
            yield Table(f"{title}, ms", header, [_cells(row, peers) for row in rows])
    if rows := timed(results, Group.GENERALITY):
        ratios = per_byte(results)
        yield Table(
            "Generality rows: time per byte over the nearest row's, which the label extends",
            ["Row", "Kernel", "ms", "Floor", "Of floor", "Per byte"],
            [[*_cells(row, ()), _times(ratios.get(row.label))] for row in rows],
        )
    if earlier and (pairs := _pairs(results, earlier)):
        yield Table(
            "Against the earlier run, ms",
            ["Row", "Kernel", "Earlier", "Now", "Speed-up"],
            [
                [new.label, " -> ".join(dict.fromkeys((old.kernel, new.kernel))), *_change(old, new)]
                for old, new in pairs
            ],
        )


def summary(results: Results, earlier: Results | None = None) -> Iterator[str]:
    threads = "" if results.kind == "gpu" else f", {results.threads} threads"
    method = max(results.copy_rates, key=results.copy_rates.__getitem__)
    yield f"{results.target} on {results.device} ({results.driver}{threads})"
    yield "Versions: " + ", ".join(f"{name} {number}" for name, number in results.versions.items())
    yield f"Copy rate: {results.copy_rate:,.1f} GB/s, by {method}"
    if results.compute_rates:
        rates = (f"{rate / 1e3:,.4g} in {dtype}" for dtype, rate in results.compute_rates.items())
        yield f"Compute rate, TFLOP/s: {', '.join(rates)}"
    for group, title in TITLES.items():
        rows = timed(results, group)
        speed = "Speed" if group in (Group.MAIN, Group.USER) else f"{title}, speed"
        yield from _spread(
            f"{speed} as a share of the floor's", {r.label: floor_share(r) for r in rows}, _percent
        )
        for peer in results.peers:
            ratios = {row.label: _ratio(row.peers[peer], row.ms) for row in rows if peer in row.peers}
            yield from _spread(f"{speed} against {peer}", ratios)
        if len({peer for row in rows for peer in row.peers}) > 1:
            ratios = {row.label: _ratio(min(row.peers.values()), row.ms) for row in rows if row.peers}
            yield from _spread(f"{speed} against each row's fastest peer", ratios)
    yield from _spread("Generality, time per byte against the nearest row", per_byte(results), worst=max)
    if {"run", "bare"} <= results.enqueue_us.keys():
        run, bare = results.enqueue_us["run"], results.enqueue_us["bare"]
        yield f"op.run() takes {run:.1f} us on the host, {run / bare:.2f}x a bare enqueue's {bare:.1f} us"
    if results.empty_kernel_us:
        readings = ", ".join(f"{us:.1f} us by {clock}" for clock, us in results.empty_kernel_us.items())
        yield f"An empty kernel reads {readings}; nothing is subtracted"
    if earlier:
        ratios = {new.label: _ratio(old.ms, new.ms) for old, new in _pairs(results, earlier)}
        yield from _spread("Speed against the earlier run", ratios)
        if alone := len(timed(results, *Group)) - len(ratios):
            yield f"Rows with no time in the earlier run: {alone}"
        if (earlier.device, earlier.driver) != (results.device, results.driver):
            yield f"The earlier run was on another device or driver: {earlier.device} ({earlier.driver})"
    yield from _notes(results)


def plain(results: Results, earlier: Results | None = None) -> str:
    lines = []
    for table in tables(results, earlier):
        rows = [table.header, *table.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        forms = [f"{'<' if index < 2 else '>'}{width}" for index, width in enumerate(widths)]
        lines += [table.title, *("  ".join(map(format, row, forms)) for row in rows), ""]
    return printable("\n".join([*lines, *summary(results, earlier)])) + "\n"


def markdown(results: Results, earlier: Results | None = None) -> str:
    lines = [f"Command: {_escaped(results.command)}", ""]
    for table in tables(results, earlier):
        rule = ["---", "---", *["---:"] * (len(table.header) - 2)]
        body = [[_escaped(cell) for cell in row] for row in (table.header, *table.rows)]
        lines += [
            f"{table.title}:",
            "",
            *(f"| {' | '.join(row)} |" for row in (body[0], rule, *body[1:])),
            "",
        ]
    lines += (f"- {_escaped(line)}" for line in summary(results, earlier))
    return printable("\n".join(lines)) + "\n"


def _notes(results: Results) -> Iterator[str]:
    if any(row.stand_ins for row in results.rows):
        yield "In brackets: the type or layout that a peer ran in place of the row's"
    causes: dict[str, list[str]] = defaultdict(list)
    for row in results.rows:
        for peer, gap in row.gaps.items():
            causes[f"No time for {peer} ({gap})"].append(row.label)
        if row.status is Status.SKIPPED:
            causes[f"Skipped ({row.reason})"].append(row.label)
    for cause, labels in causes.items():
        yield f"{cause}: {labels[0]}" + (f" and {len(labels) - 1} more" if labels[1:] else "")
    yield from (f"FAILED {row.label}: {row.reason}" for row in results.rows if row.status is Status.FAILED)
    if not results.complete:
        yield "The run was interrupted, and its later rows are missing"


def _cells(row: Timing, peers: Sequence[str]) -> list[str]:
    cells = [row.label, row.kernel, _ms(row.ms), _ms(row.floor_ms), _percent(floor_share(row))]
    for peer in peers:
        stand_in = f"({row.stand_ins[peer]}) " if peer in row.stand_ins else ""
        cells.append(stand_in + _ms(row.peers.get(peer)))
    if peers:
        cells.append(_times(_ratio(min(row.peers.values()), row.ms) if row.peers else None))
    return cells


def _pairs(results: Results, earlier: Results) -> list[tuple[Timing, Timing]]:
    before = {row.id: row for row in timed(earlier, *Group)}
    return [(before[row.id], row) for row in timed(results, *Group) if row.id in before]


def _change(old: Timing, new: Timing) -> list[str]:
    return [_ms(old.ms), _ms(new.ms), _times(_ratio(old.ms, new.ms))]


def _ratio(above: float | None, below: float | None) -> float:
    assert above is not None
    assert below is not None
    return above / below


def _ms(ms: float | None) -> str:
    return "-" if ms is None else f"{ms:.{4 if ms < 0.1 else 3 if ms < 1 else 2}f}"


def _times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def _percent(share: float) -> str:
    return f"{share:.0%}"


def _spread(
    what: str,
    ratios: Mapping[str, float],
    show: Callable[[float], str] = _times,
    worst: Callable[[Iterable[tuple[float, str]]], tuple[float, str]] = min,
) -> Iterator[str]:
    if ratios:
        ratio, label = worst((ratio, label) for label, ratio in ratios.items())
        mean = statistics.geometric_mean(ratios.values())
        count = f"{len(ratios)} row{'s' * (len(ratios) > 1)}"
        yield f"{what}: geometric mean {show(mean)} over {count}, worst {show(ratio)} ({label})"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*|<\[\]&~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))
