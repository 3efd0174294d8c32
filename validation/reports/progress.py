"""What a run shows while it lasts."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from clvet.validation.reports.report import BAD
from clvet.validation.reports.text import printable
from clvet.validation.verdict import Verdict

_LOG_INTERVAL = 15.0
_ANNOUNCED = 3


@contextmanager
def progress(total: int, out: Console) -> Iterator[Callable[[Verdict], None]]:
    """Yields the function to call with each verdict. A terminal gets a bar, and a log a line now and then."""
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=out, transient=True, refresh_per_second=4)
    task = bar.add_task("", total=total)
    done, bad, shown = 0, 0, time.monotonic()

    def advance(verdict: Verdict) -> None:
        nonlocal done, bad, shown
        done += 1
        if verdict.status in BAD and (bad := bad + 1) <= _ANNOUNCED:
            out.print(printable(f"{verdict.status.upper()} {verdict.id}"), style="red")
        if out.is_interactive:
            bar.update(task, completed=done, description=f"[red]{bad} failed" if bad else "")
        elif time.monotonic() - shown >= _LOG_INTERVAL:
            shown = time.monotonic()
            out.print(f"{done} of {total} cases" + (f", {bad} failed" if bad else ""))

    if out.is_interactive:
        with bar:
            yield advance
    else:
        yield advance
