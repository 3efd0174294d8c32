"""Takes one problem and one candidate to their verdicts."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from clvet.compute.precision import FULL_PRECISION, Precision
from clvet.fixtures import DEFAULT_SEED
from clvet.fixtures.checking import CHECK
from clvet.fixtures.checking.candidate import BadSolution, Candidate
from clvet.fixtures.checking.cases import ALL_FILLS, FOR_LARGE, Cases
from clvet.fixtures.checking.problem import Sizes, Unjudged
from clvet.validation.checking.attempts import Attempt, Attempts
from clvet.validation.checking.explaining import ignored_parameters, precision_fitting, shrunk
from clvet.validation.checking.judging import WIDEST
from clvet.validation.diagnosis.wording import written
from clvet.validation.verdict import BAD, UNJUDGED, Outcome, Verdict

SIZES = ("given", "varied", "both")
EXTREME = "non-finite or extreme data"

_MOST_CRASHES = 2


@dataclass(frozen=True)
class Options:
    precision: Precision = FULL_PRECISION
    seed: int = DEFAULT_SEED
    backward: bool = False
    sizes: str = "both"
    strict: bool = False
    ids: tuple[str, ...] = ()
    is_assertion: bool = False
    """Examples promise less than a problem file: a candidate may be built for their shapes."""


class Checker:
    def __init__(self, cases: Cases, candidate: Candidate, options: Options) -> None:
        self.cases, self._options = cases, options
        self._attempts = Attempts(cases, candidate, options.precision, options.is_assertion)
        self._given, self._cost = cases.problem.sizes, cases.references.cost
        self.done: list[Attempt] = []
        self.obstacles: list[str] = []
        """Why the problem cannot pass, even if no case fails."""
        self.built_for: list[str] = []
        """The sizes that were not varied, since the candidate is right at their given value alone."""

    def verdicts(self) -> list[Verdict]:
        options = self._options
        if options.ids:
            self._run((sizes, (fill,)) for sizes, fill in map(self.cases.parse, options.ids))
        else:
            self._run_plan(options.sizes != "varied", options.sizes != "given")
        self._explain()
        verdicts = [self._final(attempt) for attempt in self.done]
        if not self._failures():
            verdicts += [unjudged(self.cases.problem.name, why) for why in self.obstacles[:1]]
        return verdicts

    def _run_plan(self, given: bool, varied: bool) -> None:
        if given and varied and self._options.is_assertion:
            self._run(self.cases.plan(given, varied)[:1])
            if not self._failures():
                self.built_for = [name for name in self._given if self._is_built_for(name)]
        plan = self.cases.plan(given, varied, self.built_for)
        self._run(plan)
        answered = [one.sizes for one in self.done if one.verdict.status is not Outcome.SKIPPED]
        main = [sizes for sizes, fills in plan if fills == ALL_FILLS and sizes in answered]
        if answered and not main:
            # The sizes that were to get every fill were refused, so others get them.
            small = [sizes for sizes in answered if not self.cases.is_large(sizes)]
            main = [max(small, key=lambda sizes: self._cost(sizes) or 0, default=answered[0])]
            self._run([(main[0], ALL_FILLS)])
        if not plan:
            self.obstacles.append("the reference takes no other sizes; use the given ones")
        for sizes in [*main, *[self._given] * given]:
            self.obstacles += self._undecided(sizes)

    def _run(self, plan: Iterable[tuple[Sizes, Sequence[str]]]) -> None:
        for sizes, fills in plan:
            for fill in fills:
                if sum(one.verdict.status is Outcome.CRASHED for one in self._failures()) >= _MOST_CRASHES:
                    return
                if fill not in FOR_LARGE and self.cases.is_large(sizes) and self._is_hopeless(sizes):
                    break
                if any((one.sizes, one.fill) == (sizes, fill) for one in self.done):
                    continue
                try:
                    self.done.append(attempt := self._attempts.run(sizes, fill))
                except BadSolution:
                    raise
                except Exception as error:
                    self.obstacles.append(f"{obstacle(error)} ({_spelt(sizes)})")
                    break
                # A refusal, an error or a wrong shape would recur on any data.
                if not attempt.is_extreme and attempt.verdict.reason and not attempt.verdict.total:
                    break

    def _is_hopeless(self, sizes: Sizes) -> bool:
        """Whether the fills with the tightest bounds have all been too wide."""
        own = [one.verdict.status for one in self.done if one.sizes == sizes]
        return own.count(Outcome.WEAK) == len(FOR_LARGE) == len(own)

    def _is_built_for(self, name: str) -> bool:
        """A kernel that is wrong at both half and twice a size has that size as a constant."""
        others = [{**self._given, name: n} for n in (self._given[name] // 2, 2 * self._given[name])]
        tried = (self._attempts.run(sizes, "signed") for sizes in others)
        return all(map(self._cost, others)) and all(one.is_bad for one in tried)

    def _undecided(self, sizes: Sizes) -> Iterator[str]:
        """Each output needs a fill on which its bound is narrow, and which is not trivial unless all are."""
        cases = [one.judged.sharpness for one in self.done if one.sizes == sizes and not one.is_extreme]
        for name in next(filter(None, cases), ()):
            found = [case[name] for case in cases if case]
            room = min(one.room for one in [one for one in found if not one.is_trivial] or found)
            if room > WIDEST:
                least = f"at best {room:.2g} times its size" if math.isfinite(room) else "without end"
                yield f"the bound of {name} is too wide to decide on every fill: {least} ({_spelt(sizes)})"

    def _failures(self) -> list[Attempt]:
        return [attempt for attempt in self.done if attempt.is_bad and not attempt.is_extreme]

    def _explain(self) -> None:
        failures = self._failures() or [one for one in self.done if self._final(one).status in BAD]
        if not failures:
            return
        own = [one for one in failures if not one.judged.as_reference] or failures
        least = min(own, key=lambda one: (math.prod(one.sizes.values()), one.verdict.total))
        ignored = list(ignored_parameters(self._attempts, least))
        if not self._options.ids and least.verdict.status is Outcome.FAILED:
            smallest = shrunk(self._attempts, least)
            if all(smallest.verdict.id != one.verdict.id for one in self.done):
                self.done.append(smallest)
                failures.append(smallest)
        passes = [one for one in self.done if one.is_telling]
        fits = precision_fitting(self._attempts, failures, passes, self._declaration)
        as_reference = all(failure.judged.as_reference for failure in failures)
        if as_reference and not fits:
            # Whether the library or a rule is at fault, it is not the candidate.
            where = f"{least.verdict.id}: {least.verdict.worst[0]}"
            self.obstacles.insert(0, f"the reference's own result is outside its bound in {where}")
            self.done = [attempt for attempt in self.done if attempt not in failures]
            return
        lines = [*written(fits), *ignored, *self._of_the_given_sizes(failures)]
        lines += ["the reference's own result is outside the bound there too"] * as_reference
        self.done = [one.explained(lines) if one in failures else one for one in self.done]

    def _of_the_given_sizes(self, failures: Sequence[Attempt]) -> Iterator[str]:
        given = [one for one in self.done if one.sizes == self._given]
        if any(one in failures for one in given):
            passes = any(one.fill == "given" and not one.is_bad for one in given)
            yield "the given sizes fail" + " only on other data than yours" * passes
        else:
            yield "the given sizes pass" if given else "the given sizes were not tried"

    def _declaration(self, precision: Precision) -> str:
        fields = {name: str(value) for name, value in precision.declared.items()}
        if self._options.is_assertion:
            return f"precision={fields}".replace("'", '"')
        return "--precision " + ",".join(f"{name}={value}" for name, value in fields.items())

    def _final(self, attempt: Attempt) -> Verdict:
        if not (attempt.is_extreme and attempt.is_bad):
            return attempt.verdict
        if attempt.judged.as_reference:
            return replace(
                attempt.verdict, status=Outcome.WEAK, reason="the reference itself is wrong on these data"
            )
        return attempt.verdict if self._options.strict else attempt.verdict.excused(EXTREME)


def obstacle(error: Exception) -> str:
    """An error of clvet's own, or a lack of memory, says nothing of the candidate."""
    return str(error) if isinstance(error, Unjudged | BadSolution) else f"the check raised {error!r:.300}"


def unjudged(problem: str, why: str) -> Verdict:
    return Verdict(f"{CHECK}/problem:{problem}", Outcome.SKIPPED, UNJUDGED + why, suite=problem)


def _spelt(sizes: Sizes) -> str:
    return ", ".join(f"{name}={value}" for name, value in sizes.items()) or "as given"
