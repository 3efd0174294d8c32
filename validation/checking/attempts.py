"""Runs a candidate on one case at a time."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from clvet.compute.precision import Precision
from clvet.fixtures import Crashed, Skip
from clvet.fixtures.checking.candidate import Candidate, CandidateError, Setup
from clvet.fixtures.checking.cases import Cases, Data
from clvet.fixtures.checking.fills import EXTREME_FILLS
from clvet.fixtures.checking.problem import Sizes, Unjudged, is_out_of_memory
from clvet.validation.checking.judging import Judged, judged
from clvet.validation.verdict import BAD, Outcome, Verdict

REFUSED = "the candidate refuses other sizes: "

_HOW_TO_REFUSE = "if it is not meant for these sizes, raise NotImplementedError, or use --sizes given"


@dataclass(frozen=True, eq=False)
class Attempt:
    sizes: Sizes
    fill: str
    judged: Judged
    kept: frozenset[str] = frozenset()
    """The parameters that were not filled."""

    @property
    def verdict(self) -> Verdict:
        return self.judged.verdict

    @property
    def is_extreme(self) -> bool:
        return self.fill in EXTREME_FILLS

    @property
    def is_bad(self) -> bool:
        return self.verdict.status in BAD

    @property
    def is_telling(self) -> bool:
        """Whether it passed on a narrow bound, and on outputs that are not all trivial."""
        trivial = all(one.is_trivial for one in self.judged.sharpness.values())
        return self.verdict.status is Outcome.PASSED and not (trivial or self.is_extreme)

    @property
    def room(self) -> float:
        """Of a case that passed: that of its widest output."""
        return max(one.room for one in self.judged.sharpness.values())

    def explained(self, lines: Sequence[str]) -> "Attempt":
        verdict = replace(self.verdict, diagnosis=(*lines, *self.verdict.diagnosis))
        return replace(self, judged=replace(self.judged, verdict=verdict))


class Attempts:
    """With `may_raise`, any exception at sizes other than the given ones is a refusal of them."""

    def __init__(self, cases: Cases, candidate: Candidate, precision: Precision, may_raise: bool) -> None:
        self.cases, self.precision = cases, precision
        self._candidate, self._may_raise = candidate, may_raise
        self._prepared: tuple[Sizes, frozenset[str]] | None = None
        self._keeps = False

    def run(self, sizes: Sizes, fill: str) -> Attempt:
        """Raises `Unjudged` if the reference, or Triton's interpreter, allows no verdict."""
        id, start, kept = self.cases.id(sizes, fill), time.monotonic(), frozenset[str]()
        is_other = sizes != self.cases.problem.sizes
        try:
            result, kept = self._filled_if_possible(id, sizes, fill)
        except CandidateError as error:
            if is_out_of_memory(error):
                raise Unjudged(f"the memory ran out, of which clvet takes a share: {error!s:.200}") from None
            refuses = is_other and (error.refusal or self._may_raise)
            failed = Verdict(id, Outcome.FAILED, str(error), diagnosis=(_HOW_TO_REFUSE,) * is_other)
            result = Judged(Verdict(id, Outcome.SKIPPED, REFUSED + str(error)) if refuses else failed)
        except Skip as limit:
            if not is_other:
                raise Unjudged(str(limit)) from None
            result = Judged(Verdict(id, Outcome.SKIPPED, str(limit)))
        except Crashed as error:
            self._prepared, result = None, Judged(Verdict(id, Outcome.CRASHED, str(error)))
        verdict = replace(result.verdict, suite=self.cases.problem.name, seconds=time.monotonic() - start)
        return Attempt(sizes, fill, replace(result, verdict=verdict), kept)

    def data(self, attempt: Attempt) -> Data:
        return self.cases.data(attempt.sizes, attempt.fill, attempt.kept)

    def _filled_if_possible(self, id: str, sizes: Sizes, fill: str) -> tuple[Judged, frozenset[str]]:
        """A candidate may hold a form of a parameter that cannot be filled. Then that keeps its values."""
        doubted = self._prepare(sizes)
        if not self._keeps:
            filled = self._judged(id, self.cases.data(sizes, fill))
            if not (doubted and filled.verdict.wrong):
                return filled, frozenset()
        self._keeps = True
        return self._judged(id, self.cases.data(sizes, fill, doubted)), doubted

    def _prepare(self, sizes: Sizes) -> frozenset[str]:
        if self._prepared is None or self._prepared[0] != sizes:
            self._prepared = None
            problem, instance = self.cases.problem, self.cases.references.at(sizes).instance
            setup = Setup(
                instance.init_arguments,
                instance.constants,
                self.cases.seed,
                problem.device,
                problem.dtype,
                instance.call.state,
            )
            self._prepared = sizes, frozenset(self._candidate.prepare(setup))
        return self._prepared[1]

    def _judged(self, id: str, data: Data) -> Judged:
        outcome = self._candidate.run(data.reference.call.on(data.arrays), data.expected)
        results = [
            judged(id, data, x, outcome.findings, self.precision, self.cases.seed) for x in outcome.results
        ]
        for failed in (result for result in results if result.verdict.status in BAD):
            varies = ["two calls on the same data gave different results"] * (len(results) > 1)
            lines = (*varies, *outcome.hints, *failed.verdict.diagnosis)
            return replace(failed, verdict=replace(failed.verdict, diagnosis=lines))
        return results[0]
