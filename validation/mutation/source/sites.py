"""Splits a source into the expressions and statements that can hold a fault.

Macros are not expanded, so this goes by the shape of statements. A misreading costs a mutant that does not
build, never a wrong verdict.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from clvet.validation.mutation.source.tokens import (
    Tokens,
    closing,
    macro_parts,
    opening,
    outermost,
    pieces_of,
    split,
)

_JUMPS = ("return", "break", "continue")


class Form(Enum):
    VALUE = auto()
    """An initializer, a condition or what is returned."""
    STATEMENT = auto()
    """An expression statement, without its semicolon."""
    STEP = auto()
    """A clause of a for loop that is there for its effect."""
    JUMP = auto()
    """A whole return, break or continue that can be left out."""
    DEFINITION = auto()
    """A macro's body in parentheses."""
    FRAGMENT = auto()
    """A macro's body that need not be a whole expression."""
    DIRECTIVE = auto()
    """The condition of an #if or #elif."""
    DECLARATOR = auto()
    """Types, signatures and tables, in which only numbers can change."""


@dataclass(frozen=True)
class Site:
    form: Form
    tokens: Tokens
    within: str = ""
    """The function or macro."""
    names: frozenset[str] = frozenset()
    """Those that occur in that function or macro."""
    declares: Tokens = ()
    """For an initializer, the start of its declaration."""


def statement_prefixes(texts: Iterable[str]) -> frozenset[str]:
    """The macros that stand before a statement, such as a loop's head or an unrolling pragma."""
    definitions = (
        p.tokens for text in texts for p in pieces_of(text) if p.directive == "define" and p.tokens
    )
    return frozenset(
        name
        for name, _, body in map(macro_parts, definitions)
        if any(token.text in ("for", "_Pragma") for token in body) and body[-1].text == ")"
        if not any(token.text == "{" for token in body)
    )


def sites_in(text: str, prefixes: frozenset[str]) -> list[Site]:
    pieces = pieces_of(text)
    sites = list(_file_scope([t for piece in pieces if not piece.directive for t in piece.tokens], prefixes))
    for piece in pieces:
        if piece.directive in ("if", "elif"):
            sites.append(Site(Form.DIRECTIVE, piece.tokens, f"#{piece.directive}"))
        elif piece.directive == "define" and piece.tokens:
            name, _, body = macro_parts(piece.tokens)
            sites += [replace(site, within=name, names=piece.names) for site in _macro(body, prefixes)]
    return sorted((site for site in sites if site.tokens), key=lambda site: site.tokens[0].start)


def _macro(body: Tokens, prefixes: frozenset[str]) -> Iterator[Site]:
    outer = [body[at].text for at in outermost(body)]
    if {"for", "if", "do", "while", ";"}.intersection(outer) or outer == ["{"]:
        yield from _statements(body, prefixes)
    elif "{" in outer:
        yield from _file_scope(body, prefixes)
    else:
        yield Site(Form.DEFINITION if outer == ["("] else Form.FRAGMENT, body)


def _file_scope(tokens: Tokens, prefixes: frozenset[str]) -> Iterator[Site]:
    done = 0
    for at in outermost(tokens):
        if tokens[at].text == "{" and at and tokens[at - 1].text == ")":
            end = closing(tokens, at)
            name = tokens[max(opening(tokens, at - 1) - 1, 0)].text
            names = frozenset(token.text for token in tokens[done:end] if token.kind == "name")
            yield Site(Form.DECLARATOR, tokens[done:at])
            for site in _statements(tokens[at + 1 : end], prefixes):
                yield replace(site, within=name, names=names)
            done = end + 1
    yield Site(Form.DECLARATOR, tokens[done:])


def _statements(tokens: Tokens, prefixes: frozenset[str]) -> Iterator[Site]:
    at = 0
    while at < len(tokens):
        word = tokens[at].text
        has_head = at + 1 < len(tokens) and tokens[at + 1].text == "("
        if word in ("{", "}", ";", "else", "do"):
            at += 1
        elif word in ("case", "default"):
            at = _next(tokens, at, ":") + 1
        elif word in prefixes or word in ("_Pragma", "__attribute__"):
            at = closing(tokens, at + 1) + 1 if has_head else at + 1
        elif has_head and word in ("if", "while", "switch", "for"):
            end = closing(tokens, at + 1)
            head = tokens[at + 2 : end]
            yield from _loop_head(head) if word == "for" else [Site(Form.VALUE, head)]
            at = end + 1
        else:
            end = _next(tokens, at, ";")
            if word not in _JUMPS:
                yield from _simple(tokens[at:end], Form.STATEMENT)
            else:
                yield Site(Form.VALUE, tokens[at + 1 : end])
                # Without its last return, a function's value is undefined rather than wrong.
                if end == at + 1 or _is_conditional(tokens, at, end):
                    yield Site(Form.JUMP, tokens[at : end + 1])
            at = end + 1


def _is_conditional(tokens: Tokens, start: int, end: int) -> bool:
    before, after = tokens[start - 1].text if start else "", tokens[end + 1 : end + 3]
    return before == ")" or (len(after) == 2 and after[0].text == "}")


def _loop_head(head: Tokens) -> Iterator[Site]:
    for index, clause in enumerate(split(head, ";")):
        yield from [Site(Form.VALUE, clause)] if index == 1 else _simple(clause, Form.STEP)


def _simple(tokens: Tokens, form: Form) -> Iterator[Site]:
    if not _is_declaration(tokens):
        yield Site(form, tokens)
        return
    start = tokens[: _next(tokens, 0, "=")]
    for declarator in split(tokens, ","):
        equals = _next(declarator, 0, "=")
        yield Site(Form.DECLARATOR, declarator[:equals])
        yield from _initializer(declarator[equals + 1 :], start)


def _initializer(tokens: Tokens, declares: Tokens) -> Iterator[Site]:
    if tokens and tokens[0].text == "{":
        for element in split(tokens[1:-1], ","):
            yield from _initializer(element, ())
    else:
        yield Site(Form.VALUE, tokens, declares=declares)


def _is_declaration(tokens: Tokens) -> bool:
    """A type, which may be a macro's call, and then a name: no expression starts so."""
    outer = [tokens[at] for at in outermost(tokens)]
    rest = [token for token in outer[1:] if token.text not in ("(", "*")]
    return bool(rest) and outer[0].kind == "name" and rest[0].kind == "name"


def _next(tokens: Tokens, start: int, text: str) -> int:
    return next((at for at in outermost(tokens, start) if tokens[at].text == text), len(tokens))
