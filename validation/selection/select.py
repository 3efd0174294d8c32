"""From files, a mode and filters to an ordered list of cases."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clvet.datasets import MAX_CASES, rows
from clvet.fixtures import AxisError, Case, Target, load_target, operator_named, registry
from clvet.validation.errors import UsageError
from clvet.validation.selection.entries import Entry, Expansion, refuse_huge
from clvet.validation.selection.remembered import expand_all
from clvet.validation.selection.shards import Shard
from clvet.validation.selection.sources import Suite, load_suites
from clvet.validation.suite import Mode


@dataclass(frozen=True)
class Selection:
    entries: list[Entry]
    """What runs: no duplicates and no skipped rows, ordered by program."""
    skipped: list[Entry]
    """The rows of case files that cannot run."""
    duplicates: list[Entry]
    """Cases that an earlier entry already checks in the same way."""
    expansions: list[Expansion]
    """Each suite's rows before filters and shards."""
    digest: str = ""
    """Of the cases of all shards, so that a merge can tell whether its parts belong together."""
    nightly: list[Suite] = field(default_factory=list)
    """The suites that the mode left out."""
    lacking: list[Suite] = field(default_factory=list)
    """Those of a model's operators that the target does not have."""
    whole: list[Entry] = field(default_factory=list)
    """The entries of all shards."""

    @property
    def removed(self) -> Counter[str]:
        return sum((expansion.removed for expansion in self.expansions), Counter())

    @property
    def notes(self) -> list[str]:
        """What the readers of case files remarked, and what was left out of a user's suites."""
        sets = (expansion.suite.case_set for expansion in self.expansions)
        notes = [note for case_set in sets if case_set for note in case_set.notes]
        for expansion in self.expansions:
            notes += expansion.notes
            if expansion.removed and not expansion.suite.module:
                rules = ", ".join(f"{rule} ({count:,})" for rule, count in expansion.removed.most_common())
                notes.append(f"{expansion.suite.name}: rows were removed by the rules {rules}.")
        if nightly := dict.fromkeys(suite.name for suite in self.nightly if not suite.module):
            notes.append(f"Left for --mode nightly: rows of {', '.join(nightly)}.")
        if lacking := dict.fromkeys(suite.operator.name for suite in self.lacking):
            notes.append(f"Left out, as the target lacks them: a model's nodes of {', '.join(lacking)}.")
        return list(dict.fromkeys(notes))


def select(
    files: Sequence[str | Path] = (),
    *,
    mode: Mode = Mode.PRECOMMIT,
    target: Target | None = None,
    keyword: str = "",
    ids: Collection[str] = (),
    shard: Shard | None = None,
    benchdnn: Sequence[Sequence[str]] = (),
    batch_size: int | None = None,
    processes: int = 1,
    dims: Mapping[str, int] | None = None,
    operators: Collection[str] = (),
) -> Selection:
    """The cases of `files` and `benchdnn`, or of the shipped suites. Raises `UsageError` if there are none.

    `keyword` is an expression as for pytest's -k, over ids and suite names. `ids` picks cases out of the
    files; without files, they are the cases. With `operators`, only theirs are taken.
    `processes` has no effect.
    """
    target, shard, matches = target or load_target(), shard or Shard(), keyword_matcher(keyword)
    if ids and not files and not benchdnn:
        suites = [_suite_of(Case.parse(id)) for id in ids]
    else:
        suites = load_suites(files, benchdnn, batch_size, MAX_CASES * shard.count, dims)
    suites = of_operators(suites, operators)
    if not suites:
        raise UsageError(f"no case is selected: no suite is for {' or '.join(operators)}")
    wanted = {target.adapt(Case.parse(id)).id for id in ids}
    active = [suite for suite in suites if mode.includes(suite.mode)]
    if not active:
        raise UsageError("no case is selected: every suite is nightly; add --mode nightly")
    lacking = _lacking(active, target)
    active = [suite for suite in active if suite not in lacking]
    refuse_huge(active, shard.count)

    def is_wanted(entry: Entry) -> bool:
        return matches(entry) and (not ids or entry.id in wanted)

    expansions = expand_all(active, target, wanted=is_wanted)
    found = [entry for expansion in expansions for entry in expansion.entries]
    chosen = [entry for entry in found if is_wanted(entry)]
    if not chosen:
        filters = " and ".join([f"-k {keyword!r}"] * bool(keyword) + [f"--case {id}" for id in ids])
        cause = f"none of the {len(found):,} {mode} cases matches {filters}"
        raise UsageError(f"no case is selected: {cause if found else f'{target.name} takes none of them'}")
    if missing := wanted.difference(entry.id for entry in found):
        raise UsageError(f"--case {min(missing)} is none of the {len(found):,} {mode} cases")
    distinct, duplicates = split_duplicates(chosen)
    mine = shard.take(distinct)
    if not mine:
        raise UsageError(f"no case is selected: shard {shard} gets none of the {len(distinct):,} cases")
    kept = {entry.id for entry in mine}
    return Selection(
        by_program(entry for entry in mine if not entry.skip),
        [entry for entry in mine if entry.skip],
        [entry for entry in duplicates if entry.id in kept],
        expansions,
        digest(distinct),
        [suite for suite in suites if not mode.includes(suite.mode)],
        lacking,
        distinct,
    )


def _lacking(suites: Sequence[Suite], target: Target) -> list[Suite]:
    """No suite, if none would be left: then each case is skipped, with the reason."""
    found = [s for s in suites if s.case_set and s.case_set.incidental and not target.has(s.operator)]
    return found if len(found) < len(suites) else []


def operator_names(names: Iterable[str]) -> set[str]:
    """What --operator gave. Raises `UsageError` for a name that is no operator's."""
    known = {operator.name.lower(): operator.name for operator in registry.operators()}
    try:
        return {operator_named(known.get(name.strip().lower(), name)).name for name in names}
    except AxisError as error:
        raise UsageError(f"--operator: {error}") from None


def of_operators(suites: Iterable[Suite], names: Collection[str]) -> list[Suite]:
    """All of them if there are no `names`."""
    wanted = operator_names(names)
    return [suite for suite in suites if not wanted or suite.operator.name in wanted]


def digest(entries: Iterable[Entry]) -> str:
    """Equal for the same cases of the same suites in the same order, which shards split alike."""
    return hashlib.sha256(ascii([(entry.suite.name, entry.id) for entry in entries]).encode()).hexdigest()[
        :16
    ]


def split_duplicates(entries: Iterable[Entry]) -> tuple[list[Entry], list[Entry]]:
    distinct: list[Entry] = []
    duplicates: list[Entry] = []
    checks: dict[object, set[str]] = {}
    seen: dict[Suite, set[str]] = {}
    for entry in entries:
        if entry.suite not in seen:
            seen[entry.suite] = checks.setdefault(entry.suite.check, set())
        (duplicates if entry.id in seen[entry.suite] and not entry.skip else distinct).append(entry)
        seen[entry.suite].add(entry.id)
    return distinct, duplicates


def by_program(entries: Iterable[Entry]) -> list[Entry]:
    """Workers take runs of neighbours, so in this order they rarely build the same program."""
    return sorted(entries, key=lambda entry: entry.programs)


def programs_of(entries: Iterable[Entry]) -> set[str]:
    return {key for entry in entries for key in entry.programs}


def _suite_of(case: Case) -> Suite:
    return Suite("--case", case.fixture, Mode.PRECOMMIT, rows([case.given]))


def keyword_matcher(keyword: str) -> Callable[[Entry], bool]:
    """Whether an entry matches an expression of -k. Raises `UsageError` if that cannot be read."""
    matches = text_matcher(keyword)
    return lambda entry: matches(f"{entry.suite.name}[{entry.id}]")


def text_matcher(keyword: str) -> Callable[[str], bool]:
    if not keyword.strip():
        return lambda text: True
    # pytest has no public name for the language of -k.
    from _pytest.mark.expression import Expression

    try:
        expression = Expression.compile(keyword)
    except (SyntaxError, RecursionError) as error:
        raise UsageError(f"-k {keyword!r:.200} cannot be read: {error.args[0]}") from None

    def matches(text: str) -> bool:
        lower = text.lower()
        return expression.evaluate(lambda word, /, **_: word.lower() in lower)

    return matches
