"""Chooses the cases of a user's OpenCL kernels that also run under Oclgrind."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from clvet.fixtures import Case, OpenCLTarget, Target
from clvet.validation.selection.entries import Entry

BUDGET = 300_000
"""The work at which a kernel's sample is full. A unit is about one multiply-add."""
MOST_WORK = 600_000
"""Of one case."""
LEAST_CASES = 2
TILES = (16, 32)
"""Kernels have a path of their own for whole tiles, which no thin case takes."""

_MOST_CANDIDATES = 500
_WORK_OF_A_RUN, _WORK_OF_A_BUILD, _WORK_OF_AN_ITEM = 500, 3_000, 4
_UNCHECKED = "Races went unchecked"


@dataclass(frozen=True)
class Sample:
    ids: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()


class _Candidate(NamedTuple):
    work: int
    id: str
    programs: tuple[str, ...]
    features: frozenset[object]
    breadth: int
    terms: int


def sample_of(entries: Iterable[Entry], target: Target, wanted: bool = True) -> Sample:
    """The same for the same entries on every machine, so take it before they are split into shards."""
    if type(target) is not OpenCLTarget or target.kernels is None:
        return Sample()
    if not wanted:
        return Sample(notes=(f"{_UNCHECKED}: Oclgrind was turned off.",))
    by_kernel: defaultdict[tuple[str, str], list[_Candidate]] = defaultdict(list)
    for entry in _thinned(entries):
        case = entry.case
        by_kernel[case.operator, target.kernel_name(case)].append(_candidate(case, entry.programs, target))
    chosen = {kernel: {*_covering(some), *_broad(some)} for kernel, some in by_kernel.items()}
    notes = (
        f"{_UNCHECKED} in {name}: no case is small enough for Oclgrind."
        for (_, name), ids in chosen.items()
        if not ids
    )
    return Sample(frozenset(chain(*chosen.values())), tuple(notes))


def breadth(case: Case) -> int:
    """The side of the largest square that fits in each of its tensors of two axes or more."""
    shapes = (sorted(tensor.shape) for tensor in case.problem.tensors.values())
    return min((shape[-2] for shape in shapes if len(shape) > 1), default=0)


def _thinned(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Planning a case takes time. Each program, at each scale of input, gets an equal share."""
    alike: defaultdict[object, list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (zlib.crc32(entry.id.encode()), entry.id)):
        if not entry.skip:
            scale = min(entry.size, BUDGET).bit_length() // 2
            alike[entry.suite.operator.name, entry.programs, scale].append(entry)
    return islice(filter(None, chain(*zip_longest(*alike.values()))), _MOST_CANDIDATES)


def _covering(candidates: Iterable[_Candidate]) -> Iterator[str]:
    """The cheapest case with each feature, while the budget lasts."""
    seen: set[object] = set()
    spent = count = 0
    for work, id, programs, features, *_ in sorted(candidates):
        if work > MOST_WORK or (spent >= BUDGET and count >= LEAST_CASES):
            return
        if not features <= seen:
            spent, count = spent + work + _WORK_OF_A_BUILD * len(set(programs) - seen), count + 1
            seen |= {*features, *programs}
            yield id


def _broad(candidates: Sequence[_Candidate]) -> Iterator[str]:
    """For each tile, the cheapest case that fills one, and if possible whose sums run on into a second."""
    for tile in TILES:
        fit = [(one.terms <= tile, one) for one in candidates if one.breadth >= tile and one.work <= BUDGET]
        if fit:
            yield min(fit)[1].id


def _candidate(case: Case, programs: tuple[str, ...], target: OpenCLTarget) -> _Candidate:
    launches = target.launches(case)
    items = sum(math.prod(launch.global_size) for launch in launches)
    terms, outputs = int(case.fixture.fill_spec(case).terms), case.dst.size
    # The work items of a tile that is partly empty go through all the terms too.
    work = _WORK_OF_A_RUN + _WORK_OF_AN_ITEM * items + case.size + terms * max(outputs, items)
    extents = (extent for tensor in case.problem.tensors.values() for extent in tensor.shape)
    groups = (
        (launch.entry, axis, min(size // max(local, 1), 2))
        for launch in launches
        for axis, (size, local) in enumerate(zip(launch.global_size, launch.local_size or (), strict=False))
    )
    features = {
        *((axis, value) for axis, value in case.values.items() if _is_choice(axis, value)),
        *(("extent", axis, extent.bit_length() // 2, extent % 4 == 0) for axis, extent in enumerate(extents)),
        *((launch.entry, "terms", terms.bit_length(), outputs > 1) for launch in launches),
        ("size", case.size.bit_length()),
        *case.given,
        *groups,
    }
    return _Candidate(work, case.id, programs, frozenset(features), breadth(case), terms)


def _is_choice(axis: str, value: object) -> bool:
    return axis != "fill" and isinstance(value, str | bool)
