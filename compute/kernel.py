"""A kernel: what it takes, how it sums, and how it is launched."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, Generic, TypeVar

from clvet.compute.claims import Claims
from clvet.compute.dtypes import DType
from clvet.compute.launch import DST, SRC, Argument, Buffer, Launch
from clvet.compute.precision import FULL_PRECISION, Precision
from clvet.compute.problem import Problem
from clvet.compute.program import Program, split_options
from clvet.compute.rules import Rule, enforce
from clvet.compute.sources import SourceFile, read_sources
from clvet.compute.stored import Stored
from clvet.compute.tuning import Setting

P = TypeVar("P", bound=Problem)


@dataclass(frozen=True)
class Numerics:
    """What a kernel promises of its sums."""

    accumulator: DType | None = None
    """None: the type that the operator defines for the source and options."""
    in_window_order: bool = False
    """Whether taps are added one by one, row-major. Such a kernel is held to a tighter reference."""
    divides_last: bool = False
    """Whether a mean sums all its taps, in any order, before it divides. That tightens its bound too."""
    precision: Precision = FULL_PRECISION
    """The short cuts that it takes, for an operator whose bound comes from a definition."""


class Kernel(Generic[P]):
    """Subclass this, set the attributes, and override `arguments` and what else differs.

    Nothing here builds a program or needs a device.
    """

    name: str
    operator: str = "pool"
    source: str | Path | Sequence[str | Path]
    """The `.cl` file, or several that make one program, relative to the module of the class that names it."""
    include_paths: Sequence[str | Path] = ()
    """Where else `#include` looks. They are relative to the module too."""
    prelude: str = ""
    """Text that comes before the source."""
    build_options: str = ""
    """As the kernel's own host code gives them. `defines` overrides a macro of the same name."""
    entry: str
    priority: int = 0
    """Of the kernels that accept and suit a problem, the highest runs."""
    claims: Claims = Claims()
    stored: Mapping[str, Stored] = MappingProxyType({})
    """By operand, any layout or type of the kernel's own."""
    in_place: str | None = None
    """An input that the kernel takes from its first output's buffer, and overwrites there."""
    rules: Sequence[Rule[P]] = ()
    extensions: Sequence[str] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls):
            cls.name = cls.__name__
        caller = inspect.currentframe()
        while caller and caller.f_code.co_name == "__init_subclass__":
            caller = caller.f_back
        module = caller.f_globals.get("__file__") if caller else None
        folder = (Path(module).parent if module else Path()).resolve()
        for name in vars(cls).keys() & {"source", "include_paths"}:
            if isinstance(given := getattr(cls, name), str | Path):
                setattr(cls, name, folder / given)
            else:
                setattr(cls, name, tuple(folder / path for path in given))

    def check(self, problem: P) -> None:
        """Raise `Refused` unless the claims and the rules admit `problem`."""
        enforce(self._claim_rules, problem)
        enforce(self.rules, problem)

    def suits(self, problem: P) -> bool:
        """False for a problem that the kernel computes correctly but should get only when forced."""
        return True

    def numerics(self, problem: P) -> Numerics:
        return Numerics()

    def sources(self) -> tuple[SourceFile, ...]:
        return read_sources(
            *_paths(self.source), include_paths=_paths(self.include_paths), prelude=self.prelude
        )

    def defines(self, problem: P) -> Mapping[str, object]:
        """Macros for the build. One that is None stays undefined. Each distinct set is one more program."""
        return {}

    def arguments(self, problem: P) -> Sequence[Argument]:
        """By default the buffers of the inputs that the problem has, and then those of its outputs."""
        return [Buffer(name) for name in problem.buffers] if problem.reads else (SRC, DST)

    def global_size(self, problem: P) -> Sequence[int]:
        return (problem.dst.size,)

    def local_size(self, problem: P) -> Sequence[int] | None:
        return None

    def plan(self, problem: P, setting: Setting) -> Iterable[Launch]:
        """The launches, in order. For several, override this and yield a `call` for each."""
        sizes = self.global_size(problem), self.local_size(problem)
        return (self.call(self.entry, self.arguments(problem), *sizes, self.defines(problem)),)

    def call(
        self,
        entry: str,
        arguments: Iterable[Argument],
        global_size: Sequence[int],
        local_size: Sequence[int] | None = None,
        defines: Mapping[str, object] | None = None,
    ) -> Launch:
        """A launch of the kernel `entry` of the source."""
        local = None if local_size is None else tuple(local_size)
        return Launch(self.program(defines or {}), entry, tuple(arguments), tuple(global_size), local)

    def launches(self, problem: P, setting: Setting) -> Sequence[Launch]:
        """The plan, or nothing if no output has an element. OpenCL has no empty launch."""
        return (
            tuple(self.plan(problem, setting)) if any(info.size for info in problem.outputs.values()) else ()
        )

    def program(self, defines: Mapping[str, object]) -> Program:
        """This kernel's sources with `defines`."""
        given, options = split_options(self.build_options)
        texts = {name: str(int(v) if isinstance(v, bool) else v) for name, v in defines.items()}
        return _program(
            self.sources(),
            tuple((n, v) for n, v in (dict(given) | texts).items() if defines.get(n, 1) is not None),
            options,
        )

    @cached_property
    def _claim_rules(self) -> tuple[Rule[Any], ...]:
        return self.claims.rules()


# Cached so that a program's text is put together and hashed once.
_program = cache(Program)


def _paths(given: str | Path | Sequence[str | Path]) -> tuple[Path, ...]:
    if isinstance(given, Path):
        return (given,)
    return tuple(map(Path, [given] if isinstance(given, str) else given))
