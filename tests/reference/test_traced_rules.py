"""Each rule holds PyTorch's own results and gradients in every type, and little else."""

import re

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from traced_support import TYPES, bounds, examples, results, with_gradients  # noqa: E402

from clvet.reference.traced.rules import RULES  # noqa: E402
from clvet.reference.traced.tracing import trace  # noqa: E402

# x, y and p are (2, 4, 5, 6), with p from 0.1 to 0.9. So is i, of integers below 4.
# m is (6, 6), v (6,), c (4,) and w (4, 2, 3, 3).
CODE = """
x + y; x - 0.3 * y; 1 - x; x.add(y, alpha=0.3); x * v; x / p; -x; x.abs(); 1 / p; x.addcmul(y, v, value=2)
x.addcdiv(y, p); x.lerp(y, p); x**2; x**3; p**0.5; p**-0.5; p**-2; p**y; 2**x; p.sqrt(); p.rsqrt(); x.exp()
x.exp2(); x.expm1(); p.log(); p.log2(); p.log10(); p.log1p(); x.sin(); x.cos(); p.tan(); p.asin(); p.acos()
x.atan(); x.sinh(); x.cosh(); x.tanh(); x.asinh(); (p + 1).acosh(); p.atanh(); x.erf(); p.erfc(); x.atan2(y)
x.hypot(y); x.logaddexp(y); x.xlogy(p); x.maximum(y); x.minimum(y); x.fmax(y); x.fmin(y); x.clamp(-0.3, 0.7)
x.clamp_min(0.1); x.clamp(max=y); x.where(x > y, y); x.masked_fill(i == 1, 0.3); x.nan_to_num(); x % 0.7
x.fmod(p); x.half().float(); x.relu(); x.sigmoid(); F.silu(x); F.mish(x); F.gelu(x); F.hardswish(x)
F.gelu(x, approximate="tanh"); F.hardsigmoid(x); F.hardtanh(x); F.leaky_relu(x); F.prelu(x, c); F.elu(x)
F.selu(x); F.celu(x, 0.7); F.elu(x * 1, inplace=True); F.softplus(x); F.softplus(x, 2, 1); F.logsigmoid(x)
F.threshold(x, 0.1, 2); F.glu(x); F.softsign(x); F.softshrink(x); F.tanhshrink(x); x.view(8, -1).t()
x.permute(2, 0, 3, 1); x[1, :, 1:4, ::2]; v.expand(3, 6); x.chunk(2, 1)[1]; x.unbind(2)[3]
torch.cat([x, y], -1); torch.stack([x, y], 2); x.flip(1, 2); x.roll(2, 3); m.repeat(2, 1, 2); m.tril(1)
m.triu(); m.diagonal(); v.diag(); x.unfold(3, 3, 2); F.unfold(x, 2); F.pixel_shuffle(x, 2); x[:, i[0, 0]]
x[i[0] % 2, :, i[1]]; x.index_select(2, i[0, 0, 0]); x.gather(1, i); x.scatter_add(1, i, y); F.embedding(i, m)
F.embedding(i, m, 1); x.scatter(3, i[..., :1], y[..., :1]); x.scatter(1, i, 0.3)
x.index_fill(1, i[0, 0, 0], 2); x.index_add(3, i[0, 0, 0], y); x.index_copy(1, torch.tensor([2, 0]), y[:, :2])
m.index_put((i[0, 0, 0],), m, True); x.index_put((y > 0,), torch.tensor(2, dtype=x.dtype))
F.pad(x, (1, -2, 0, 3), value=0.3); F.pad(x, (2, 1, 0, 3), "reflect")
F.pad(x, (2, 1, 1, 0, 0, 3), "replicate"); F.pad(x[0], (1, 2), "circular"); x * torch.arange(6)
x + torch.linspace(-1, 2, 6); m + torch.eye(6); x * torch.arange(0.1, 0.65, 0.1); x.sum()
x.sum((1, 3), keepdim=True); x.mean(2); x.mean(); p.prod(1); x.amax((0, 2)); x.amin(1); x.max()
x.max(1).values; x.min(-1, keepdim=True).values; x.cumsum(2); p.cumprod(1); x.cummax(3).values
x.cummin(1).values; x.logcumsumexp(2); x.var(1); x.std((2, 3), correction=0); sum(torch.var_mean(x, 3))
sum(torch.std_mean(x)); x.norm(); x.norm(1, 2); x.norm(3, 1); x.norm(torch.inf, 3); F.normalize(x)
x.sort(2, descending=True).values; x.topk(2).values; x.softmax(1); x.log_softmax(-1); x.logsumexp((1, 2))
m @ m; x @ m; x @ y.mT; m @ v; v @ v; F.linear(x, m, v); m.addmm(m, m, beta=0.3, alpha=2); v.addmv(m, v)
x[0].baddbmm(y[0], m.expand(4, 6, 6)); torch.einsum("abcd,abed->aec", x, y); v.outer(c)
F.conv2d(x, w, c, 2, 1, groups=2)
F.conv1d(x[0], w.view(2, 3, 12)[:, :1].repeat(1, 5, 1)[..., :2], dilation=2)
F.conv3d(x[:, None], w[:, None], c, padding=1); F.conv_transpose2d(x, w, c, 2, 1, 1, 2)
F.conv_transpose3d(x[..., None], w[..., None], stride=(1, 2, 1)); F.max_pool2d(x, 3, 2, 1)
F.max_pool2d(x, 2, 2, 0, 2, True); F.max_pool1d(x[0], 2); F.max_pool3d(x, 2); F.avg_pool2d(x, 3, 2, 1)
F.avg_pool2d(x, 3, 2, 1, True, False); F.avg_pool2d(x, 2, 3, 1, True)
F.avg_pool3d(x.float(), 3, 1, 1, divisor_override=5); F.adaptive_avg_pool2d(x, (3, 4))
F.adaptive_avg_pool3d(x, 3); F.adaptive_max_pool2d(x, (3, 4)); F.adaptive_max_pool3d(x, 3)
F.interpolate(x, scale_factor=2); F.interpolate(x[0], 8, mode="nearest-exact")
F.interpolate(x, (7, 4), mode="bilinear"); F.interpolate(x, (8, 9), mode="bicubic", align_corners=True)
F.interpolate(x[None], scale_factor=1.7, mode="trilinear"); F.interpolate(x[0], 9, mode="linear")
F.layer_norm(x, (6,), v, m[0]); F.layer_norm(x, (5, 6)); F.rms_norm(x, (6,), v); F.group_norm(x, 2, c, -c)
F.instance_norm(x, weight=c); F.batch_norm(x, None, None, c, -c, True)
F.batch_norm(x, c.detach(), c.detach().abs(), c, -c); F.scaled_dot_product_attention(x, y, p)
F.scaled_dot_product_attention(x, y, p, is_causal=True, scale=0.3)
F.scaled_dot_product_attention(x, y[:, :2], p[:, :2], i[0, 0, :, :5] > 0, enable_gqa=True); F.mse_loss(x, y)
F.l1_loss(x, y); F.smooth_l1_loss(x, y, reduction="sum"); F.huber_loss(x, y, "none", 0.7)
F.cross_entropy(m, i[0, 0, 0]); F.cross_entropy(x, i[:, 0], c.detach().abs(), ignore_index=1)
F.cross_entropy(m, i[0, 0, 0], label_smoothing=0.1); F.kl_div(x, p, reduction="batchmean")
F.binary_cross_entropy_with_logits(x, p); F.binary_cross_entropy(p, p.flip(0)); F.cosine_similarity(x, y)
F.triplet_margin_loss(x, y, p)
torch.lstm(x[0], [y[0, :1, :, :1]] * 2, [m[:4], m[:4, :1]], False, 1, 0, False, False, False)[0]
torch.gru_cell(x[0, 0], y[0, 0, :, :2], m, m[:, :2], v, -v)
x.floor(); x.ceil(); x.trunc(); x.round(); x.round(decimals=1); x.sign(); x.signbit(); x.detach() // 0.7
x.isnan(); x.div(p, rounding_mode="trunc"); x.isinf(); x < y; x <= 0.3; x >= y; i != 1
(x > 0) & ~(y > 0) | (p > 0.5); (x > 0) ^ (y > 0)
x.logical_and(i).logical_or(i > 2).logical_xor(y > 0).logical_not(); (x > 1).any(1); (x > -1).all(3)
x.argmax(1); x.argmin(); x.max(2).indices; x.cummax(3).indices; x.argsort(stable=True)
x.topk(3, 2, False).indices; F.max_pool2d(x, 3, 2, 1, return_indices=True)[1]; (x * 9).int(); i // 3 - i % 3
i**2 + (i << 2) + (i >> 1) + (i & 2); i.bitwise_left_shift(1).bitwise_right_shift(2); i.sum(1) / 3
x.detach().to(torch.float8_e4m3fn); torch._int_mm(i.view(24, 10).char(), i.view(10, 24).char())
F.one_hot(i, 5); 2**i; x.detach().median(); x.median(1).values; x.kthvalue(2).values
x.scatter_reduce(1, i, y, "sum", include_self=False); x.sum().topk(1).values; F.hardshrink(x)
torch._scaled_mm(*(m.detach().to(torch.float8_e4m3fn),) * 2, *torch.ones(2) / 3, out_dtype=torch.float32)
"""
CODE = re.split(r"; |\n", CODE.strip())


DECLARED_IN_16_BITS = {
    "accumulator": r"conv|F.unfold|\.prod|adaptive_avg_pool3d|layer_norm|ignore_index",
    "intermediates": r"\.prod|binary_cross_entropy\(",
}
"""PyTorch's kernels for a CPU, or their gradients, keep partial results in the tensors' type."""


@pytest.mark.parametrize("code", CODE)
def test_results_and_gradients(code):
    function, fields = (
        with_gradients(code),
        [f for f, ops in DECLARED_IN_16_BITS.items() if re.search(ops, code)],
    )
    for dtype in TYPES:
        inputs, declared = examples(dtype), dict.fromkeys(fields * (dtype.itemsize == 2), str(dtype)[6:])
        expected = results(function, inputs)
        for name, bound in bounds(function, inputs, expected, **declared).items():
            assert bound.contains(expected[name]).all(), (name, dtype)
            if dtype is torch.float32 and expected[name].any():
                wrong = expected[name] + 1e-3 * np.abs(expected[name].astype(float)).max()
                assert bound.contains(wrong).mean() < 0.05, name


def test_the_table_reaches_every_rule():
    graphs = (trace(with_gradients(code), examples()) for code in CODE)
    reached = {RULES[step.op].function for graph in graphs for step in graph.steps}
    # Those two come from patterns in 16-bit types.
    assert [name for name, rule in RULES.items() if rule.function not in reached] == ["either", "rounded"]
