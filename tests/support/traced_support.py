"""Small PyTorch functions from a line of code, with their results and their bounds."""

import re
from functools import cache

import torch

from clvet.compute import Precision
from clvet.reference.traced.evaluation import evaluate
from clvet.reference.traced.tensors import to_array
from clvet.reference.traced.tracing import trace

TYPES = torch.float32, torch.float64, torch.float16, torch.bfloat16
NAMES = {"torch": torch, "F": torch.nn.functional}


@cache
def examples(dtype=torch.float32):
    seeded, shape = torch.Generator().manual_seed(0), (2, 4, 5, 6)
    shapes = {
        "x": shape,
        "y": shape,
        "m": (6, 6),
        "v": (6,),
        "c": (4,),
        "w": (4, 2, 3, 3),
        "upstream": (4096,),
    }
    tensors = {name: torch.randn(size, generator=seeded) for name, size in shapes.items()}
    tensors["p"] = 0.1 + 0.8 * torch.rand(shape, generator=seeded)
    return {name: x.to(dtype) for name, x in tensors.items()} | {
        "i": torch.randint(4, shape, generator=seeded)
    }


def with_gradients(code, **names):
    """A function that gives the value of `code`, and its gradient for each input that has one."""

    def function(inputs):
        used = {name: x.detach() for name, x in inputs.items() if re.search(rf"\b{name}\b", code)}
        leaves = {name: x.requires_grad_() for name, x in used.items() if x.is_floating_point()}
        result = eval(code, NAMES | names | used)
        if not result.requires_grad:
            return {"result": result}
        upstream = inputs["upstream"][: result.numel()].view(result.shape).to(result.dtype)
        gradients = torch.autograd.grad(result, list(leaves.values()), upstream, allow_unused=True)
        return {"result": result} | {
            f"d{n}": x for n, x in zip(leaves, gradients, strict=True) if x is not None
        }

    return function


def results(function, inputs):
    return {
        name: to_array(x) for name, x in function({name: x.clone() for name, x in inputs.items()}).items()
    }


def bounds(function, inputs, like, **precision):
    # On other data, so that nothing from the traced run can stand in for a step.
    graph = trace(function, {name: x.flip(-1) for name, x in inputs.items()})
    outputs = evaluate(graph, {name: to_array(x) for name, x in inputs.items()}, Precision(**precision))
    return {name: outputs[name].bound(x.dtype) for name, x in like.items()}
