"""What an implementation declares about its arithmetic."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from clvet.compute.errors import Refused
from clvet.compute.options import BAD_OPTION, Choice, assign


class OperandType(Choice):
    FLOAT32 = "float32"
    TF32 = "tf32"
    BFLOAT16 = "bfloat16"
    FLOAT16 = "float16"


class FloatType(Choice):
    FLOAT32 = "float32"
    BFLOAT16 = "bfloat16"
    FLOAT16 = "float16"


class Functions(Choice):
    FULL = "full"
    FAST = "fast"


class Convolution(Choice):
    DIRECT = "direct"
    TRANSFORM = "transform"


class Values(Choice):
    ANY = "any"
    FINITE = "finite"


@dataclass(frozen=True, init=False, repr=False)
class Precision:
    """The short cuts that a right implementation may take. Anything more accurate is right too."""

    operands: OperandType
    """What a matrix product may round or truncate its operands to. float32 leaves them as they are."""
    accumulator: FloatType | int
    """The type of a sum's partial results, or their number of fraction bits within float32's range."""
    intermediates: FloatType
    """What any step's result, and each part of a split sum, may be rounded to."""
    functions: Functions
    """OpenCL's full profile, or its relaxed math and CUDA's intrinsics."""
    convolution: Convolution
    """`transform` stands for Winograd or FFT."""
    values: Values
    """`finite` is OpenCL's -cl-finite-math-only: no input and no result is infinite or NaN."""

    def __init__(
        self,
        operands: str = "float32",
        accumulator: str | int = "float32",
        intermediates: str = "float32",
        functions: str = "full",
        convolution: str = "direct",
        values: str = "any",
    ) -> None:
        assign(
            self,
            operands=OperandType.parse(operands, "operands"),
            accumulator=_accumulator(accumulator),
            intermediates=FloatType.parse(intermediates, "intermediates"),
            functions=Functions.parse(functions, "functions"),
            convolution=Convolution.parse(convolution, "convolution"),
            values=Values.parse(values, "values"),
        )

    @classmethod
    def of(cls, value: "Precision | Mapping[str, Any] | None") -> "Precision":
        """From a dict of its fields. None stands for the default."""
        if isinstance(value, Precision):
            return value
        if value is None:
            return cls()
        if not isinstance(value, Mapping):
            raise Refused(BAD_OPTION, f"a precision is a Precision or a dict of its fields, not {value!r}")
        names = [field.name for field in fields(cls)]
        for name in value:
            if name not in names:
                raise Refused(BAD_OPTION, f"a precision has no field {name!r}; use {', '.join(names)}")
        return cls(**value)

    @property
    def declared(self) -> dict[str, Any]:
        """The fields that are not at their defaults."""
        return {name: value for name, value in vars(self).items() if value != getattr(FULL_PRECISION, name)}

    def __repr__(self) -> str:
        return f"Precision({', '.join(f'{name}={value!r}' for name, value in self.declared.items())})"


def _accumulator(value: object) -> FloatType | int:
    text = str(value).strip().lower()
    if text in list(FloatType):
        return FloatType(text)
    if text.isdecimal() and 1 <= int(text) <= 23:
        return int(text)
    raise Refused(
        BAD_OPTION, f"accumulator is {value!r}; use one of {', '.join(FloatType)}, or 1 to 23 fraction bits"
    )


FULL_PRECISION = Precision()
