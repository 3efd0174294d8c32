"""Guesses from a scalar's name which extent or option it is."""

import re
from collections.abc import Sequence

from clvet.compute.operands import Operand
from clvet.fixtures.operator import Operator
from clvet.validation.init.operands import plain

_COUNT = re.compile(r"^(num|n|nb|no)_|^(num|n)(?=rows|cols|elem|chan|head)|_(count|size|len|length)$")
_SIZE = {"n", "size", "count", "len", "length", "numel", "elements", "elems", "total", "num"}
_ROWS = {"rows", "m", "batch", "b", "t", "bt", "height", "h", "outer", "tokens"}
_COLS = {"cols", "columns", "c", "d", "dim", "width", "w", "inner", "hidden", "features", "classes", "k", "v"}
_ALSO_CALLED = {
    "batch": "n b",
    "channels": "c ic cin c_in in_c in_channels input_channels",
    "filters": "k f oc cout c_out out_c out_channels output_channels",
    "m": "rows",
    "n": "cols columns",
    "k": "inner depth",
    "h": "heads",
    "d": "dim head_dim",
    "eps": "epsilon",
    "groups": "g group",
}
# What the rest of a name such as stride_h or kw says.
_STEMS = {
    "input": "_ i in input src",
    "output": "o out output dst",
    "window": "k r kernel window ksize filter pool",
    "stride": "s stride",
    "padding": "p pad padding",
    "dilation": "d dil dilation",
}
_AXES = {"h": 0, "height": 0, "y": 0, "top": 0, "w": 1, "width": 1, "x": 1, "left": 1}
_SAME_ON_ALL_AXES = {"window": [1, 2, 3, 5], "stride": [1, 2, 3], "padding": [0, 1, 2], "dilation": [1, 2]}


class Scalars:
    """Values are Python expressions over the operands, the options, and the variables in `definitions`."""

    def __init__(self, operator: Operator, names: Sequence[str], size: str) -> None:
        """`size` is what follows an array to give its number of elements."""
        self.operator, self._first = operator, operator.reads[0]
        self._words = [_COUNT.sub("", plain(name)) for name in names]
        self.size = f"{self._first.name}{size}"
        self.definitions: dict[str, str] = {}
        self.limits: dict[str, object] = {}
        """What the scalars so far leave the kernel no way to be told."""
        self.is_flat = len(self._first.dimensions) == 1
        """Whether the first input may have any shape."""
        self.has_rows = self.is_flat and bool({"axis", "axes"} & operator.table.keys())
        if self.has_rows:
            self.definitions = {"cols": f"{self._first.name}.shape[-1]", "rows": f"{self.size} // cols"}
        for operand in operator.reads:
            for name, index in _positions(operand).items():
                self.definitions.setdefault(name, f"{operand.name}.shape[{index}]")

    def value(self, name: str) -> str | None:
        word = _COUNT.sub("", plain(name))
        leap = re.fullmatch(r"ld_?(\w)|stride_([a-z])_?(\w)", plain(name))
        if leap and (found := self._leap(leap[1] or leap[2], leap[3])):
            return found
        if word.startswith("offset") or word.endswith("_offset"):
            return "0"
        if self.has_rows and re.search("stride|^ld", word):
            return "1" if "col" in word else "cols"
        if self._first.image and (found := self._spatial(plain(name)) or self._spatial(word)):
            return found
        return self._option(word) or (self._row_extent(word) if self.has_rows else self._extent(word))

    def _option(self, word: str) -> str | None:
        for axis in self.operator.table.values():
            is_number = type(axis.default) in (int, float, bool) and axis.changes_data
            is_operand = axis.name in self.operator.declared.operands
            if is_number and not is_operand and word in (axis.name, *_ALSO_CALLED.get(axis.name, "").split()):
                return axis.name
        return None

    def _extent(self, word: str) -> str | None:
        if word in self.definitions:
            return word
        named = (name for name in self.definitions if word in _ALSO_CALLED.get(name, "").split())
        return next(named, self.size if word in _SIZE and self.is_flat else None)

    def _row_extent(self, word: str) -> str | None:
        if word in _COLS or (word in _SIZE and not _COLS & set(self._words)):
            return "cols"
        rows = [one for one in self._words if one in _ROWS] or ["n"]
        # Of several, such as B and T, the kernel needs only the product.
        return ("rows" if word == rows[0] else "1") if word in rows else None

    def _leap(self, letter: str, dimension: str | None) -> str | None:
        """A leading dimension, or a stride along a named one, of a dense matrix."""
        operands = self.operator.declared.operands
        operand = operands.get(letter) or (self.operator.writes[0] if letter in "co" else None)
        names = list(_positions(operand)) if operand else []
        if len(names) != 2 or dimension not in (None, *names):
            return None
        return "1" if dimension == names[1] else names[1]

    def _spatial(self, word: str) -> str | None:
        for stem, spellings in _STEMS.items():
            spelt = "|".join(spellings.replace("_", "").split(" "))
            axes = "|".join(_AXES)
            found = re.fullmatch(rf"(?:{spelt})_?({axes})|({axes})_?(?:{spelt})", word)
            if found and (value := self._along(stem, _AXES[found[1] or found[2]])):
                return value
            is_for_all = stem in _SAME_ON_ALL_AXES and len(word) > 1 and word in spellings.split()
            if is_for_all and (value := self._along(stem, 0)):
                self.limits[stem] = _SAME_ON_ALL_AXES[stem]
                return value
        return None

    def _along(self, stem: str, axis: int) -> str | None:
        if stem in ("input", "output"):
            return f"{self._first.name if stem == 'input' else 'out'}.shape[{axis + 2}]"
        for operand in self.operator.reads:
            if operand.dimensions[-1].name == stem:
                return f"{operand.name}.shape[{axis + 2}]"
        return f"{stem}[{axis}]" + "[0]" * (stem == "padding") if stem in self.operator.table else None


def _positions(operand: Operand) -> dict[str, int]:
    """The index of each dimension that is one axis. After one that is several, it counts from the end."""
    names = operand.dimensions
    several = next((index for index, dimension in enumerate(names) if dimension.many), len(names))
    return {d.name: i - len(names) * (i > several) for i, d in enumerate(names) if not d.many}
