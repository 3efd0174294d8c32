"""Recording the operators that reach PyTorch's dispatcher, or refusing them."""

import inspect
import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NoReturn

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _pop_mode_temporarily
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from clvet.reference.bounded import NoRule
from clvet.reference.traced.decompositions import Call, decomposed
from clvet.reference.traced.graph import Step, Value
from clvet.reference.traced.memory import Memory
from clvet.reference.traced.rules import RULES
from clvet.reference.traced.tensors import Tensor, numpy_dtype, value_like

_PLACEMENT = {"device", "layout", "memory_format", "non_blocking", "pin_memory"}
"""Arguments that have no effect on values."""
DATA_AS_NUMBER = "turns data into a Python value, on which control flow may depend"


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    """Runs each operator as it is, for its shapes and errors, and then records it or its decomposition."""

    def __init__(self, inputs: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.memory = Memory(self._add_step)
        self.inputs = {name: value_like(x) for name, x in inputs.items()}
        self.refusal: NoRule | None = None
        self._varying = set(self.inputs.values())
        """The values that depend on an input."""
        self._running: list[Any] = []
        """The operator that the function called, and those of the decompositions under way."""
        for name, x in inputs.items():
            self.memory.bind(x, self.inputs[name])

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Skipping it imports it, which takes as long as importing torch.
        return False

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def varies(self, tensors: Any) -> bool:
        """Whether one of the tensors in a nested list depends on an input."""
        with _pop_mode_temporarily():
            found = (self.memory.read(x) for x in tree_leaves(tensors) if isinstance(x, torch.Tensor))
            return not self._varying.isdisjoint(found)

    def refuse(self, reason: str) -> NoReturn:
        self.refusal = self.refusal or NoRule(f"{_user_line()}: {reason}")
        raise self.refusal

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.namespace in ("prim", "profiler"):
            return func(*args, **kwargs or {})
        self._running.append(func)
        try:
            return self._run(func, args, kwargs or {})
        except NoRule as error:
            self.refuse(str(error))
        finally:
            self._running.pop()

    def _run(self, func: Any, args: Any, kwargs: Any) -> Any:
        # An operator that is defined by others reaches this mode where autograd is off.
        has_kernel = partial(torch._C._dispatch_has_kernel_for_dispatch_key, func.name())
        if has_kernel("CompositeImplicitAutograd") and not has_kernel("CPU"):
            with self:
                return func.decompose(*args, **kwargs)
        schema = func._schema.arguments
        given = {a.name: None if a.name == "dtype" else a.default_value for a in schema} | kwargs
        given |= dict(zip((a.name for a in schema), args, strict=False))
        written = [a.name for a in schema if a.alias_info and a.alias_info.is_write]
        self._check(func, tree_map_only(torch.Tensor, self.memory.read, given))
        if torch.Tag.data_dependent_output in func.tags:
            return func(*args, **kwargs)
        # Batch norm changes its running statistics, though its schema does not say so.
        for x in tree_leaves([given.get(name) for name in (*written, "running_mean", "running_var")]):
            if isinstance(x, torch.Tensor):
                self.memory.before_write(x)
        result = func(*args, **kwargs)
        if torch.Tag.inplace_view in func.tags:
            return result
        if written and result is None:
            raise NoRule(f"{func} has no rule")
        outs = [a.name for a in schema if a.is_out]
        tensors = tree_leaves(result, lambda x: x is None)
        arguments = {name: x for name, x in given.items() if name not in outs}
        results = self._record(func, Call(tensors, self._emit, **arguments))
        for tensor, value in zip(tensors, results, strict=False):
            if tensor is not None and value is not None:
                (self.memory.write if written else self.memory.bind)(tensor, value)
        return result

    def _check(self, func: Any, values: Mapping[str, Any]) -> None:
        """Refuse an operator after which the graph would hold for this run's data alone."""
        name, read = func.overloadpacket.__name__, tree_leaves(values)
        dynamic = torch.Tag.dynamic_output_shape in func.tags
        if torch.Tag.nondeterministic_seeded in func.tags:
            hint = "; .eval() removes dropout" if "dropout" in name or "bernoulli" in name else ""
            raise NoRule(f"{name} is random, so no result is the right one{hint}")
        if isinstance(values.get("indices"), list):
            name, read = "boolean indexing", [x for x in values["indices"] if x and x.dtype.itemsize == 1]
            # Writing one number under a mask is a `where`.
            dynamic = "values" not in values or math.prod(values["values"].shape) > 1
        if self._varying.isdisjoint(x for x in read if isinstance(x, Value)):
            return
        if torch.Tag.data_dependent_output in func.tags:
            raise NoRule(f"{name.replace('_local_scalar_dense', 'item()')} {DATA_AS_NUMBER}")
        if dynamic:
            raise NoRule(f"{name} gives a shape that depends on data; torch.where(mask, a, b) does not")

    def _record(self, func: Any, call: Call) -> list[Value | None]:
        # In-place operators end in an underscore, and differ only in where the result goes.
        name = func.overloadpacket.__name__.rstrip("_").replace("__i", "__")
        if all(isinstance(x, torch.Tensor) and not x.numel() for x in call.results):
            return []
        with self:
            parts = decomposed(func, name, call, fallback=False)
        if parts is NotImplemented and func.namespace == "aten" and name in RULES:
            arguments = RULES[name].bound({n: x for n, x in call.arguments.items() if n not in _PLACEMENT})
            if arguments is not None:
                return self._step(name, arguments, call.results)
        if parts is NotImplemented and func.is_view:
            # `Memory` finds the elements of any view.
            return []
        if parts is NotImplemented and func not in self._running[:-1]:
            with self:
                parts = decomposed(func, name, call, fallback=True)
        if parts is NotImplemented:
            raise NoRule(f"{self._running[0]} has no rule")
        with self:
            parts = [
                None if x is None or like is None else _as(x, like)
                for x, like in zip(tree_leaves(parts, lambda x: x is None), call.results, strict=False)
            ]
        return [None if x is None else self.memory.read(x) for x in parts]

    def _emit(self, op: str, /, *likes: Tensor, **arguments: Any) -> Any:
        with _pop_mode_temporarily():
            tensors = [torch.empty(x.shape, dtype=x.dtype, device=x.device) for x in likes]
            for tensor, value in zip(tensors, self._step(op, arguments, tensors), strict=True):
                self.memory.bind(tensor.zero_(), value)
        return tensors if len(tensors) > 1 else tensors[0]

    def _step(self, op: str, arguments: Mapping[str, Any], likes: list[Tensor]) -> list[Any]:
        def plain(x: Any) -> Any:
            if isinstance(x, torch.Tensor):
                return self.memory.read(x)
            return numpy_dtype(x) if isinstance(x, torch.dtype) else x

        results = [None if x is None else value_like(x) for x in likes]
        self._add_step(op, tree_map(plain, arguments), tuple(results))
        return results

    def _add_step(self, op: str, arguments: Mapping[str, Any], results: tuple[Value | None, ...]) -> None:
        step = Step(op, arguments, results, _user_line())
        self.steps.append(step)
        if not self._varying.isdisjoint(step.reads()):
            self._varying.update(filter(None, results))


def _as(x: Tensor, like: Tensor) -> Tensor:
    x = x if x.dtype == like.dtype else x.to(like.dtype)
    return x if x.shape == like.shape else x.reshape(like.shape)


def _user_line() -> str:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("clvet", "contextlib", "torch"):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "the reference"
