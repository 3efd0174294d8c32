"""The table of decompositions, and the way to PyTorch's."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch._decomp import decomposition_table

from clvet.reference.traced.tensors import Tensor


class Call(SimpleNamespace):
    """An operator's arguments as attributes, by the names in its schema, and the results that it gave.

    A decomposition takes the results' shapes and types. Their data would enter the graph as constants.
    """

    def __init__(self, results: list[Tensor], emit: Callable[..., Any], /, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.arguments, self.results = arguments, results
        self.emit = emit
        """`emit(op, *tensors like its results, **arguments)` records a step that is no ATen operator."""


_DECOMPOSITIONS: dict[str, Callable[[Call], Any]] = {}
"""The results are cast and reshaped to the operator's own."""


def decomposed(func: Any, name: str, call: Call, fallback: bool) -> Any:
    """The results of `func` by a decomposition of this package, or as a `fallback` of PyTorch's."""
    packet = getattr(getattr(torch.ops, func.namespace), name, None)
    functional = getattr(packet, func._overloadname.removesuffix("out").removesuffix("_") or "default", None)
    arguments = call.arguments
    if fallback:
        function = getattr(func, "impl_aten", None) or decomposition_table.get(functional)
    elif "dim" in arguments and "squeeze" not in name and getattr(arguments.get("self"), "ndim", None) == 0:
        # PyTorch lets a scalar stand for a vector of one element.
        vectors = {
            key: x.reshape(-1) for key, x in arguments.items() if key != "value" and torch.is_tensor(x)
        }
        function, arguments = functional, arguments | vectors
    else:
        known = func.namespace == "aten" and name in _DECOMPOSITIONS
        return _DECOMPOSITIONS[name](call) if known else NotImplemented
    if function is None:
        return NotImplemented
    schema = [a for a in func._schema.arguments if a.name in arguments]
    options = {a.name: arguments[a.name] for a in schema if a.kwarg_only and arguments[a.name] is not None}
    return function(*(arguments[a.name] for a in schema if not a.kwarg_only), **options)


def decomposes(names: str) -> Callable[[Callable[[Call], Any]], Callable[[Call], Any]]:
    def register(function: Callable[[Call], Any]) -> Callable[[Call], Any]:
        _DECOMPOSITIONS.update(dict.fromkeys(names.split(), function))
        return function

    return register
