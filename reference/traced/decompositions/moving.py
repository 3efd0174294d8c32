"""Views, copies, factories and indexing, and the gradients of those."""

from collections.abc import Callable
from typing import Any

import torch

from clvet.reference.traced.decompositions.table import Call, decomposes
from clvet.reference.traced.tensors import Tensor

aten = torch.ops.aten

decomposes("alias clone detach lift_fresh lift_fresh_copy")(lambda c: c.self)
decomposes("_reshape_alias _unsafe_view squeeze unsqueeze")(lambda c: c.self)
# `Memory` finds the elements of any view.
decomposes("as_strided")(lambda c: c.results)
decomposes("t")(lambda c: c.self.transpose(0, -1))
decomposes("copy")(lambda c: c.src.expand(c.self.shape))
decomposes("empty_like empty_strided new_empty new_empty_strided")(lambda c: _like(c, torch.empty))
decomposes("new_zeros zero zeros zeros_like")(lambda c: _filled(c, 0))
decomposes("new_ones ones ones_like")(lambda c: _filled(c, 1))
decomposes("full_like new_full")(lambda c: _filled(c, c.fill_value))
decomposes("scalar_tensor")(lambda c: _filled(c, c.s))
decomposes("fill")(
    lambda c: c.value.expand(c.self.shape) if torch.is_tensor(c.value) else _filled(c, c.value)
)
decomposes("full")(lambda c: _filled(c, c.fill_value) if c.size else NotImplemented)
decomposes("_unsafe_index")(lambda c: aten.index(c.self, c.indices))
decomposes("_index_put_impl _unsafe_index_put")(
    lambda c: aten.index_put(c.self, c.indices, c.values, c.accumulate)
)
decomposes("embedding")(lambda c: c.weight.index_select(0, c.indices.reshape(-1)))
decomposes("dot")(lambda c: c.self[None] @ c.tensor[:, None])
decomposes("mv")(lambda c: c.self @ c.vec[:, None])
decomposes("addmv")(
    lambda c: torch.addmm(c.self[..., None], c.mat, c.vec[:, None], beta=c.beta, alpha=c.alpha)
)
decomposes("stack")(lambda c: torch.cat([x.unsqueeze(c.dim) for x in c.tensors], c.dim))
decomposes("unbind")(lambda c: [c.self.select(c.dim, i) for i in range(len(c.results))])
decomposes("select")(lambda c: c.self.narrow(c.dim, c.index % c.self.shape[c.dim], 1))
decomposes("glu")(lambda c: c.self.chunk(2, c.dim)[0] * c.self.chunk(2, c.dim)[1].sigmoid())


decomposes("kthvalue")(lambda c: [x.narrow(c.dim, c.k - 1, 1) for x in c.self.sort(c.dim)])


@decomposes("median")
def _median(c: Call) -> Any:
    """The lower of the two in the middle, or NaN, which is sorted last."""
    x, dim = (c.self, c.dim) if "dim" in c.arguments else (c.self.flatten(), 0)
    ordered = x.sort(dim)
    spoilt = ordered.values.narrow(dim, -1, 1).isnan()
    return [y.narrow(dim, -1, 1).where(spoilt, y.narrow(dim, (x.shape[dim] - 1) // 2, 1)) for y in ordered]


@decomposes("scatter_reduce")
def _scattered_sum(c: Call) -> Any:
    if c.reduce != "sum":
        return NotImplemented
    return (c.self if c.include_self else c.self.scatter(c.dim, c.index, 0)).scatter_add(
        c.dim, c.index, c.src
    )


@decomposes("glu_backward")
def _glu_gradient(c: Call) -> Any:
    value, gate = c.self.chunk(2, c.dim)
    gate = gate.sigmoid()
    return torch.cat([c.grad_output * gate, aten.sigmoid_backward(c.grad_output * value, gate)], c.dim)


def _like(c: Call, make: Callable[..., Tensor]) -> Tensor:
    return make(c.results[0].shape, dtype=c.results[0].dtype, device=c.results[0].device)


def _filled(c: Call, number: Any) -> Tensor:
    like = c.results[0]
    return torch.full((), number, dtype=like.dtype, device=like.device).expand(like.shape)


@decomposes("_to_copy")
def _cast(c: Call) -> Any:
    return c.self if c.results[0].dtype == c.self.dtype else NotImplemented


@decomposes("view expand")
def _resized(c: Call) -> Any:
    like = c.results[0]
    if "size" not in c.arguments:
        return NotImplemented
    op = "view" if like.numel() == c.self.numel() else "expand"
    return c.self if like.shape == c.self.shape else c.emit(op, like, self=c.self, size=tuple(like.shape))


@decomposes("transpose")
def _transposed(c: Call) -> Any:
    dims = list(range(c.self.ndim))
    if dims:
        dims[c.dim0], dims[c.dim1] = dims[c.dim1], dims[c.dim0]
    return c.self.permute(dims)


@decomposes("slice")
def _sliced(c: Call) -> Any:
    dim = c.dim % c.self.ndim
    start, end, step = slice(c.start, c.end, c.step).indices(c.self.shape[dim])
    if c.results[0].shape == c.self.shape:
        return c.self
    return c.emit("slice", *c.results, self=c.self, dim=dim, start=start, end=max(start, end), step=step)


@decomposes("split split_with_sizes unsafe_split unsafe_split_with_sizes")
def _split(c: Call) -> Any:
    sizes = [x.shape[c.dim] for x in c.results]
    return [c.self.narrow(c.dim, sum(sizes[:i]), size) for i, size in enumerate(sizes)]


@decomposes("cat")
def _joined(c: Call) -> Any:
    # PyTorch skips an empty vector among tensors of any rank.
    tensors = [x for x in c.tensors if x.numel()]
    return c.emit("cat", *c.results, tensors=tensors, dim=c.dim % c.results[0].ndim)


@decomposes("as_strided_scatter")
def _written(c: Call) -> Any:
    storage = c.self.as_strided(
        (c.self.untyped_storage().nbytes() // c.self.element_size(),), (1,), 0
    ).clone()
    offset = c.self.storage_offset()
    storage.as_strided(c.size, c.stride, offset if c.storage_offset is None else c.storage_offset).copy_(
        c.src
    )
    return storage.as_strided(c.self.shape, c.self.stride(), offset)


@decomposes("slice_backward")
def _slice_gradient(c: Call) -> Any:
    if c.step > 1:
        return NotImplemented
    size, dim = c.input_sizes[c.dim], c.dim % len(c.input_sizes)
    before = slice(c.start, c.end).indices(size)[0]
    widths = [0, 0] * (len(c.input_sizes) - 1 - dim) + [before, size - before - c.grad_output.shape[dim]]
    return aten.constant_pad_nd(c.grad_output, widths)


@decomposes("select_backward")
def _select_gradient(c: Call) -> Any:
    at = c.index % c.input_sizes[c.dim]
    return aten.slice_backward(c.grad_output.unsqueeze(c.dim), c.input_sizes, c.dim, at, at + 1, 1)


@decomposes("embedding_dense_backward")
def _embedding_gradient(c: Call) -> Any:
    if c.scale_grad_by_freq:
        return NotImplemented
    index, zeros = c.indices.reshape(-1), _like(c, torch.zeros)
    rows = c.grad_output.reshape(len(index), -1).masked_fill((index == c.padding_idx)[:, None], 0)
    return zeros.index_add(0, index, rows)
