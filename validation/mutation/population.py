"""The mutants of a target's kernels, and the cases that can reach them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from clvet.compute import Device, DeviceInfo, Kernel
from clvet.fixtures import OpenCLTarget, Target, operators
from clvet.fixtures.user_code import ClassAddress
from clvet.validation.errors import UsageError
from clvet.validation.mutation.groups import Group, grouped
from clvet.validation.mutation.running.jobs import Subject
from clvet.validation.mutation.running.programs import preprocessor_of
from clvet.validation.mutation.running.replay import RecordingTarget
from clvet.validation.mutation.source.liveness import Preprocessor
from clvet.validation.mutation.source.mutants import Mutant, mutants_of
from clvet.validation.selection import Entry, Suite
from clvet.validation.selection.sources import load_python

MAX_SOURCE_CHARACTERS = 2**20


@dataclass(frozen=True)
class Population:
    target: OpenCLTarget
    """Bound to `device`."""
    device: DeviceInfo
    preprocessor: Preprocessor
    groups: list[Group]
    every: list[Mutant]
    """Of all the target's kernels."""
    compiled: list[Mutant]
    """Those of the chosen kernels that lie in code which one of the cases' programs compiles."""
    uncompiled: list[Mutant]

    @classmethod
    def of(
        cls, target: OpenCLTarget, entries: Iterable[Entry], kernel_names: Collection[str] = ()
    ) -> "Population":
        """`target` comes from `on_cpu`. A kernel's name may have its operator before it, as in pool/plain."""
        recording = RecordingTarget(target)
        kernels = [kernel for operator in operators() for kernel in target.kernels_of(operator)]
        chosen = _named(kernels, kernel_names)
        subjects, sources, test_of = [], {}, cache(_test_of)
        # In one pass, since the target remembers the steps of recent cases only.
        for entry in entries:
            case, test = entry.case, test_of(entry.suite)
            if recording.has_extensions(case) and any(s.kernel in chosen for s in recording.steps(case)):
                subjects.append(Subject(case, test))
                sources[case] = recording.sources(case)
        if not subjects:
            raise UsageError(f"no selected case runs {' or '.join(k.name for k in chosen)} on this device")
        programs = {program for some in sources.values() for program in some}
        wanted = {file for kernel in chosen for file in kernel.sources()}.union(*(p.files for p in programs))
        files = wanted.union(*(kernel.sources() for kernel in kernels))
        if sum(len(file.text) for file in files) > MAX_SOURCE_CHARACTERS:
            raise UsageError(f"the kernels' sources are longer than {MAX_SOURCE_CHARACTERS:,} characters")
        device = Device.open(target.device)
        preprocessor = preprocessor_of(device, files)
        every = mutants_of(files)
        paths = {file.path for file in wanted}
        live = {piece for program in programs for piece in preprocessor.compiled(program).pieces}
        return cls(
            target,
            device.info,
            preprocessor,
            grouped(subjects, sources.__getitem__, preprocessor),
            every,
            [mutant for mutant in every if (mutant.path, mutant.piece) in live],
            [mutant for mutant in every if (mutant.path, mutant.piece) not in live and mutant.path in paths],
        )


def on_cpu(target: Target, device: str | None) -> OpenCLTarget:
    """`target` on the device that `device` names, or else on a CPU. Raises `UsageError` for any other."""
    if not isinstance(target, OpenCLTarget):
        raise UsageError(f"the target {target.name} has no OpenCL source to plant faults in")
    info = Device.open("cpu" if device is None else device, target.needs).info
    if info.kind != "cpu":
        raise UsageError(
            f"mutants run on a CPU device only, where a hang or a stray write ends no more than one process; "
            f"{info.name} is not one. Use --device cpu"
        )
    return OpenCLTarget(info.index, target.kernels, name=target.name, precision=target.precision)


def _named(kernels: list[Kernel[Any]], names: Collection[str]) -> list[Kernel[Any]]:
    labels = {kernel: (kernel.name, f"{kernel.operator}/{kernel.name}") for kernel in kernels}
    for name in names:
        if not any(name in pair for pair in labels.values()):
            raise UsageError(
                f"there is no kernel {name!r}; use {', '.join(pair[1] for pair in labels.values())}"
            )
    return [kernel for kernel in kernels if not names or any(label in names for label in labels[kernel])]


def _test_of(suite: Suite) -> ClassAddress | None:
    if suite.is_plain:
        return None
    if suite.needs_pytest:
        raise UsageError(
            f"{suite.name} takes pytest fixtures, which mutate cannot give; leave it out with -k"
        )
    module = load_python(Path(suite.file))
    return ClassAddress(module.__name__, module.__file__, suite.attribute)
