"""One configuration of an operator, which kernels accept or refuse and then plan for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

from clvet.compute.operands import Extents, Operand
from clvet.compute.tensor_info import TensorInfo


@dataclass(frozen=True)
class Problem:
    """Tensors and options that passed the operator's own rules. `src` and `dst` are the first in and out."""

    src: TensorInfo
    dst: TensorInfo
    info: Any
    reads: Mapping[str, TensorInfo] = field(default_factory=dict, kw_only=True, hash=False, repr=False)
    writes: Mapping[str, TensorInfo] = field(default_factory=dict, kw_only=True, hash=False, repr=False)
    """Like `reads`, it may be left empty where there is only `src` and `dst`."""
    operands: Mapping[str, Operand] = field(default_factory=dict, kw_only=True, hash=False, repr=False)
    """How those were declared. Scales and zero points are not among them."""
    extents: Extents = field(default_factory=dict, kw_only=True, hash=False)
    """The extent of each dimension that the operands declare."""
    stored: Mapping[str, TensorInfo] = field(default_factory=dict, kw_only=True, hash=False, repr=False)
    """For a kernel that states `stored`: what each buffer holds, with its axes in the order of memory."""

    @property
    def buffers(self) -> Mapping[str, TensorInfo]:
        """What each buffer holds, the inputs first."""
        return self.stored or self.tensors

    @property
    def inputs(self) -> Mapping[str, TensorInfo]:
        """The tensors that a kernel reads, by the names that `Buffer` arguments use."""
        return self.reads or {"src": self.src}

    @property
    def outputs(self) -> Mapping[str, TensorInfo]:
        """The tensors that a kernel writes."""
        return self.writes or {"dst": self.dst}

    @property
    def tensors(self) -> Mapping[str, TensorInfo]:
        return {**self.inputs, **self.outputs}

    @property
    def work(self) -> int:
        """About how many element reads the operator takes."""
        return max(info.size for info in self.tensors.values())

    def words_for(self, name: str) -> tuple[object, ...]:
        """What else a claim may call the value of an option."""
        if name.endswith("_storage"):
            return tuple(map("+".join, permutations(str(self.option(name)).split("+"))))
        return (str(self.option(name)),) if name.endswith("_quant") else ()

    def option(self, name: str) -> object:
        """What a claim may name: `rank`, a dimension, a field of `info`, or whether an operand is there.

        NAME_dtype, NAME_quant and NAME_storage are those of an operand. NAME_DIMENSION is its own extent
        where it is broadcast, and otherwise None.
        """
        if name == "rank":
            return self.src.rank
        if name == "packing":
            return max(tensor.packing for tensor in self.inputs.values())
        if name in self.extents:
            return self.extents[name]
        if name == "shape":
            return self.src.shape
        if hasattr(self.info, name) or not (self.reads or name.endswith("_storage")):
            return getattr(self.info, name)
        operand, _, field = name.rpartition("_")
        if field in ("dtype", "quant") and (tensor := self.tensors.get(operand)):
            return tensor.dtype if field == "dtype" else tensor.scheme or tensor.quant
        if field == "storage" and (tensor := self.tensors.get(operand)):
            return "+".join(sorted(tensor.storage)) or "dense"
        if operand in self.operands and field in self.extents:
            tensor = self.tensors.get(operand)
            own = self.operands[operand].extents(tensor.shape).get(field) if tensor else None
            return None if own == self.extents[field] else own
        return None if field in ("dtype", "quant", "storage") else name in self.tensors
