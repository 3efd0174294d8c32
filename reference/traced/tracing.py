"""Running a PyTorch function once, and recording its operators as a graph."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch.autograd.graph import get_gradient_edge
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from clvet.reference.traced.graph import Graph
from clvet.reference.traced.patterns import with_units
from clvet.reference.traced.recording import DATA_AS_NUMBER, Recorder
from clvet.reference.traced.tensors import Tensor

_SHARING = {
    *("numpy", "data_ptr", "untyped_storage", "storage", "apply_", "map_"),
    *("__array__", "__cuda_array_interface__", "__dlpack__", "__reduce_ex__"),
}
"""Methods through which a tensor's memory may be read and written with no operator."""
_NUMBERS = {"item", "__bool__", "__complex__", "__float__", "__index__", "__int__"}
_CONSTRUCTORS = {"tensor", "as_tensor", "asarray", "new_tensor"}
_FUSED_ON_DEVICES = {"gru", "gru_cell", "lstm", "lstm_cell", "rms_norm", "rnn_relu", "rnn_tanh"}
"""PyTorch writes these out in plain operators only on a CPU."""


def trace(
    function: Callable[[Mapping[str, Tensor]], Mapping[str, Tensor]], inputs: Mapping[str, Tensor]
) -> Graph:
    """The graph of `function(inputs)`, which runs on copies. The tensors may be real, fake or meta.

    An input that the function changes is also an output, under its own name. Constants are NumPy arrays.
    """
    copies = {name: x.detach().clone().requires_grad_(x.requires_grad) for name, x in inputs.items()}
    # The function may change the shape of a copy, but not that of this alias.
    aliases = {name: x.detach() for name, x in copies.items()}
    recorder = Recorder(aliases)
    try:
        with _without("cudnn"), sdpa_kernel(SDPBackend.MATH), _Watcher(recorder), recorder:
            results = function(copies)
    finally:
        recorder.memory.restore_constants()
        # A NoRule is a TypeError, which Python's operators and the function itself may have swallowed.
        if recorder.refusal:
            raise recorder.refusal from None
    final = {name: recorder.memory.read(x) for name, x in aliases.items() if x.numel()}
    outputs = {name: value for name, value in final.items() if value is not recorder.inputs[name]}
    outputs |= {name: recorder.memory.read(x) for name, x in results.items()}
    graph = Graph(recorder.inputs, recorder.memory.constants, tuple(recorder.steps), outputs)
    return with_units(graph.pruned()).pruned()


@contextmanager
def _without(library: str) -> Iterator[None]:
    """Its fused operators differ from device to device.

    `torch.backends` has no way to this flag alone: `flags` resets others, and assignment may be locked.
    """
    enabled, enable = getattr(torch.backends, library).enabled, getattr(torch._C, f"_set_{library}_enabled")
    enable(False)
    try:
        yield
    finally:
        enable(enabled)


def _one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """PyTorch's own reads the labels to check their range."""
    classes = num_classes if num_classes >= 0 else int(input.max()) + 1
    return (input[..., None] == torch.arange(classes, device=input.device)).long()


class _Watcher(TorchFunctionMode):  # type: ignore[misc]
    """Sees the calls of PyTorch's Python functions, some of which never reach an operator."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # A property arrives as its `__get__`.
        named = getattr(getattr(func, "__self__", None), "fget", func)
        name, kwargs = getattr(named, "__name__", ""), kwargs or {}
        if not self._recorder.is_busy:
            self._refuse_escapes(name, [*args, *kwargs.values()])
        if func is torch.autograd.grad and not kwargs.get("materialize_grads"):
            # This mode is off within a call that it sees, unless that has no tensors to be seen by. It must
            # stay on, for the backward passes of custom functions.
            outputs, inputs = tree_map_only(torch.Tensor, get_gradient_edge, args)
            with self:
                return func(outputs, inputs, **kwargs)
        if name == "one_hot":
            return _one_hot(*args, **kwargs)
        if name == "scaled_dot_product_attention":
            # The function may have chosen a back end itself.
            with sdpa_kernel(SDPBackend.MATH):
                return func(*args, **kwargs)
        if name not in _FUSED_ON_DEVICES:
            return func(*args, **kwargs)
        device = next(x.device for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor))
        args, kwargs = tree_map_only(torch.Tensor, lambda x: x if x.is_meta else x.cpu(), (args, kwargs))
        with _without("mkldnn"):
            return tree_map_only(torch.Tensor, lambda x: x.to(device), func(*args, **kwargs))

    def _refuse_escapes(self, name: str, args: list[Any]) -> None:
        """What no input has a say in may be copied out."""
        varies, refuse = self._recorder.varies, self._recorder.refuse
        if name in _SHARING or (name == "tolist" and varies(args)):
            refuse(f"Tensor.{name} takes data out of PyTorch, where it cannot be followed")
        if name in _NUMBERS and varies(args):
            refuse(f"{name.strip('_')}() {DATA_AS_NUMBER}")
        if name in _CONSTRUCTORS and varies([x for x in args if isinstance(x, list | tuple)]):
            refuse(f"torch.{name} copies a list of tensors as plain numbers; use torch.stack")
