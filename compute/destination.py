"""Works out or checks an operator's destination, and holds the rules that all shipped operators share."""

from clvet.compute.conventions import DEFAULT_CONVENTIONS
from clvet.compute.dtypes import UNQUANTIZED
from clvet.compute.errors import Refused
from clvet.compute.layouts import Layout
from clvet.compute.operands import IMAGE_IN
from clvet.compute.result import ResultOptions, check_element
from clvet.compute.tensor_info import TensorInfo

MAX_EXTENT = 2**30
"""Positions along one axis, padding included, are 32-bit on the device."""


def check_source(src: TensorInfo) -> None:
    IMAGE_IN.extents(src.shape)
    check_element(src.dtype, src.quant)
    if src.scheme:
        raise Refused("operand-quant", "the source takes one scale for the whole tensor")
    if 0 in src.shape[1:]:
        raise Refused("empty-input", f"the input is {src.shape}; only its batch may be 0")


def check_definite(info: object) -> None:
    """Refuses the conventions that only a target may declare."""
    if getattr(info, "conventions", DEFAULT_CONVENTIONS).is_loose:
        raise Refused(
            "loose-conventions",
            "ties either or truncate, any index_ties, "
            "nan or masked_row unspecified, float32 positions, a tolerance, "
            "max_start, antialias_edges and weight_bits describe a target; "
            "give the kernels definite conventions",
        )


def destination(
    src: TensorInfo,
    info: ResultOptions,
    shape: tuple[int, ...],
    given: TensorInfo | None,
    layout: Layout | None = None,
) -> TensorInfo:
    """The destination. A `given` one settles its type, quantization and layout, and options must agree."""
    dtype, quant = info.result_type(src.dtype, src.quant)
    info.chain_for(shape)
    if given is None:
        return TensorInfo(shape, dtype, layout or src.layout, quant)
    if given.shape != shape:
        raise Refused("dst-shape", f"the destination has the shape {given.shape}; the result needs {shape}")
    check_element(given.dtype, given.quant, info.types)
    for option, named, held in (
        ("dst_dtype", info.dst_dtype, given.dtype),
        ("dst_quant", info.dst_quant, given.quant or UNQUANTIZED),
        ("dst_layout", layout, given.layout),
    ):
        if named is not None and named != held:
            raise Refused("dst-type", f"{option} is {named} but the destination has {held}; make them agree")
    return given
