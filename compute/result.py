"""The options that say how an operator's real result is finished and stored."""

from dataclasses import dataclass
from typing import Any

from clvet.compute.conventions import Conventions
from clvet.compute.dtypes import DATA_TYPES, DType, Quant
from clvet.compute.errors import Refused
from clvet.compute.options import BAD_OPTION, assign
from clvet.compute.post_ops import PostOp, Quantize, chain


@dataclass(frozen=True, init=False)
class ResultOptions:
    """The part that `PoolingInfo` and `ResampleInfo` share."""

    dst_dtype: DType | None
    dst_quant: Quant | None
    post_ops: tuple[PostOp, ...]
    conventions: Conventions

    def __init__(self, dst_dtype: Any, dst_quant: Any, post_ops: Any, conventions: object) -> None:
        if not isinstance(conventions, Conventions):
            raise Refused(BAD_OPTION, f"conventions takes a Conventions(...), not {conventions!r}")
        assign(
            self,
            dst_dtype=None if dst_dtype is None else DType.of(dst_dtype),
            dst_quant=Quant.of(dst_quant),
            post_ops=chain(post_ops),
            conventions=conventions,
        )

    def natural_dtype(self, src: DType) -> DType:
        """The result's type when no option names one."""
        return src

    def result_type(self, src: DType, src_quant: Quant | None) -> tuple[DType, Quant | None]:
        """The destination's type and quantization. Refuses types and quantizations that cannot be."""
        quantizes = [step for step in self.post_ops if isinstance(step, Quantize)]
        named = [DType.of(step.dtype) for step in quantizes if step.dtype is not None]
        dtype = self.dst_dtype or (named[-1] if named else src if self.dst_quant else self.natural_dtype(src))
        quant = self.dst_quant or (src_quant if dtype is src and not quantizes else None)
        check_element(src, src_quant)
        check_element(dtype, quant)
        return dtype, quant


def check_element(dtype: DType, quant: Quant | None) -> None:
    if dtype not in DATA_TYPES:
        raise Refused("unsupported-type", f"{dtype} is for indices only; use one of {', '.join(DATA_TYPES)}")
    if quant:
        quant.check(dtype)
