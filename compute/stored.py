"""How a kernel of a user's keeps one operand in memory."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clvet.compute.arrangement import parse
from clvet.compute.dtypes import FLOAT_TYPES, DType
from clvet.compute.errors import Refused
from clvet.compute.options import BAD_OPTION, assign, flag, whole

_FIELD_TYPES = {
    "codes": (DType.UINT8, DType.INT8),
    "scale": FLOAT_TYPES,
    "minimum": FLOAT_TYPES,
    "zero_point": (DType.UINT8, DType.INT8),
}


@dataclass(frozen=True)
class Stored:
    """It changes no case and no id: the operand is converted on its way to the kernel, or back."""

    layout: str | None = None
    """The logical axes and then their order in memory, as in "n c h w -> c/4 n h w c%4"."""
    _: KW_ONLY
    dtype: DTypeLike | DType | None = None
    """The type in memory, whatever the case's. An input is first rounded to it; an output must be indices."""
    zeroed_lanes: bool = False
    """Whether the unused lanes of the last blocks are zero. If not, an input has poison there."""
    block: Any = None
    """A structured NumPy dtype for one quantized block: `codes`, `scale`, and `minimum` or `zero_point`."""
    zero_point: int | None = None
    """One that all the scales share, and that is stored nowhere."""
    high_first: bool = False
    """Whether the first of two 4-bit codes takes the high bits of their byte."""

    def __post_init__(self) -> None:
        parse(self.pattern)
        assign(
            self,
            dtype=None if self.dtype is None else DType.of(self.dtype),
            zeroed_lanes=flag(self.zeroed_lanes, "zeroed_lanes"),
            high_first=flag(self.high_first, "high_first"),
            block=None if self.block is None else _struct(self.block),
            zero_point=None if self.zero_point is None else whole(self.zero_point, "zero_point"),
        )
        if self.dtype is not None and (self.block is not None or DType.of(self.dtype).bits == 4):
            raise Refused(BAD_OPTION, "the type of codes is the case's; claim it, and leave dtype out")
        if len({"minimum", "zero_point"} & set(self.fields)) + (self.zero_point is not None) > 1:
            raise Refused(BAD_OPTION, "give only one of zero_point and the fields minimum and zero_point")

    @property
    def pattern(self) -> str:
        return "... -> ..." if self.layout is None else str(self.layout)

    @property
    def fields(self) -> tuple[str, ...]:
        return () if self.block is None else self.block.names

    @property
    def has_zero_point(self) -> bool:
        """Whether it leaves the zero points without a buffer of their own."""
        return self.zero_point is not None or bool({"minimum", "zero_point"} & set(self.fields))

    @property
    def is_blocked(self) -> bool:
        return self.block is not None or any(term.modulus for term in parse(self.pattern)[1])


def _struct(given: Any) -> np.dtype[Any]:
    example = 'as in [("scale", "float16"), ("codes", "uint8", 16)]'
    try:
        struct: np.dtype[Any] = np.dtype(given)
    except (TypeError, ValueError) as error:
        raise Refused(BAD_OPTION, f"block is no NumPy dtype ({error}); write it {example}") from None
    names = struct.names or ()
    if not {"codes", "scale"} <= set(names) <= set(_FIELD_TYPES):
        raise Refused(
            BAD_OPTION,
            f"a block has the fields codes and scale, and may have minimum or zero_point, {example}",
        )
    for name in names:
        types = _FIELD_TYPES[name]
        if struct[name].base not in [t.numpy for t in types] or struct[name].ndim != (name == "codes"):
            what = "an array of" if name == "codes" else "one"
            raise Refused(
                BAD_OPTION, f"a block's {name} is {struct[name]}; make it {what} {' or '.join(types)}"
            )
    return struct
