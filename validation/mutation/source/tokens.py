"""OpenCL C as tokens, split into directives and the code between them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<skipped> //(?:\\\n|[^\n])* | /\*.*?\*/ | \\\n | [^\S\n]+ )
    | (?P<newline> \n )
    | (?P<number> \.?\d(?:[eEpP][+-]|[\w.])* )
    | (?P<name> [A-Za-z_]\w* )
    | (?P<other> "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
               | <<=? | >>=? | -> | \+\+ | -- | && | \|\| | \#\# | [-+*/%&|^<>=!]= | . )
    """,
    re.VERBOSE | re.DOTALL,
)
OPENING, CLOSING = frozenset("([{"), frozenset(")]}")


class Token(NamedTuple):
    text: str
    start: int
    kind: str
    """number, name or other."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


Tokens = Sequence[Token]


@dataclass(frozen=True)
class Piece:
    """One directive, or the code between two."""

    directive: str
    """Such as "define"; empty for code."""
    tokens: tuple[Token, ...]
    """Without the # and the directive's name."""
    names: frozenset[str]


@lru_cache(2**8)
def pieces_of(text: str) -> tuple[Piece, ...]:
    pieces: list[Piece] = []
    code: list[Token] = []
    for line in _logical_lines(text):
        if line[0].text != "#":
            code += line
        elif len(line) > 1:
            pieces += [_piece("", code), _piece(line[1].text, line[2:])]
            code = []
    return (*pieces, _piece("", code))


def tokens_of(text: str) -> tuple[Token, ...]:
    return tuple(token for line in _logical_lines(text) for token in line)


def macro_parts(definition: Tokens) -> tuple[str, bool, Tokens]:
    """The name in a #define, whether it takes arguments, and its body."""
    name, *rest = definition
    if rest and rest[0].text == "(" and rest[0].start == name.end:
        return name.text, True, rest[closing(rest, 0) + 1 :]
    return name.text, False, rest


def closing(tokens: Tokens, index: int) -> int:
    """Where the bracket at `index` closes; the last token if it never does."""
    depth = 0
    for at in range(index, len(tokens)):
        depth += (tokens[at].text in OPENING) - (tokens[at].text in CLOSING)
        if depth == 0:
            return at
    return len(tokens) - 1


def opening(tokens: Tokens, index: int) -> int:
    """Where the bracket that closes at `index` opens; the first token if it never does."""
    depth = 0
    for at in range(index, -1, -1):
        depth += (tokens[at].text in CLOSING) - (tokens[at].text in OPENING)
        if depth == 0:
            return at
    return 0


def outermost(tokens: Tokens, start: int = 0) -> Iterator[int]:
    """The indices from `start` that lie in no bracket. A bracketed group shows as its opening token."""
    while start < len(tokens):
        yield start
        start = (closing(tokens, start) if tokens[start].text in OPENING else start) + 1


def split(tokens: Tokens, separator: str) -> list[Tokens]:
    cuts = [at for at in outermost(tokens) if tokens[at].text == separator]
    return [tokens[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(tokens)], strict=True)]


def spelt(tokens: Tokens) -> str:
    """The tokens on one line, without comments."""
    gaps = (index > 0 and token.start > tokens[index - 1].end for index, token in enumerate(tokens))
    return "".join(" " * gap + token.text for gap, token in zip(gaps, tokens, strict=True))


def _piece(directive: str, tokens: Tokens) -> Piece:
    return Piece(directive, tuple(tokens), frozenset(t.text for t in tokens if t.kind == "name"))


def _logical_lines(text: str) -> Iterator[list[Token]]:
    line: list[Token] = []
    for match in _TOKEN.finditer(text + "\n"):
        if match.lastgroup == "newline" and line:
            yield line
            line = []
        elif match.lastgroup not in ("skipped", "newline"):
            line.append(Token(match[0], match.start(), match.lastgroup or ""))
