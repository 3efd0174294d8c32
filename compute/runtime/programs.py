"""Builds each program once."""

import contextlib
import warnings
from typing import cast

import pyopencl as cl
from pyopencl._cl import _Program

from clvet.compute.errors import BuildError, DeviceError
from clvet.compute.program import Program
from clvet.compute.runtime import disk_cache, folders, hopper
from clvet.compute.runtime.discovery import describe, driver_cache, keeps_binaries
from clvet.compute.runtime.pool import acquire


class ProgramCache:
    """The programs of one context and device, keyed by content."""

    def __init__(self, context: cl.Context, handle: cl.Device) -> None:
        self._context = context
        self._handle = handle
        self.built: dict[str, _Program] = {}
        self._idle: dict[tuple[str, str], list[cl.Kernel]] = {}
        self._failed: dict[str, str] = {}

    def acquire(self, program: Program, entry: str, holder: object) -> cl.Kernel:
        """A kernel object for `holder` alone while that lives, so that its arguments stay set."""
        # pyopencl generates Python code for each kernel object that it makes, so they are reused.
        idle = self._idle.setdefault((program.key, entry), [])
        return acquire(idle, lambda: self.kernel(program, entry), holder)

    def kernel(self, program: Program, entry: str) -> cl.Kernel:
        """A new kernel object, building the program first if need be."""
        built = self._get(program)
        try:
            return cl.Kernel(built, entry)
        except cl.Error as error:
            names = str(built.get_info(cl.program_info.KERNEL_NAMES)).replace(";", ", ")
            if entry in names.split(", "):
                raise BuildError(f"the driver built {entry}, but cannot load it: {error}") from None
            found = f"it has: {names or 'none'}"
            if not names and entry in program.text and (folder := driver_cache(self._handle)):
                found += f". If it should, the driver's cache is damaged: delete {folder}"
            raise BuildError(f"{program.name} has no kernel {entry!r}; {found}") from None

    def _get(self, program: Program) -> _Program:
        if program.key in self._failed:
            raise BuildError(self._failed[program.key])
        if program.key not in self.built:
            self.built[program.key] = self._build(program)
        return self.built[program.key]

    def _build(self, program: Program) -> _Program:
        keep = keeps_binaries(self._handle) and program.is_whole
        entry = f"{describe(self._handle).identity}/{program.key}" if keep else None
        if entry and (binary := disk_cache.read(entry)):
            with contextlib.suppress(cl.Error):
                return self._compile(_Program(self._context, [self._handle], [binary]), program.command_line)
        # pyopencl's public Program would add its own disk cache, an include path and $PYOPENCL_BUILD_OPTIONS.
        built = _Program(self._context, program.text)
        try:
            self._compile(built, program.command_line)
            if hopper.hides_instructions(program.text):
                built = _Program(self._context, [self._handle], [hopper.revealed(_binary(built))])
                self._compile(built, program.command_line)
        except cl.Error:
            log = str(built.get_build_info(self._handle, cl.program_build_info.LOG)).strip()
            if (folder := driver_cache(self._handle)) and (fault := folders.fault(folder)):
                raise DeviceError(f"the driver cannot build in its cache: {fault}\n{log}".strip()) from None
            self._failed[program.key] = f"{program.name} did not build:\n{log}"
            raise BuildError(self._failed[program.key]) from None
        if entry:
            disk_cache.write(entry, _binary(built))
        return built

    def _compile(self, program: _Program, options: str) -> _Program:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            program._build(options.encode(), [self._handle])
        return program


def _binary(program: _Program) -> bytes:
    return cast("list[bytes]", program.get_info(cl.program_info.BINARIES))[0]
