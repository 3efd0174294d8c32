"""Matches a kernel's pointers to an operator's operands, by name and constness."""

import re
from collections.abc import Sequence

from clvet.fixtures.operator import Operator
from clvet.fixtures.targets.native.c_types import Parameter

_RESULT = "dst out output o y result res dest destination c z r"
_FIRST_INPUT = "x src in inp input source data logits lhs"
_ALSO_CALLED = {
    "weight": "w weights gamma g scale",
    "bias": "b beta biases",
    "w": "weight weights filter filters kernel",
    "b": "rhs",
    "q": "query",
    "k": "key",
    "v": "value",
    "variance": "var",
    "grad": "dy dout grad_out grad_output",
}


def plain(name: str) -> str:
    """In lower case with underscores, and without what only says that it is a pointer."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower().strip("_")
    return re.sub(r"^(d|p|dev)_|_?ptr$|_(buf|buffer|data)$", "", words) or words


def matched(parameters: Sequence[Parameter], operator: Operator) -> dict[str, str]:
    """By the name of a parameter, its operand. If there is only an output, the kernel works in place."""
    free = [parameter for parameter in parameters if parameter.pointers and not parameter.is_local]
    found: dict[str, str] = {}

    def take(operand: str, parameter: Parameter) -> None:
        found[parameter.name] = operand
        free.remove(parameter)

    def by_name(operand: str, words: str, among: Sequence[Parameter]) -> None:
        named = [one for word in words.split() for one in among if plain(one.name) == word]
        if named and operand not in found.values():
            take(operand, named[0])

    result = operator.writes[0].name
    writable = [one for one in free if not one.is_const]
    by_name(result, f"{result} {_RESULT}", writable)
    by_name(result, " ".join(plain(one.name) for one in writable if "out" in plain(one.name)), writable)
    if len(writable) == 1 and not found:
        take(result, writable[0])
    for operand in operator.reads:
        by_name(operand.name, operand.name, free)
    by_name(operator.reads[0].name, _FIRST_INPUT, free)
    for operand in operator.reads:
        by_name(operand.name, _ALSO_CALLED.get(operand.name, ""), free)
    if result not in found.values() and len(free) == 1 and not free[0].is_const:
        take(result, free[0])
    # What is left goes in order, if that is the only way.
    needed = [one.name for one in operator.reads if not one.optional and one.name not in found.values()]
    left = [one for one in free if one.is_const] or list(free)
    if result in found.values() and len(needed) == len(left):
        for name, parameter in zip(needed, left, strict=True):
            take(name, parameter)
    return found
