"""Takes mutants through the groups of cases, in order, until each is caught or no group is left."""

import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from multiprocessing.connection import wait

from clvet.compute import Device
from clvet.validation.mutation.journal import Journal, Results
from clvet.validation.mutation.outcomes import Fate, Method, Result
from clvet.validation.mutation.population import Population
from clvet.validation.mutation.running.builtins import Builtins
from clvet.validation.mutation.running.child import Assignment, Child
from clvet.validation.mutation.running.jobs import Job
from clvet.validation.mutation.running.switchboard import MOST_MUTANTS
from clvet.validation.mutation.source.faults import Fault
from clvet.validation.mutation.source.mutants import Mutant

EQUIVALENT_GROUPS = 3
"""A mutant that is set aside still runs in so many groups, in case its reason is wrong."""
# Sharing a group between children costs each a build, which so many mutants repay on their first try.
_WORTH_A_BUILD = 40

Progress = Callable[[int, int], None]
"""Takes the groups passed and the mutants that the suite has not caught yet."""


class Campaign:
    """The first group in order that decides a mutant counts, so results do not depend on the workers."""

    def __init__(
        self,
        population: Population,
        mutants: Sequence[Mutant],
        methods: Sequence[Method],
        *,
        set_aside: Collection[str] = (),
        one_by_one: bool = False,
        journal: Journal | None = None,
    ) -> None:
        self._target, self._changes = population.target, population.preprocessor.changes
        self._groups, self._mutants, self._methods = population.groups, mutants, methods
        self._set_aside, self._journal = set_aside, journal
        self._alone = {mutant.id for mutant in mutants if one_by_one or not mutant.slot}
        self._decided: dict[tuple[str, Method], tuple[int, Result]] = {}
        self._runs: dict[tuple[str, Method], Counter[int]] = defaultdict(Counter)
        """By group, the cases that a survivor ran in."""
        self._passed = 0
        self._visits: Counter[str] = Counter()
        self._known = [journal.results(group) if journal else {} for group in self._groups]
        for number, known in enumerate(self._known):
            self._take(number, known)

    def run(self, seed: int, workers: int, progress: Progress) -> None:
        idle: list[Child] = []
        builtins = Builtins.of(Device.open(self._target.device))
        with (
            tempfile.TemporaryDirectory(prefix="clvet-", ignore_cleanup_errors=True) as scratch,
            ExitStack() as stack,
        ):
            for jobs in (self._jobs(workers), self._second_looks()):
                busy: dict[Child, int] = {}
                while True:
                    while len(busy) < workers and (numbered := next(jobs, None)):
                        if not idle:
                            idle.append(
                                stack.enter_context(closing(Child(self._target, builtins, seed, scratch)))
                            )
                        busy[idle[-1]] = numbered[0]
                        idle.pop().start(numbered[1])
                    progress(
                        self._passed, sum(self._is_open(mutant, Method.CLVET) for mutant in self._mutants)
                    )
                    if not busy:
                        break
                    ready = wait([child.connection for child in busy])
                    for child in [child for child in busy if child.connection in ready]:
                        if finished := child.receive():
                            self._finish(busy.pop(child), finished)
                            idle.append(child)

    def result(self, mutant: Mutant, method: Method) -> Result:
        """After `run`."""
        result = self._so_far(mutant, method)
        untried = result.fate is Fate.SURVIVED and not self._visits[mutant.id]
        return Result(Fate.UNCOMPILED) if untried and mutant.key.within in ("#if", "#elif") else result

    def _so_far(self, mutant: Mutant, method: Method) -> Result:
        for one in self._methods:
            if (decided := self._decided.get((mutant.id, one))) and decided[1].fate is Fate.UNBUILT:
                return decided[1]
        decided = self._decided.get((mutant.id, method))
        return decided[1] if decided else Result(Fate.SURVIVED, runs=self._runs[mutant.id, method].total())

    def _is_open(self, mutant: Mutant, method: Method) -> bool:
        return self._so_far(mutant, method).fate is Fate.SURVIVED

    def _jobs(self, workers: int) -> Iterator[tuple[int, Job]]:
        """Lazy, so that each job holds only the mutants that are left by then."""
        for number, group in enumerate(self._groups):
            self._passed = number
            wanted = {
                mutant: methods for mutant in self._mutants if (methods := self._wanted(mutant, number))
            }
            fresh = sum(self._visits[mutant.id] == 1 for mutant in wanted)
            most = len(wanted) if len(self._groups) < workers else fresh // _WORTH_A_BUILD
            shares = max(min(workers, max(most, 1), len(wanted)), math.ceil(len(wanted) / MOST_MUTANTS))
            for share in range(shares):
                mutants = tuple(wanted)[share::shares]
                pending = {
                    (index, method) for index, mutant in enumerate(mutants) for method in wanted[mutant]
                }
                alone = {index for index, mutant in enumerate(mutants) if mutant.id in self._alone}
                yield number, Job(group.programs, group.subjects, mutants, pending, alone)

    def _second_looks(self) -> Iterator[tuple[int, Job]]:
        """A dropped statement that survived is built alone, in the group that ran it most.

        Behind the switch, the compiler may give a variable that it leaves unset the original's value.
        """
        self._passed = len(self._groups)
        for mutant in self._mutants:
            if mutant.fault is not Fault.DROPPED_STATEMENT or mutant.id in (*self._alone, *self._set_aside):
                continue
            methods = [method for method in self._methods if self._so_far(mutant, method).runs]
            if methods:
                runs = self._runs[mutant.id, methods[0]]
                number = max(sorted(runs), key=runs.__getitem__)
                group = self._groups[number]
                yield (
                    number,
                    Job(
                        group.programs,
                        group.subjects,
                        (mutant,),
                        {(0, m) for m in methods},
                        {0},
                        recheck=True,
                    ),
                )

    def _wanted(self, mutant: Mutant, number: int) -> list[Method]:
        methods = [method for method in self._methods if self._is_open(mutant, method)]
        if mutant.id in self._set_aside and self._is_open(mutant, Method.CLVET):
            methods = [Method.CLVET] if self._visits[mutant.id] < EQUIVALENT_GROUPS else []
        if not methods or not any(
            self._changes(mutant, program) for program in self._groups[number].programs
        ):
            return []
        self._visits[mutant.id] += 1
        return [method for method in methods if (mutant.id, method) not in self._known[number]]

    def _finish(self, number: int, finished: Assignment) -> None:
        mutants = finished.job.mutants
        if len(finished.job.alone) < len(mutants):
            self._alone |= {mutants[index].id for index in finished.job.alone}
        results = {
            (mutants[index].id, method): result for (index, method), result in finished.results.items()
        }
        if finished.job.recheck:
            results = {key: result for key, result in results.items() if result.fate is not Fate.SURVIVED}
        self._take(number, results)
        if self._journal:
            self._journal.add(self._groups[number], results)

    def _take(self, number: int, results: Results) -> None:
        for key, result in results.items():
            if result.fate is Fate.SURVIVED:
                self._runs[key][number] = result.runs
            elif key not in self._decided or number < self._decided[key][0]:
                self._decided[key] = number, result
