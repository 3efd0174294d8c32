"""The kinds of fault, and every edit of each kind that a site allows."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from clvet.validation.mutation.source.sites import Form, Site
from clvet.validation.mutation.source.tokens import Token, Tokens, closing, opening, spelt, split


class Fault(StrEnum):
    OPERATOR = "operator"
    COMPARISON = "comparison"
    OFF_BY_ONE = "off-by-one"
    CONSTANT = "constant"
    SWAPPED_AXIS = "swapped-axis"
    ROUNDING = "rounding"
    DROPPED_SATURATION = "dropped-saturation"
    NARROWED = "narrowed-accumulator"
    DROPPED_STATEMENT = "dropped-statement"
    DROPPED_BARRIER = "dropped-barrier"


class Edit(NamedTuple):
    """Replaces a site's tokens from `first` to `last`, inclusive."""

    fault: Fault
    first: int
    last: int
    text: str


def _table(pairs: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in pairs.split())


_BINARY = {
    Fault.OPERATOR: _table(
        "+:- -:+ *:+ /:* %:/ <<:>> >>:<< &:| |:& ^:| &&:|| ||:&& "
        "+=:-= -=:+= *=:+= /=:*= %=:/= <<=:>>= >>=:<<= &=:|= |=:&= ^=:|="
    ),
    Fault.COMPARISON: _table("<:>= <=:> >:<= >=:< ==:!= !=:=="),
    Fault.OFF_BY_ONE: _table("<:<= <=:< >:>= >=:>"),
}
_STEPS = _table("++:-- --:++")
_EXTREMES = _table("min:max max:min fmin:fmax fmax:fmin lesser:greater greater:lesser MIN:MAX MAX:MIN")
_NAMED_CONSTANTS = _table(
    "true:false false:true INFINITY:0.0f HUGE_VALF:0.0f MAXFLOAT:0.0f FLT_MAX:0.0f NAN:0.0f"
)
_ROUNDINGS = {"round": "rint trunc", "rint": "round trunc", "floor": "ceil", "ceil": "floor", "trunc": "rint"}
_AXES = _table("x:y y:x z:y w:h h:w n:c c:n width:height height:width depth:height row:col col:row")
_AXIS_IN_NAME = re.compile(r"(.*_|[iko]?)(" + "|".join(_AXES) + r")(_.*|\d*)")
_TYPE = re.compile(r"(u?(char|short|int|long)|half|float|double)\d*|bool|void|unsigned|const|\w+_t")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|\d+)([uUlL]*)")
_FLOAT = re.compile(r"(0[xX][0-9a-fA-F.]+[pP][+-]?\d+|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)([fFhH]?)")


def edits_of(site: Site) -> Iterator[Edit]:
    tokens = site.tokens
    if site.form is Form.JUMP:
        yield Edit(Fault.DROPPED_STATEMENT, 0, len(tokens) - 1, ";")
        return
    for at, token in enumerate(tokens):
        if token.kind == "number":
            yield from (Edit(fault, at, at, text) for fault, text in _numbers(token.text))
        elif site.form is not Form.DECLARATOR:
            yield from _names(site, at) if token.kind == "name" else _operators(tokens, at)
    if site.form is Form.STATEMENT:
        fault = Fault.DROPPED_BARRIER if tokens[0].text.endswith("barrier") else Fault.DROPPED_STATEMENT
        yield Edit(fault, 0, len(tokens) - 1, "")
    if site.form in (Form.STATEMENT, Form.VALUE):
        yield from _narrowings(site)


def _numbers(text: str) -> Iterator[tuple[Fault, str]]:
    if integer := _INTEGER.fullmatch(text):
        digits, suffix = integer.groups()
        if digits[:2].lower() == "0x":
            yield Fault.CONSTANT, f"0x{int(digits, 16) ^ 1:X}{suffix}"
        else:
            neighbours = (int(digits) + 1, int(digits) - 1)
            yield from ((Fault.OFF_BY_ONE, f"{number}{suffix}") for number in neighbours if number >= 0)
    elif real := _FLOAT.fullmatch(text):
        value = float.fromhex(real[1]) if real[1][:2].lower() == "0x" else float(real[1])
        yield Fault.CONSTANT, f"{value / 2 or 1.0}{real[2]}"


def _operators(tokens: Tokens, at: int) -> Iterator[Edit]:
    text = tokens[at].text
    if text in _STEPS:
        yield Edit(Fault.OPERATOR, at, at, _STEPS[text])
    elif not _follows_operand(tokens, at):
        if text in ("!", "-", "~"):
            yield Edit(Fault.OPERATOR, at, at, "")
    elif text == "[":
        end = closing(tokens, at)
        # A lone number is already off by one in its own right.
        if end > at + 2 or (end == at + 2 and tokens[at + 1].kind != "number"):
            yield Edit(Fault.OFF_BY_ONE, end, end, " + 1]")
    elif not (text == "*" and at + 1 < len(tokens) and tokens[at + 1].text in (")", "restrict", "const")):
        yield from (Edit(fault, at, at, table[text]) for fault, table in _BINARY.items() if text in table)


def _follows_operand(tokens: Tokens, at: int) -> bool:
    if at == 0:
        return False
    before = tokens[at - 1]
    if before.text != ")":
        return before.kind != "other" or before.text in ("]", "++", "--")
    start = opening(tokens, at - 1)
    is_call = start > 0 and tokens[start - 1].kind == "name"
    inside = tokens[start + 1 : at - 1]
    return is_call or not inside or not (inside[-1].text == "*" or _TYPE.fullmatch(inside[-1].text))


def _names(site: Site, at: int) -> Iterator[Edit]:
    tokens, name = site.tokens, site.tokens[at].text
    before = tokens[at - 1].text if at else ""
    after = tokens[at + 1].text if at + 1 < len(tokens) else ""
    if after == "(":
        yield from _calls(tokens, at)
    elif name in _NAMED_CONSTANTS:
        yield Edit(Fault.CONSTANT, at, at, _NAMED_CONSTANTS[name])
    elif name == "vstore_half" and (before, after) == ("(", ")") and at >= 2:
        yield Edit(Fault.ROUNDING, at - 2, at + 1, f"clvet_rtz({spelt(tokens[at - 2 : at + 2])})")
    elif name in ("long", "ulong") and (before, after) == ("(", ")") and not _follows_operand(tokens, at - 1):
        yield Edit(Fault.NARROWED, at, at, name.replace("long", "int"))
    elif axis := _AXIS_IN_NAME.fullmatch(name):
        other = axis[1] + _AXES[axis[2]] + axis[3]
        if (before in (".", "->") and name in _AXES) or other in site.names:
            yield Edit(Fault.SWAPPED_AXIS, at, at, other)


def _calls(tokens: Tokens, at: int) -> Iterator[Edit]:
    name, end = tokens[at].text, closing(tokens, at + 1)
    arguments = [f"({spelt(a)})" if len(a) > 1 else spelt(a) for a in split(tokens[at + 2 : end], ",")]
    if name in _EXTREMES:
        yield Edit(Fault.OPERATOR, at, at, _EXTREMES[name])
    if name in _EXTREMES or name == "clamp":
        yield Edit(Fault.DROPPED_SATURATION, at, end, arguments[0])
    if name.startswith("convert_") and "_sat" in name:
        yield Edit(Fault.DROPPED_SATURATION, at, at, name.replace("_sat", ""))
    elif name in ("add_sat", "sub_sat"):
        yield Edit(
            Fault.DROPPED_SATURATION, at, end, f"({(' + ' if name[0] == 'a' else ' - ').join(arguments)})"
        )
    yield from (Edit(Fault.ROUNDING, at, at, other) for other in _ROUNDINGS.get(name, "").split())
    if mode := re.fullmatch(r"((?:convert_|vstorea?_half)\w*)_rt([ezpn])", name):
        yield Edit(Fault.ROUNDING, at, at, f"{mode[1]}_rt{'e' if mode[2] == 'z' else 'z'}")
    elif re.fullmatch(r"vstorea?_half\d*", name):
        yield Edit(Fault.ROUNDING, at, at, f"{name}_rtz")
    elif name.lower() in ("ceil_div", "div_ceil", "div_up", "div_round_up"):
        yield Edit(Fault.ROUNDING, at, end, f"({' / '.join(arguments)})")


def _narrowings(site: Site) -> Iterator[Edit]:
    tokens, last = site.tokens, len(site.tokens) - 1
    sides = split(tokens, "+=")
    if site.form is Form.STATEMENT and len(sides) == 2:
        total, term = map(spelt, sides)
        yield Edit(Fault.NARROWED, 0, last, f"{total} = clvet_narrowed({total} + ({term}))")
    elif any(re.fullmatch(r"u?long\d*", token.text) for token in site.declares):
        yield Edit(Fault.NARROWED, 0, last, f"clvet_narrowed({spelt(tokens)})")
    for at in range(1, last):
        if tokens[at].text == "+" and _is_running_sum(tokens, at):
            yield Edit(Fault.NARROWED, at - 1, at + 1, f"clvet_narrowed({spelt(tokens[at - 1 : at + 2])})")


def _is_running_sum(tokens: Tokens, plus: int) -> bool:
    """Whether two plain names are added as a whole value, or as a call's last argument."""
    edge = Token("", 0, "other")
    before, a, _, b, after = [edge, *tokens, edge][plus - 1 : plus + 4]
    return a.kind == b.kind == "name" and (before.text, after.text) in (("", ""), ("=", ""), (",", ")"))
