"""Writes a report's files."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from clvet.validation.errors import UsageError
from clvet.validation.reports.combining import Comparison
from clvet.validation.reports.junit import junit
from clvet.validation.reports.report import Report


@dataclass(frozen=True)
class Outputs:
    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None

    def check(self, inputs: Iterable[str | Path] = ()) -> None:
        """Refuse now, and not after the run, what could not be written or would destroy an input."""
        taken = {Path(path).resolve() for path in inputs}
        for path in filter(None, (self.json, self.junit, self.html)):
            if path.resolve() in taken:
                raise UsageError(f"{path} is an input or another report too; choose another name")
            taken.add(path.resolve())
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise UsageError(f"{path} cannot be written: {error.strerror}: {error.filename}") from None
            if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
                raise UsageError(f"{path} cannot be written: it is a folder, or read-only")

    def write(self, report: Report, comparison: Comparison | None = None) -> None:
        if self.json:
            _write(self.json, report.dumps())
        if self.junit:
            _write(self.junit, junit(report))
        if self.html:
            from clvet.validation.reports.page import page

            _write(self.html, page(report, comparison))


def _write(path: Path, text: str) -> None:
    """Whole or not at all, where the path is a plain file in a folder that takes new ones."""
    if path.is_symlink() or (path.exists() and not path.is_file()) or not os.access(path.parent, os.W_OK):
        path.write_text(text, encoding="utf-8")
        return
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
