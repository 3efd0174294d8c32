"""What a kernel's text proves about its use of a pointer parameter.

A kernel may cast a pointer, or only move the bits behind it, so the declared type alone proves no mistake.
The text is not parsed: whatever is in doubt gives False.
"""

import re
from functools import lru_cache

from clvet.compute.program import Program
from clvet.compute.sources import without_comments

_KERNEL = re.compile(r"\b(?:__)?kernel\b")
_MACRO = re.compile(r"^[ \t]*#[ \t]*define.*", re.MULTILINE)
_ADDRESS_OR_PASTING = re.compile(r"(?<!&)&[\s(]*[A-Za-z_*]|##")
_REINTERPRETING = re.compile(r"\bas_\w+|\bunion\b")
_ARITHMETIC = r"[-+*/]=?|\b(?:f?max|f?min|fabs|exp|log|sqrt|tanh|fma|mad|dot)\s*\((?:\s*\w+\s*,)?"


@lru_cache
def only_indexes(program: Program, entry: str, name: str) -> bool:
    """Whether the pointer occurs only as `name[...]`, so that nothing can cast it."""
    body, macros, _ = _parts(program, entry)
    # In a macro with a parameter of that name, the name is not the pointer's.
    free = re.sub(rf"define\s+\w+\([\w ,]*\b{name}\b.*", "", macros)
    is_bare = re.search(rf"(?<!\.)\b{name}\b(?!\s*\[)", body + free)
    escapes = is_bare or _ADDRESS_OR_PASTING.search(body + macros)
    return bool(body and program.is_whole and not escapes)


@lru_cache
def computes_with(program: Program, entry: str, name: str) -> bool:
    """Whether it also takes the elements as numbers of their declared type."""
    body, _, whole = _parts(program, entry)
    operand = rf"(?:{_ARITHMETIC})\s*{name}\s*\[|\b{name}\s*\[[^][]*\]\s*[-+*/]"
    is_operand = re.search(operand, body) and not _REINTERPRETING.search(whole)
    return bool(is_operand) and only_indexes(program, entry, name)


def _parts(program: Program, entry: str) -> tuple[str, str, str]:
    """The text from the kernel's opening brace to the next kernel, the macros, and all the text."""
    text = without_comments(program.text.replace("\\\n", ""))
    kernels = (part.partition("{") for part in _KERNEL.split(text)[1:])
    bodies = (body for head, _, body in kernels if re.search(rf"\b{entry}\s*\(", head))
    return "\n".join(bodies), "\n".join(_MACRO.findall(text)), text
