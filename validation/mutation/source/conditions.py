"""The value of an #if condition, where it can be known without the compiler."""

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

Macros = Mapping[str, tuple[str, ...] | None]
"""Each body's tokens. None for one that takes arguments, or that is not known."""

UNKNOWN = "@"
"""The body of a macro that is defined, but as what only the compiler knows."""
_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
}
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"<<": lambda a, b: a << min(b, 64), ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": lambda a, b: int(a / b), "%": lambda a, b: a - b * int(a / b)},
)


def holds(words: tuple[str, ...], macros: Macros) -> bool | None:
    """None if it depends on what is not known, or uses more of C than this reads."""
    return _evaluate(tuple(_expanded(words, macros, ())))


def _expanded(words: tuple[str, ...], macros: Macros, active: tuple[str, ...]) -> Iterator[str]:
    tested = False
    for word in words:
        if word == "defined":
            tested = True
        elif not word.isidentifier():
            yield word
        elif word in active or word not in macros:
            yield "0"
            tested = False
        elif (body := macros[word]) is None:
            yield UNKNOWN
        else:
            yield from ("1",) if tested else _expanded(body, macros, (*active, word))
            tested = False


@lru_cache(2**12)
def _evaluate(words: tuple[str, ...]) -> bool | None:
    rest = list(reversed(words))
    try:
        value = _binary(rest, 0)
    except (ValueError, IndexError, ArithmeticError, RecursionError):
        return None
    return None if rest else bool(value)


def _binary(rest: list[str], level: int) -> int:
    if level == len(_LEVELS):
        return _operand(rest)
    value = _binary(rest, level + 1)
    while rest and rest[-1] in _LEVELS[level]:
        value = _LEVELS[level][rest.pop()](value, _binary(rest, level + 1))
    return value


def _operand(rest: list[str]) -> int:
    word = rest.pop()
    if word in _UNARY:
        return _UNARY[word](_operand(rest))
    if word != "(":
        return int(word, 0)
    value = _binary(rest, 0)
    if rest.pop() != ")":
        raise ValueError("not a plain parenthesis")
    return value
