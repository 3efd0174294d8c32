"""The faults of planted_faults.py. Each changes one operator's call, one parameter, or the result."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

TILE = 16

Place = tuple[str, int]
"""An operator's name, and which of its calls is meant."""
Change = Callable[[Callable[..., Any], list[Any], dict[str, Any]], Any]
"""Takes the place of a call, given the operator and its arguments."""
Edit = Callable[[Any], Any]

PRODUCTS = {"mm": (0, 1), "bmm": (0, 1), "mv": (0, 1), "addmm": (1, 2), "convolution": (0, 1)}
"""The places of the factors among the arguments."""
ALONG_AXES = {
    "sum",
    "mean",
    "amax",
    "amin",
    "max",
    "min",
    "argmax",
    "argmin",
    "logsumexp",
    "cumsum",
    "cumprod",
}
ALONG_AXES |= {"_softmax", "_log_softmax"}
NORMS = {"native_layer_norm": 4, "native_group_norm": 7, "native_batch_norm": 7}
"""The place of eps."""
ATTENTION = "_scaled_dot_product_flash_attention_for_cpu"
SCALARS = {"add", "sub", "rsub", "mul", "div", "pow", "clamp", "clamp_min", "hardtanh", "leaky_relu", "elu"}

OTHERS: dict[str, Callable[..., Any]] = {
    "gelu": lambda x, approximate="none": F.gelu(x, approximate="tanh" if approximate == "none" else "none"),
    "relu": lambda x: F.leaky_relu(x, 0.01),
    "leaky_relu": lambda x, *_: F.relu(x),
    "sigmoid": F.hardsigmoid,
    "hardsigmoid": torch.sigmoid,
    "tanh": F.hardtanh,
    "silu": F.hardswish,
    "hardswish": F.silu,
    "mish": F.silu,
    "softplus": lambda x, *_: F.relu(x),
    "elu": lambda x, *_: F.relu(x),
    "exp": lambda x: torch.exp2(x * 1.44),
    "add": torch.sub,
    "sub": torch.add,
    "mul": torch.add,
    "div": torch.mul,
    "sum": torch.mean,
    "mean": torch.sum,
    "max": torch.min,
    "min": torch.max,
    "argmax": torch.argmin,
    "argmin": torch.argmax,
    "minimum": torch.maximum,
    "logsumexp": torch.amax,
    "_softmax": lambda x, dim, _: x.exp() / x.exp().sum(dim, keepdim=True),
    "_log_softmax": lambda x, dim, _: x.softmax(dim).log(),
    "cumsum": lambda x, dim: x.cumsum(dim) - x,
}


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    """Notes each call, by its operator's name and its count. `change` replaces one of them."""

    def __init__(self, at: Place | None = None, change: Change | None = None) -> None:
        super().__init__()
        self.calls: dict[Place, Sequence[Any]] = {}
        self._seen, self._at, self._change = Counter[str](), at, change

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = op.overloadpacket.__name__.rstrip("_")
        self._seen[name] += 1
        place = name, self._seen[name]
        if args and isinstance(args[0], torch.Tensor) and args[0].is_floating_point():
            self.calls[place] = args
        if place != self._at or self._change is None:
            return op(*args, **kwargs or {})
        plain = getattr(torch.ops.aten, name)
        result = self._change(lambda *own: plain(*own, **kwargs or {}), list(args), kwargs or {})
        return args[0].copy_(result) if op.overloadpacket.__name__.endswith("_") else result


@dataclass(frozen=True)
class Fault:
    kind: str
    name: str
    at: Place | None = None
    change: Change | None = None
    ignored: str = ""
    """A parameter that is taken as 0 if it is a bias, and else as 1."""
    result: Callable[[Any, Any], Any] = lambda y, x: y
    """From the right result and the first argument."""


def altered(function: Edit, *places: int) -> Change:
    """The operator, on changed arguments."""
    return lambda op, args, _: op(*(function(x) if n in places else x for n, x in enumerate(args)))


def after(function: Edit) -> Change:
    """The operator, with its first result changed."""

    def change(op: Callable[..., Any], args: list[Any], _: dict[str, Any]) -> Any:
        result = op(*args)
        return (function(result[0]), *result[1:]) if isinstance(result, tuple) else function(result)

    return change


def tf32(x: Any) -> Any:
    return ((x.float().contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32).to(x.dtype)


def through(dtype: Any) -> Edit:
    return lambda x: x.to(dtype).to(x.dtype) if x.is_floating_point() else x


def without(axis: int, tail: bool = False, value: float = 0.0) -> Edit:
    """Loses the last element along an axis, or those past the last whole tile."""

    def lose(x: Any) -> Any:
        n = x.shape[axis] if x.ndim else 1
        kept = (n // TILE * TILE or n) if tail else max(n - 1, 1)
        return x.index_fill(axis, torch.arange(kept, n), value) if kept < n else x

    return lose


def of_call(name: str, args: Sequence[Any]) -> Iterator[tuple[str, str, Change]]:
    """(kind, name, change) for each fault of one call."""
    if name in PRODUCTS:
        first, second = PRODUCTS[name]
        axis = 1 if name == "convolution" else -1
        yield "lowered precision", "TF32 operands", altered(tf32, first, second)
        yield "lowered precision", "one bfloat16 operand", altered(through(torch.bfloat16), second)
        yield "lost term", "last term", altered(without(axis), first)
        yield "lost tail", "tail of the sum", altered(without(axis, tail=True), first)
        if name == "convolution":
            yield "wrong axis", "mirrored window", altered(lambda w: w.flip(-1), second)
        elif name != "mv":
            yield (
                "wrong axis",
                "weights read in the other order",
                altered(lambda w: w.mT.reshape(w.shape), second),
            )
    if name in ALONG_AXES:
        dims = args[1] if len(args) > 1 and args[1] not in (None, []) else -1
        axis = dims if isinstance(dims, int) else dims[-1]
        neutral = (
            0.0
            if name in ("sum", "mean", "cumsum")
            else 1.0
            if name == "cumprod"
            else 1e30
            if "min" in name
            else -1e30
        )
        yield "lost term", "last element", altered(without(axis, value=neutral), 0)
        yield "lost tail", "tail of the line", altered(without(axis, tail=True, value=neutral), 0)
        if args[0].ndim > 1 and name in ("_softmax", "_log_softmax", "cumsum", "cumprod"):
            yield "wrong axis", "the next axis", altered(lambda dim: (dim + 1) % args[0].ndim, 1)
        elif args[0].ndim > 1:
            yield (
                "wrong axis",
                "input read transposed",
                altered(lambda x: x.transpose(0, -1).reshape(x.shape), 0),
            )
    if name in NORMS:
        yield "wrong constant", "eps a tenth", altered(lambda eps: eps / 10, NORMS[name])
        yield "wrong constant", "eps 1e-3", altered(lambda _: 1e-3, NORMS[name])
    if name == ATTENTION:
        yield "wrong constant", "scale 1% off", altered(lambda q: q * 1.01, 0)
        yield "lost term", "last value", altered(without(-2), 2)
    if "pool" in name:
        yield "lost term", "last column", altered(without(-1, value=-1e30 if "max" in name else 0.0), 0)
        if "max" in name:
            yield "wrong constant", "maximum from zero", altered(F.relu, 0)
    if name in SCALARS and (places := [n for n, x in enumerate(args) if type(x) in (int, float)]):
        yield "wrong constant", "constant 1% off", altered(lambda c: c * 1.01 if c else 0.01, places[0])
    if name in OTHERS:
        yield "wrong operator", "another operator", lambda _, own, options: OTHERS[name](*own, **options)
    if name in OTHERS or name in NORMS:
        yield "lowered precision", "result in float16", after(through(torch.float16))


def first_input(y: Any, x: Any) -> Any:
    return x.flatten()[torch.arange(y.numel()) % x.numel()].reshape(y.shape).to(y.dtype)


def faults_of(calls: Mapping[Place, Sequence[Any]], parameters: Sequence[str]) -> Iterator[Fault]:
    for at, args in calls.items():
        for kind, name, change in of_call(at[0], args):
            yield Fault(kind, f"{at[0]} {at[1]}: {name}", at, change)
    yield from (Fault("ignored parameter", f"{name} ignored", ignored=name) for name in parameters)
    yield Fault("zeros", "zeros", result=lambda y, _: torch.zeros_like(y))
    yield Fault("identity", "the input", result=first_input)
    yield Fault("lost tail", "last columns unwritten", result=lambda y, _: without(-1, tail=True)(y))
