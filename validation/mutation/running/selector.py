"""Builds a job's programs, and makes the device run the original or one mutant."""

import mmap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from clvet.compute import Device
from clvet.compute.errors import BuildError
from clvet.compute.program import Program
from clvet.validation.mutation.running.builtins import Builtins
from clvet.validation.mutation.running.programs import SwappedPrograms
from clvet.validation.mutation.source.mutants import Mutant
from clvet.validation.mutation.source.planting import Switch, Switched, planted
from clvet.validation.mutation.source.sites import Form

MOST_MUTANTS = 500

# Made on import, before children fork, so that a child's successor has the same addresses and so finds its
# program in the cache. Outside the heap, which mutants overrun.
_page = mmap.mmap(-1, mmap.PAGESIZE, access=mmap.ACCESS_COPY)
_chosen = np.frombuffer(_page, np.int32, 1)
_reached = np.frombuffer(_page, np.uint8, MOST_MUTANTS, offset=64)
_SWITCH = Switch(_chosen.ctypes.data, _reached.ctypes.data)


class MutantSelector:
    def __init__(
        self, device: Device, builtins: Builtins, programs: Sequence[Program], mutants: Sequence[Mutant]
    ) -> None:
        """Builds `programs` with as many of `mutants` behind the switch as the compiler accepts there."""
        self._cache = device.programs = SwappedPrograms(device, builtins)
        self._originals = programs
        self._alone: dict[str, Mapping[str, Program]] = {}
        self._common: dict[str, Program] = {}
        while rejected := self._rejected(mutants):
            mutants = [mutant for mutant in mutants if mutant not in rejected]
        self.switched = {mutant.id: index for index, mutant in enumerate(mutants)}
        self._cache.swaps = self._common
        _chosen[0] = -1

    def build_alone(self, mutant: Mutant) -> None:
        """Raises `BuildError`."""
        if mutant.id not in self._alone:
            swaps = {program.key: planted(program, mutant) for program in self._originals}
            for program in swaps.values():
                self._cache.build(program)
            self._alone[mutant.id] = swaps

    def take_reached(self) -> set[str]:
        """The ids of the switched mutants whose code ran since the last call."""
        marks = _reached.tolist()
        _reached[:] = 0
        return {id for id, index in self.switched.items() if marks[index]}

    @contextmanager
    def running(self, mutant: Mutant) -> Iterator[None]:
        _chosen[0] = self.switched.get(mutant.id, -1)
        self._cache.swaps = self._alone.get(mutant.id, self._common)
        try:
            yield
        finally:
            _chosen[0] = -1
            self._cache.swaps = self._common

    def _rejected(self, mutants: Sequence[Mutant]) -> list[Mutant]:
        """Some of `mutants` that keep the programs from building; none once they are built."""
        switched = Switched(mutants, _SWITCH)
        for program in self._originals:
            self._common[program.key] = switched.program(program)
            try:
                self._cache.build(self._common[program.key])
            except BuildError as error:
                if not mutants:
                    raise
                return self._suspects(mutants, switched.blamed(program, str(error)))
        return []

    def _suspects(self, mutants: Sequence[Mutant], blamed: list[Mutant]) -> list[Mutant]:
        if len(mutants) == 1:
            return list(mutants)
        # A macro that cannot hold the switch causes errors wherever it is used, in innocent mutants too.
        macros = [mutant for mutant in mutants if mutant.slot and mutant.slot.form is Form.DEFINITION]
        if guilty := [mutant for mutant in blamed if mutant in macros]:
            return guilty
        if 0 < len(macros) < len(mutants) and (guilty := self._rejected(macros)):
            return guilty
        half = len(mutants) // 2
        return blamed or self._rejected(mutants[:half]) or self._rejected(mutants[half:]) or list(mutants)
