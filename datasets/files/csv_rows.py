"""CSV: a header of axis names, and then one case a row."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from clvet.datasets.files.case_set import (
    MODES,
    CaseFileError,
    CaseSet,
    Listing,
    check_count,
    implied_operator,
    plain_name,
    read_mode,
    read_text,
)

MAX_MEBIBYTES = 64
REMARKS = ("name", "comment", "note", "remark", "description")
"""Columns that are for the reader of the sheet, also in the plural."""

_NUMBER = re.compile(r"-?\d{1,15}(\.\d*)?([eE][-+]?\d\d?)?")
_BRACKETED = re.compile(r"[(\[][-+.\deE\s,()\[\]]{0,200}[)\]]")


def read_csv(path: Path, max_cases: int) -> list[CaseSet]:
    """One set for each operator and mode in the file."""
    lines = io.StringIO(read_text(path, MAX_MEBIBYTES)).readlines()
    start, delimiter = _find_header(path, lines)
    if len(lines) > max_cases:
        check_count(sum(1 for line in lines[start + 1 :] if line.strip(',;\t\n "')), max_cases, path)
    records = _records(path, lines, start, delimiter)
    place, header = next(records, (str(path), []))
    axes = [plain_name(cell) for cell in header]
    if repeated := [axis for axis, count in Counter(axes).items() if axis and count > 1]:
        raise CaseFileError(place, f"the column {repeated[0]!r:.80} is repeated")
    listings: dict[tuple[str, str], Listing] = defaultdict(Listing)
    for place, cells in records:
        if [plain_name(cell) for cell in cells] != axes and (row := _row(axes, cells, place)):
            operator = str(row.pop("operator", None) or implied_operator(row)).lower()
            listings[operator, read_mode(row.pop("mode", MODES[0]), place)].add(row, place)
    if not listings:
        raise CaseFileError(path, "has a header but no case")
    titled = any(line.strip(',;\t\n "') and not line.startswith(("#", "sep=")) for line in lines[:start])
    notes = [f"{path}: the text above the header on line {start + 1} is ignored"] if titled else []
    return [listing.case_set(path.stem, *key, path, notes) for key, listing in listings.items()]


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """Every operator has the axis `shape`, so the first line with that cell is the header."""
    for index, line in enumerate(lines[:100]):
        for delimiter in ",;\t":
            cells = [plain_name(cell.replace('"', "")) for cell in line.split(delimiter)]
            if "shape" in cells and not line.startswith("#"):
                return index, delimiter
    raise CaseFileError(
        f"{path}:1", "no header has a column shape; start with a row such as shape,kind,window"
    )


def _records(path: Path, lines: list[str], start: int, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    # Only an open quote takes in the blank line added here. Strict mode would refuse a space after a quote.
    reader = csv.reader([*lines[start:], "\n"], delimiter=delimiter, skipinitialspace=True)
    first = start + 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if record and start + reader.line_num > len(lines):
                raise csv.Error("a quote is never closed")
            if any(cells) and not cells[0].startswith("#"):
                yield f"{path}:{first}", cells
            first = start + reader.line_num + 1
    except csv.Error as error:
        raise CaseFileError(f"{path}:{first}", str(error)) from None


def _row(axes: list[str], cells: list[str], place: str) -> dict[str, object]:
    row: dict[str, object] = {}
    for column, cell in enumerate(cells):
        axis = axes[column] if column < len(axes) else ""
        if cell and not axis:
            raise CaseFileError(
                place,
                f"{cell!r:.80} is in column {column + 1}, which has no name; "
                "write a list as 3x3, or put it in quotes",
            )
        if cell and axis.removesuffix("s") not in REMARKS:
            row[axis] = _value(cell, f"{place}: {axis}")
    return row


def _value(cell: str, place: str) -> object:
    """The cell's text, except for a list in brackets and a whole number shown as 3.0 or 3E+00."""
    if _NUMBER.fullmatch(cell) and float(cell).is_integer():
        return str(int(float(cell)))
    if not _BRACKETED.fullmatch(cell):
        return cell.replace("\N{MULTIPLICATION SIGN}", "x")
    try:
        return json.loads(re.sub(r",\s*\]", "]", cell.replace("(", "[").replace(")", "]")))
    except ValueError:
        raise CaseFileError(place, f"{cell!r} is no list of numbers; write it as 3x3 or (3, 3)") from None
