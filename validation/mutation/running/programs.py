"""A cache of programs that gives the kernels of another program than the one asked for."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import pyopencl as cl
from pyopencl._cl import _Program

from clvet.compute import Device
from clvet.compute.errors import BuildError
from clvet.compute.program import Program
from clvet.compute.runtime.programs import ProgramCache
from clvet.compute.sources import SourceFile
from clvet.validation.mutation.running.builtins import LABEL, WITHOUT_HEADER, Builtins
from clvet.validation.mutation.source.liveness import Preprocessor, tested_names


def preprocessor_of(device: Device, files: Iterable[SourceFile]) -> Preprocessor:
    """Asks the device's compiler which of the names that `files` test are macros of its own."""
    names = sorted(tested_names(files))
    text = "".join(f"#ifdef {name}\nkernel void has_{name}(void) {{}}\n#endif\n" for name in names)
    program = Program((SourceFile(Path("predefined.cl"), text + "kernel void none(void) {}\n"),))
    device.programs.kernel(program, "none")
    predefined = []
    for name in names:
        with suppress(BuildError):
            device.programs.kernel(program, f"has_{name}")
            predefined.append(name)
    return Preprocessor(predefined)


class _WithoutHeader(ProgramCache):
    def _compile(self, program: _Program, options: str) -> _Program:
        return super()._compile(program, f"{options} {WITHOUT_HEADER}")


class SwappedPrograms(ProgramCache):
    def __init__(self, device: Device, builtins: Builtins) -> None:
        super().__init__(device.context, device.queue.device)
        self.swaps: Mapping[str, Program] = {}
        self._builtins = builtins
        self._quick = _WithoutHeader(device.context, device.queue.device)

    def acquire(self, program: Program, entry: str, holder: object) -> cl.Kernel:
        if program.key not in self.swaps:
            raise BuildError(f"the sources of {program.name} changed during the run")
        return super().acquire(self.swaps[program.key], entry, holder)

    def build(self, program: Program) -> None:
        self._get(program)

    def _build(self, program: Program) -> _Program:
        """The log names any built-in whose name a macro makes."""
        names: set[str] = set()
        more = self._builtins.named_in(program.text)
        while more:
            names |= more
            try:
                return self._quick._build(self._builtins.declared(program, names))
            except BuildError as error:
                more = self._builtins.named_in(str(error)) - names
                if not more and "error: " in str(error) and LABEL not in str(error):
                    self._failed[program.key] = str(error)
                    raise
        return super()._build(program)
