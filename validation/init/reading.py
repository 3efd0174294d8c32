"""Finds the kernel in a file, and its parameters. Needs no compiler, and runs nothing of the file."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from clvet.compute.sources import read_sources
from clvet.fixtures.targets.native.c_types import Parameter
from clvet.fixtures.targets.native.declarations import Declaration, Declarations, with_plain_macros
from clvet.fixtures.targets.native.entries import declaration_of
from clvet.validation.errors import UsageError

Language = Literal["opencl", "c", "cuda", "triton"]

CONSTEXPR = "constexpr"
"""The type of a Triton kernel's constants."""

_LANGUAGES: dict[str, Language] = {
    ".cl": "opencl",
    **dict.fromkeys((".c", ".h", ".cc", ".cpp", ".cxx", ".hpp"), "c"),
    **dict.fromkeys((".cu", ".cuh"), "cuda"),
    ".py": "triton",
}


@dataclass(frozen=True)
class Routine:
    path: Path
    language: Language
    entry: str
    """As the target file names it."""
    declaration: Declaration
    unknown: tuple[str, ...] = ()
    """The template parameters that the entry still lacks."""
    is_autotuned: bool = False

    @property
    def short_name(self) -> str:
        return self.declaration.name.partition("<")[0].rpartition("::")[2]


def read_routine(path: Path, entry: str | None) -> Routine:
    """Raises `UsageError` or `BuildError`."""
    if (language := _LANGUAGES.get(path.suffix.lower())) is None:
        raise UsageError(f"{path} has none of the suffixes that tell a language: {', '.join(_LANGUAGES)}")
    if language == "triton":
        return _triton(path, entry)
    own, *headers = read_sources(path.resolve())
    if "\0" in own.text:
        raise UsageError(f"{path} has NUL bytes, as a UTF-16 file does; save it as UTF-8")
    declarations = Declarations(with_plain_macros("\n".join(file.text for file in (*headers, own))))
    if entry is None:
        found = [one for one in Declarations(with_plain_macros(own.text)).defined() if one.name != "main"]
        kernels = [one for one in found if one.is_kernel]
        functions = [one for one in found if any(p.pointers for p in one.parameters)]
        entry = _only([one.name for one in (functions if language == "c" else kernels)], path)
    unknown: tuple[str, ...] = ()
    if entry.replace("::", "").isidentifier() and len(named := declarations.named(entry)) == 1:
        needed = [text for text in named[0].template if "=" not in text]
        unknown = tuple(text for text in needed if not re.match(r"typename|class", text))
        entry += f"<{', '.join('...' if text in unknown else 'float' for text in needed)}>" * bool(needed)
    declaration = declaration_of(entry, declarations, path)
    if not all(parameter.name for parameter in declaration.parameters):
        raise UsageError(f"{declaration} has a parameter without a name, or one that a macro hides")
    return Routine(path, language, entry, declaration, unknown)


def _only(names: Collection[str], path: Path) -> str:
    if not names:
        raise UsageError(f"no kernel is found in {path}; one that a macro or a class defines is not seen")
    if len(set(names)) > 1:
        raise UsageError(f"{path} has several; choose one with --entry: {', '.join(dict.fromkeys(names))}")
    return next(iter(names))


def _triton(path: Path, entry: str | None) -> Routine:
    try:
        statements = ast.parse(path.read_bytes(), str(path)).body
    except SyntaxError as error:
        raise UsageError(f"{path} is not Python: {error}") from None
    jitted = {
        node.name: node
        for node in statements
        if isinstance(node, ast.FunctionDef) and re.search(r"\bjit\b", _decorators(node))
    }
    entry = entry or _only([name for name, node in jitted.items() if _accessed(node, "store")], path)
    if entry not in jitted:
        raise UsageError(f"{path} has no Triton kernel {entry}; use one of {', '.join(jitted)}")
    node = jitted[entry]
    read, written, parameters = _accessed(node, "load"), _accessed(node, "store"), []
    for one in node.args.args:
        is_constant = one.annotation is not None and CONSTEXPR in ast.unparse(one.annotation)
        parameter = Parameter(one.arg, one.arg, CONSTEXPR * is_constant)
        if one.arg in (*read, *written) or one.arg.lower().endswith("ptr"):
            parameter = replace(parameter, dtype=np.dtype("f4"), pointers=1, is_const=one.arg not in written)
        parameters.append(parameter)
    body = "\n".join(map(ast.unparse, node.body))
    declaration = Declaration(entry, Parameter("", "", "void"), tuple(parameters), (), True, body)
    return Routine(path, "triton", entry, declaration, is_autotuned="autotune" in _decorators(node))


def _decorators(node: ast.FunctionDef) -> str:
    return " ".join(map(ast.unparse, node.decorator_list))


def _accessed(function: ast.FunctionDef, verb: str) -> set[str]:
    """The names from which the addresses of its loads or stores start, as `x` in `x + i`."""
    assigned = {
        ast.unparse(node.targets[0]): node.value
        for node in reversed(list(ast.walk(function)))
        if isinstance(node, ast.Assign)
    }

    def start(node: ast.expr, seen: tuple[str, ...]) -> str:
        if isinstance(node, ast.BinOp):
            return start(node.left, seen)
        if isinstance(node, ast.Call) and (node.args or node.keywords):
            return start([*node.args, *(keyword.value for keyword in node.keywords)][0], seen)
        name = ast.unparse(node)
        return start(assigned[name], (*seen, name)) if name in assigned and name not in seen else name

    verbs = rf"\.{verb}$" + r"|\.atomic_\w+$" * (verb == "store")
    calls = (node for node in ast.walk(function) if isinstance(node, ast.Call))
    return {start(call, ()) for call in calls if re.search(verbs, ast.unparse(call.func))}
