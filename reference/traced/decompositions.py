"""Operators written in terms of others, so that a graph holds few kinds of step, and the same on any device.

PyTorch's own decompositions serve for the rest. These are the common ones, for which those import its
compiler or break up a unit.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch._decomp import decomposition_table

from clvet.reference.traced.tensors import Tensor

aten = torch.ops.aten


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
    """The results of `func` by a decomposition of this module, or as a `fallback` of PyTorch's."""
    if not fallback:
        known = func.namespace == "aten" and name in _DECOMPOSITIONS
        return _DECOMPOSITIONS[name](call) if known else NotImplemented
    if func.namespace == "prims":
        function = getattr(func, "impl_aten", None)
    else:
        overload = func._overloadname.removesuffix("out").removesuffix("_") or "default"
        packet = getattr(getattr(torch.ops, func.namespace), name, None)
        function = decomposition_table.get(getattr(packet, overload, None))
    if function is None:
        return NotImplemented
    schema = [a for a in func._schema.arguments if a.name in call.arguments]
    options = {a.name: x for a in schema if a.kwarg_only and (x := call.arguments[a.name]) is not None}
    return function(*(call.arguments[a.name] for a in schema if not a.kwarg_only), **options)


def _for(names: str) -> Callable[[Callable[[Call], Any]], Callable[[Call], Any]]:
    def register(function: Callable[[Call], Any]) -> Callable[[Call], Any]:
        _DECOMPOSITIONS.update(dict.fromkeys(names.split(), function))
        return function

    return register


_for("alias clone detach lift_fresh lift_fresh_copy")(lambda c: c.self)
_for("_reshape_alias _unsafe_view squeeze unsqueeze")(lambda c: c.self)
# `Memory` finds the elements of any view.
_for("as_strided")(lambda c: c.results)
_for("t")(lambda c: c.self.transpose(0, -1))
_for("copy")(lambda c: c.src.expand(c.self.shape))
_for("empty_like empty_strided new_empty new_empty_strided")(lambda c: _like(c, torch.empty))
_for("new_zeros zero zeros zeros_like")(lambda c: _filled(c, 0))
_for("new_ones ones ones_like")(lambda c: _filled(c, 1))
_for("full_like new_full")(lambda c: _filled(c, c.fill_value))
_for("scalar_tensor")(lambda c: _filled(c, c.s))
_for("fill")(lambda c: c.value.expand(c.self.shape) if torch.is_tensor(c.value) else _filled(c, c.value))
_for("full")(lambda c: _filled(c, c.fill_value) if c.size else NotImplemented)
_for("_unsafe_index")(lambda c: aten.index(c.self, c.indices))
_for("_index_put_impl _unsafe_index_put")(lambda c: aten.index_put(c.self, c.indices, c.values, c.accumulate))
_for("embedding")(lambda c: c.weight.index_select(0, c.indices.reshape(-1)))
_for("dot")(lambda c: c.self[None] @ c.tensor[:, None])
_for("mv")(lambda c: c.self @ c.vec[:, None])
_for("addmv")(lambda c: torch.addmm(c.self[..., None], c.mat, c.vec[:, None], beta=c.beta, alpha=c.alpha))
_for("stack")(lambda c: torch.cat([x.unsqueeze(c.dim) for x in c.tensors], c.dim))
_for("unbind")(lambda c: [c.self.select(c.dim, i) for i in range(len(c.results))])
_for("select")(lambda c: c.self.narrow(c.dim, c.index % c.self.shape[c.dim], 1))
_for("glu")(lambda c: c.self.chunk(2, c.dim)[0] * c.self.chunk(2, c.dim)[1].sigmoid())


_for("kthvalue")(lambda c: [x.narrow(c.dim, c.k - 1, 1) for x in c.self.sort(c.dim)])


@_for("median")
def _median(c: Call) -> Any:
    """The lower of the two in the middle, or NaN, which is sorted last."""
    x, dim = (c.self, c.dim) if "dim" in c.arguments else (c.self.flatten(), 0)
    ordered = x.sort(dim)
    spoilt = ordered.values.narrow(dim, -1, 1).isnan()
    return [y.narrow(dim, -1, 1).where(spoilt, y.narrow(dim, (x.shape[dim] - 1) // 2, 1)) for y in ordered]


@_for("scatter_reduce")
def _scattered_sum(c: Call) -> Any:
    if c.reduce != "sum":
        return NotImplemented
    return (c.self if c.include_self else c.self.scatter(c.dim, c.index, 0)).scatter_add(
        c.dim, c.index, c.src
    )


@_for("glu_backward")
def _glu_gradient(c: Call) -> Any:
    value, gate = c.self.chunk(2, c.dim)
    gate = gate.sigmoid()
    return torch.cat([c.grad_output * gate, aten.sigmoid_backward(c.grad_output * value, gate)], c.dim)


def _like(c: Call, make: Callable[..., Tensor]) -> Tensor:
    return make(c.results[0].shape, dtype=c.results[0].dtype, device=c.results[0].device)


def _filled(c: Call, number: Any) -> Tensor:
    like = c.results[0]
    return torch.full((), number, dtype=like.dtype, device=like.device).expand(like.shape)


@_for("_to_copy")
def _cast(c: Call) -> Any:
    return c.self if c.results[0].dtype == c.self.dtype else NotImplemented


@_for("view expand")
def _resized(c: Call) -> Any:
    like = c.results[0]
    if "size" not in c.arguments:
        return NotImplemented
    op = "view" if like.numel() == c.self.numel() else "expand"
    return c.self if like.shape == c.self.shape else c.emit(op, like, self=c.self, size=tuple(like.shape))


@_for("transpose")
def _transposed(c: Call) -> Any:
    dims = list(range(c.self.ndim))
    if dims:
        dims[c.dim0], dims[c.dim1] = dims[c.dim1], dims[c.dim0]
    return c.self.permute(dims)


@_for("slice")
def _sliced(c: Call) -> Any:
    dim = c.dim % c.self.ndim
    start, end, step = slice(c.start, c.end, c.step).indices(c.self.shape[dim])
    if c.results[0].shape == c.self.shape:
        return c.self
    return c.emit("slice", *c.results, self=c.self, dim=dim, start=start, end=max(start, end), step=step)


@_for("split split_with_sizes unsafe_split unsafe_split_with_sizes")
def _split(c: Call) -> Any:
    sizes = [x.shape[c.dim] for x in c.results]
    return [c.self.narrow(c.dim, sum(sizes[:i]), size) for i, size in enumerate(sizes)]


@_for("cat")
def _joined(c: Call) -> Any:
    # PyTorch skips an empty vector among tensors of any rank.
    tensors = [x for x in c.tensors if x.numel()]
    return c.emit("cat", *c.results, tensors=tensors or c.results, dim=c.dim % c.results[0].ndim)


@_for("as_strided_scatter")
def _written(c: Call) -> Any:
    storage = c.self.as_strided(
        (c.self.untyped_storage().nbytes() // c.self.element_size(),), (1,), 0
    ).clone()
    offset = c.self.storage_offset()
    storage.as_strided(c.size, c.stride, offset if c.storage_offset is None else c.storage_offset).copy_(
        c.src
    )
    return storage.as_strided(c.self.shape, c.self.stride(), offset)


@_for("slice_backward")
def _slice_gradient(c: Call) -> Any:
    if c.step > 1:
        return NotImplemented
    size, dim = c.input_sizes[c.dim], c.dim % len(c.input_sizes)
    before = slice(c.start, c.end).indices(size)[0]
    widths = [0, 0] * (len(c.input_sizes) - 1 - dim) + [before, size - before - c.grad_output.shape[dim]]
    return aten.constant_pad_nd(c.grad_output, widths)


@_for("select_backward")
def _select_gradient(c: Call) -> Any:
    at = c.index % c.input_sizes[c.dim]
    return aten.slice_backward(c.grad_output.unsqueeze(c.dim), c.input_sizes, c.dim, at, at + 1, 1)


@_for("embedding_dense_backward")
def _embedding_gradient(c: Call) -> Any:
    if c.scale_grad_by_freq:
        return NotImplemented
    index, zeros = c.indices.reshape(-1), _like(c, torch.zeros)
    rows = c.grad_output.reshape(len(index), -1).masked_fill((index == c.padding_idx)[:, None], 0)
    return zeros.index_add(0, index, rows)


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
    # A CPU's batch norm reads its statistics back from the results.
    dtype = c.results[1].dtype if name == "batch" else None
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


_for("native_layer_norm")(lambda c: _normalized("layer", c))
_for("native_group_norm")(lambda c: _normalized("group", c))
_for("native_layer_norm_backward")(lambda c: _normalized_gradient("layer", c, c.mean, c.rstd))
_for("native_group_norm_backward")(lambda c: _normalized_gradient("group", c, c.mean, c.rstd))


@_for("native_batch_norm")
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


@_for("native_batch_norm_backward")
def _batch_norm_gradient(c: Call) -> Any:
    if c.train:
        return _normalized_gradient("batch", c, c.save_mean, c.save_invstd)
    return _normalized_gradient("batch", c, c.running_mean, (c.running_var.float() + c.eps).rsqrt(), False)


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    return (losses, losses.mean(), losses.sum())[reduction]


def _spread(c: Call, slopes: Tensor) -> Tensor:
    """The gradient of a loss, from that of each element's."""
    return slopes * (1 / slopes.numel() if c.reduction == 1 else 1) * c.grad_output


def _huber(c: Call, delta: float) -> Tensor:
    size = (c.self - c.target).abs()
    return torch.where(size < delta, 0.5 * (size * size), delta * (size - 0.5 * delta))


_for("mse_loss")(lambda c: _reduced((c.self - c.target) ** 2, c.reduction))
_for("huber_loss")(lambda c: _reduced(_huber(c, c.delta), c.reduction))
_for("smooth_l1_loss")(
    lambda c: _reduced(_huber(c, c.beta) / c.beta if c.beta else (c.self - c.target).abs(), c.reduction)
)
_for("mse_loss_backward")(lambda c: _spread(c, 2 * (c.self - c.target)))
_for("huber_loss_backward")(lambda c: _spread(c, (c.self - c.target).clamp(-c.delta, c.delta)))
_for("smooth_l1_loss_backward")(
    lambda c: _spread(
        c, ((c.self - c.target) / c.beta).clamp(-1, 1) if c.beta else (c.self - c.target).sign()
    )
)


@_for("binary_cross_entropy_backward")
def _cross_entropy_gradient(c: Call) -> Any:
    slopes = (c.self - c.target) / ((1 - c.self) * c.self).clamp_min(1e-12)
    return _spread(c, slopes if c.weight is None else slopes * c.weight)


@_for("nll_loss_forward nll_loss2d_forward")
def _negative_log_likelihood(c: Call) -> Any:
    classes, counted = min(1, c.self.ndim - 1), c.target != c.ignore_index
    target = c.target * counted
    losses = -c.self.gather(classes, target.unsqueeze(classes)).squeeze(classes)
    weights = counted if c.weight is None else c.weight[target.reshape(-1)].reshape(target.shape) * counted
    losses = torch.where(counted, losses if c.weight is None else losses * weights, 0)
    total = weights.sum().to(c.self.dtype)
    return (losses, losses.sum() / total, losses.sum())[c.reduction], total
