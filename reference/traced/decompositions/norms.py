"""Layer, group and batch norm and their gradients, as the units that all three share."""

from typing import Any

from clvet.reference.traced.decompositions.table import Call, decomposes
from clvet.reference.traced.tensors import Tensor


def _shaped(x: Tensor | None, shape: tuple[int, ...]) -> Tensor:
    return None if x is None else x.reshape(shape)


def _grouping(name: str, c: Call, x: Tensor) -> tuple[Tensor, list[int], tuple[int, ...]]:
    """For a norm: its input in some shape, the axes of one group there, and the shape of its weights."""
    if name == "layer":
        return x, list(range(x.ndim - len(c.normalized_shape), x.ndim)), tuple(c.normalized_shape)
    if name == "group":
        return x.reshape(c.N, c.group, c.C // c.group, c.HxW), [2, 3], (c.group, c.C // c.group, 1)
    return x, [0, *range(2, x.ndim)], (x.shape[1], *(1,) * (x.ndim - 2))


def _kept(x: Tensor, dim: list[int]) -> tuple[int, ...]:
    return tuple(1 if i in dim else extent for i, extent in enumerate(x.shape))


def _normalized(name: str, c: Call) -> Any:
    x, dim, shape = _grouping(name, c, c.input)
    likes = x, *(x.new_empty(_kept(x, dim), dtype=like.dtype) for like in c.results[1:])
    weight, bias = _shaped(c.weight, shape), _shaped(c.bias, shape)
    # Batch norm on a CPU, and group norm on a GPU, read their statistics back from the results.
    dtype = None if name == "layer" else c.results[1].dtype
    options = {"eps": c.eps, "weight": weight, "bias": bias, "centre": True, "dtype": dtype}
    return c.emit("normalize", *likes, self=x, dim=dim, **options)


def _normalized_gradient(name: str, c: Call, mean: Tensor, rstd: Tensor, trained: bool = True) -> Any:
    x, dim, shape = _grouping(name, c, c.input)
    grad, kept = c.grad_out.reshape(x.shape), _kept(x, dim)
    given = {"grad": grad, "self": x, "mean": mean.reshape(kept), "rstd": rstd.reshape(kept)}
    weight, results = _shaped(c.weight, shape), [None, None, None]
    shared = [i for i, extent in enumerate((1,) * (x.ndim - len(shape)) + shape) if extent == 1]
    if c.output_mask[0] and trained:
        results[0] = c.emit("normalize_backward", x, **given, weight=weight, dim=dim)
    elif c.output_mask[0]:
        results[0] = grad.float() * (given["rstd"] if weight is None else given["rstd"] * weight)
    if c.output_mask[1]:
        like = x.new_empty(_kept(x, shared), dtype=c.results[1].dtype)
        results[1] = c.emit("normalize_weight_backward", like, **given, dim=shared)
    if c.output_mask[2]:
        results[2] = grad.sum(shared) if shared else grad
    return results


decomposes("native_layer_norm")(lambda c: _normalized("layer", c))
decomposes("native_group_norm")(lambda c: _normalized("group", c))
decomposes("native_layer_norm_backward")(lambda c: _normalized_gradient("layer", c, c.mean, c.rstd))
decomposes("native_group_norm_backward")(lambda c: _normalized_gradient("group", c, c.mean, c.rstd))


@decomposes("native_batch_norm")
def _batch_norm(c: Call) -> Any:
    x, dim, shape = _grouping("batch", c, c.input)
    if not c.training:
        names = {"mean": "running_mean", "variance": "running_var", "weight": "weight", "bias": "bias"}
        given = {name: _shaped(c.arguments[argument], shape) for name, argument in names.items()}
        return c.emit("standardize", x, self=x, eps=c.eps, **given)
    if c.running_mean is not None:
        for running, new in (c.running_mean, x.float().mean(dim)), (c.running_var, x.float().var(dim)):
            running.data.copy_((1 - c.momentum) * running.float() + c.momentum * new)
    return _normalized("batch", c)


@decomposes("native_batch_norm_backward")
def _batch_norm_gradient(c: Call) -> Any:
    if c.train:
        return _normalized_gradient("batch", c, c.save_mean, c.save_invstd)
    return _normalized_gradient("batch", c, c.running_mean, (c.running_var.float() + c.eps).rsqrt(), False)
