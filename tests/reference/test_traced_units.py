"""Written-out forms become units, whose bounds hold what fused kernels give."""

import math

import pytest

torch = pytest.importorskip("torch")

from torch.nn import functional as F  # noqa: E402
from traced_support import TYPES, bounds, examples, results, with_gradients  # noqa: E402

from clvet.reference.traced.tracing import trace  # noqa: E402

CENTRED = "(x - x.mean(-1, keepdim=True))"
SHIFTED = "(x - x.max(-1, keepdim=True).values)"


def inside(reference, candidate, inputs):
    got = results(candidate, inputs)
    return {name: bound.contains(got[name]).all() for name, bound in bounds(reference, inputs, got).items()}


def forward(code):
    return lambda inputs: {"result": with_gradients(code, math=math)(inputs)["result"]}


@pytest.mark.parametrize(
    ("written", "unit", "fused"),
    [
        (
            f"{SHIFTED}.exp() / {SHIFTED}.exp().sum(-1, keepdim=True)",
            "_softmax",
            "(x - x.logsumexp(-1, True)).exp()",
        ),
        ("(e := (x - x.amax(3)[..., None]).exp()) / e.sum(3).unsqueeze(3)", "_softmax", "x.softmax(3)"),
        ("(e := (x / 64).exp()) / e.sum(3, True)", "_softmax", "(x / 64).softmax(3)"),
        (
            f"{SHIFTED} - {SHIFTED}.exp().sum(-1, keepdim=True).log()",
            "_log_softmax",
            "x - x.logsumexp(-1, True)",
        ),
        (f"({CENTRED} ** 2).sum(-1) / 6", "var", "x.var(-1, correction=0)"),
        (
            f"{CENTRED} / ({CENTRED}.square().mean(-1, True) + 1e-5).sqrt()",
            "normalize",
            "F.layer_norm(x, (6,))",
        ),
        (f"(x.var(-1, False, True) + 1e-5).rsqrt() * {CENTRED}", "normalize", "F.layer_norm(x, (6,))"),
        ("x * (1 / ((x * x).mean(3, True) + 1e-6).sqrt())", "normalize", "F.rms_norm(x, (6,), eps=1e-6)"),
        (
            "(x.float() * (x.float().pow(2).mean(-1, True) + 1e-6).rsqrt()).to(x.dtype)",
            "normalize",
            "F.rms_norm(x, (6,), eps=1e-6)",
        ),
        (
            "(x - v) / (p + 1e-5).sqrt()",
            "standardize",
            "(x.float() * (s := (p.float() + 1e-5).rsqrt()) - v * s).to(x.dtype)",
        ),
        (
            "(x @ y.mT / 8).softmax(-1) @ p",
            "softmax_matmul",
            "F.scaled_dot_product_attention(x, y, p, scale=0.125)",
        ),
        (
            "torch.einsum('bhqk,bhkd->bhqd', (x @ y.mT).softmax(-1), p)",
            "softmax_matmul",
            "F.scaled_dot_product_attention(x, y, p, scale=1)",
        ),
        (
            "(p.mT @ (y @ x.mT).softmax(-2)).mT",
            "softmax_matmul",
            "F.scaled_dot_product_attention(x, y, p, scale=1)",
        ),
        ("x * x.sigmoid()", "sigmoid", "F.silu(x)"),
        ("x * F.softplus(x).tanh()", "tanh", "F.mish(x)"),
        ("0.5 * x * (1 + (x / math.sqrt(2)).erf())", "erf", "F.gelu(x)"),
        (
            "0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh())",
            "tanh",
            "(x.float() * (1.5957691216 * x.float() + 0.0713548163 * x.float()**3).sigmoid()).to(x.dtype)",
        ),
    ],
)
@pytest.mark.parametrize("shift", [0, 100])
def test_a_written_out_form_admits_the_fused_one_and_itself(written, unit, fused, shift):
    assert unit in [step.op for step in trace(forward(written), examples()).steps]
    for dtype in torch.float32, torch.float16, torch.bfloat16:
        inputs = examples(dtype) | {"x": examples(dtype)["x"] * 3 + shift}
        assert all(inside(*[with_gradients(written, math=math)] * 2, inputs).values()), dtype
        if dtype is torch.float32 or "logsumexp" not in fused:
            assert inside(forward(written), forward(fused), inputs)["result"], dtype


@pytest.mark.parametrize(
    "code",
    [
        "(e := (m - m.amax(1, True)).exp()) / e.sum(1)",
        "(m - m.amax(0, True)).exp() / (m - m.amax(1, True)).exp().sum(1, True)",
        "((m - m.mean(1)) ** 2).mean(1)",
        "((m - m.mean(0, True)) ** 2).mean(1)",
        "((m - m.mean(1, True)) ** 2).sum(1) / 5",
        "(m - m.mean(1, True)) / (m.var(1, keepdim=True) + 1e-5).sqrt()",
        "m * (m.mT.square().mean(1, True) + 1e-5).rsqrt()",
        "m.softmax(0) @ m",
        "m.softmax(1).int().float() @ m",
        "m.softmax(1).view(4, 9) @ m.view(9, 4)",
    ],
)
def test_a_look_alike_is_left_as_it_is(code):
    ops = {step.op for step in trace(forward(code), examples()).steps}
    assert not ops & {"normalize", "softmax_matmul"}
    assert all(inside(*[with_gradients(code)] * 2, examples()).values())


@pytest.mark.parametrize("dtype", TYPES)
def test_batch_norm_or_a_scale_may_be_folded_into_weights(dtype):
    def folded(inputs, eps=1e-5):
        x, w, c = (inputs[name].double() for name in "xwc")
        scale = c / (c.abs() + eps).sqrt()
        w, bias = (w * scale.view(4, 1, 1, 1)).to(dtype), (c - c * scale).to(dtype)
        return {"result": F.conv2d(x, w.double(), bias.double(), groups=2).to(dtype)}

    reference = forward("F.batch_norm(F.conv2d(x, w, groups=2), c.detach(), c.detach().abs(), c, c)")
    assert inside(reference, folded, examples(dtype))["result"]
    assert not inside(reference, lambda inputs: folded(inputs, 0.1), examples(dtype))["result"]
    assert inside(forward("x @ m * v"), forward("x @ (m * v)"), examples(dtype))["result"]


@pytest.mark.parametrize(
    ("written", "regrouped"),
    [
        ("x + y * 99 - y * 98.9", "x + y * (99 - 98.9)"),
        ("x - p + 100", "x + 100 - p"),
        ("(x - 3) / 7", "x / 7 - 3 / 7"),
    ],
)
def test_a_sum_of_a_few_terms_may_be_regrouped(written, regrouped):
    assert inside(forward(written), forward(regrouped), examples())["result"]


def flash(inputs, lost=0):
    """Attention and its gradients as FlashAttention computes them, in blocks of 16 keys."""
    dtype, scale = inputs["q"].dtype, inputs["q"].shape[-1] ** -0.5
    q, k, v, upstream = (inputs[name].float() for name in ("q", "k", "v", "upstream"))

    def stored(x):
        return x.to(dtype).float()

    scores = (q * (scale * math.log2(math.e))) @ k.mT
    most, total, out = torch.tensor(-math.inf), 0, 0
    for block, values in zip(scores.split(16, -1), v.split(16, -2), strict=True):
        before, most = most, torch.maximum(most, block.amax(-1, keepdim=True))
        weights, shrink = (block - most).exp2(), (before - most).exp2()
        total, out = total * shrink + weights.sum(-1, keepdim=True), out * shrink + stored(weights) @ values
    out, p = stored(out / total), (scores - (most + total.log2())).exp2()
    upstream = upstream[: out.numel()].view(out.shape)
    slopes = stored(p * (upstream @ v.mT - (upstream * out)[..., lost:].sum(-1, keepdim=True)) * scale)
    gradients = {"dq": slopes @ k, "dk": slopes.mT @ q, "dv": stored(p).mT @ upstream}
    return {name: x.to(dtype) for name, x in {"result": out, **gradients}.items()}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "code", ["F.scaled_dot_product_attention(q, k, v)", "(q @ k.mT / 8**0.5).softmax(-1) @ v"]
)
@pytest.mark.parametrize(("size", "shift"), [(1, 0), (3, 0), (1, 20)])
def test_flash_attention_and_its_gradients(code, dtype, size, shift):
    q, k, v = torch.randn(3, 1, 2, 40, 8, generator=torch.Generator().manual_seed(1))
    inputs = {"q": q * size, "k": k, "v": v + shift, "upstream": examples()["upstream"]}
    inputs = {name: x.to(dtype) for name, x in inputs.items()}
    assert all(inside(with_gradients(code), flash, inputs).values())
    assert not inside(with_gradients(code), lambda given: flash(given, lost=1), inputs)["dq"]


def test_a_near_tie_passes_its_gradient_to_either_side():
    x = torch.tensor([[[[1.0, 1 + 2**-23], [0.5, 0.25]]]])
    for code in "F.max_pool2d(x / 3, 2)", "(x / 3).view(-1).max(0).values", "(x / 3).view(-1).topk(1).values":
        inputs = {"x": x, "upstream": torch.tensor([3.0])}
        bound = bounds(with_gradients(code), inputs, {"dx": x.numpy()})["dx"]
        assert bound.contains([[1, 0], [0, 0]]).all()
        assert bound.contains([[0, 1], [0, 0]]).all()
        assert not bound.contains([[0, 0], [1, 0]]).all()
