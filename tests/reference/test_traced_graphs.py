"""What tracing follows, and what it refuses."""

import re
import subprocess
import sys

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch._subclasses.fake_tensor import FakeTensorMode  # noqa: E402
from traced_support import NAMES, bounds, examples, results, with_gradients  # noqa: E402

from clvet.reference.bounded import NoRule  # noqa: E402
from clvet.reference.traced.tracing import trace  # noqa: E402

CLOSED = torch.arange(72.0).view(2, 6, 6)


def program(code):
    """Statements on the examples. Its results are `out`, and the inputs that it may have changed."""

    def function(inputs):
        names = NAMES | {"CLOSED": CLOSED, "np": np, "Leaking": Leaking} | inputs
        exec(code, names)
        return {"out": names["out"]}

    return function


class Reversing(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.round()

    @staticmethod
    def backward(ctx, grad):
        return -grad * ctx.saved_tensors[0]


class Leaking(Reversing):
    @staticmethod
    def backward(ctx, grad):
        return torch.tensor(grad.tolist())


@pytest.mark.parametrize(
    "code",
    [
        "out = torch.empty_like(m)\nfor k in range(6): out[:, k] = m[k] * k",
        "out = m * 2; row = out[1]; out.t().relu_(); row += 1; out = out + row",
        "out = m.clone(); out.diagonal().zero_(); out.view(-1)[::5] *= 3",
        "out = m.t().clone(); out[1:3].t_().mul_(v[:, None]); out.unsqueeze_(0)",
        "out = m + 0; out.data[0] = 1; out.detach()[1].fill_(v[0]); out[out > 0.5] = -1",
        "out = torch.empty(0); torch.mm(m, m, out=out); torch.add(v, 1, out=out[2])",
        "out = torch.empty_strided((2, 3), (8, 2)); out.copy_(m[:2, :3]); out = out.t() * 2",
        "out = m.as_strided((2, 2), (7, 2), 3) + m[1:].as_strided((2, 2), (1, 1))",
        "out = m.as_strided_scatter(v[:3], (3,), (7,), 1).slice_scatter(m[:2], 0, 1, 3)",
        "out = i.clone(); out <<= 1; out |= 1; out.copy_(x * 3 + out)",
        "out = m @ CLOSED[1].t() + CLOSED[0, 0] * torch.tensor([2.0]) * CLOSED.max().item()",
        "out = m[CLOSED[0, 0] > 2] + sum(CLOSED[0, 0].tolist()) + m[:0].sum()",
        "with torch.inference_mode(): out = F.linear(x, m).softmax(-1) @ m",
        "with torch.autocast('cpu'): out = F.linear(x, m).float()",
    ],
)
def test_writes_views_and_constants_are_followed(code):
    expected = results(program(code), examples())
    bound = bounds(program(code), examples(), expected)["out"]
    assert bound.contains(expected["out"]).all()
    assert not bound.contains(expected["out"] + 2).any()


def test_what_a_function_changes_is_an_output_and_stays_as_it_was():
    inputs = {"x": torch.ones(3, 2), "mean": torch.zeros(2), "variance": torch.ones(2), "same": torch.ones(1)}
    closed = torch.zeros(2)

    def function(given):
        given["x"][0] += closed.add_(3)
        return {"y": nn.functional.batch_norm(given["x"], given["mean"], given["variance"], training=True)}

    expected = {
        "x": np.float32([[4, 4], [1, 1], [1, 1]]),
        "mean": np.float32(0.2),
        "variance": np.float32(1.2),
    }
    assert list(trace(function, inputs).outputs) == ["x", "mean", "variance", "y"]
    assert all(b.contains(expected[name]).all() for name, b in bounds(function, inputs, expected).items())
    assert inputs["x"].eq(1).all()
    assert not inputs["mean"].any()
    assert not closed.any()


def test_a_custom_function_has_its_own_gradient():
    function = with_gradients("Reversing.apply(x)", Reversing=Reversing)
    expected = results(function, examples())
    bound = bounds(function, examples(), expected)["dx"]
    assert bound.contains(expected["dx"]).all()
    assert not bound.contains(0).any()


def test_dead_steps_are_dropped_and_live_ones_know_their_line():
    graph = trace(program("x.exp() + CLOSED[0, 0]\nout = x.sin()"), examples())
    assert [(step.op, step.line) for step in graph.steps] == [("sin", "<string>:2")]
    assert not graph.constants


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("out = x.lgamma()", "aten.lgamma.default has no rule"),
        ("out = m.inverse()", "linalg_inv_ex.default has no rule"),
        ("out = F.dropout(x, 0.1)", r"bernoulli_ is random.*\.eval\(\) removes"),
        ("out = F.scaled_dot_product_attention(x, x, x, dropout_p=0.1)", r"\.eval\(\) removes"),
        ("out = x + torch.randn_like(x)", "randn_like is random"),
        ("out = x if x.sum() > 0 else y", "control flow"),
        ("out = x * x.max().item()", "control flow"),
        ("out = x if torch.equal(x, y) else y", "equal turns data"),
        ("out = x.nonzero()", "nonzero gives a shape that depends on data"),
        ("out = x[x > 0]", "boolean indexing gives a shape"),
        ("out = p.clone(); out[p > 0] = y.flatten()", "boolean indexing"),
        ("out = torch.tensor(x.numpy())", "numpy takes data out"),
        ("out = torch.tensor(np.exp(x))", "takes data out"),
        ("out = torch.tensor(x.tolist())", "tolist takes data out"),
        ("out = torch.tensor([v[0], v[1]])", "torch.tensor copies"),
        ("out = torch.Tensor([v[0], v[1]])", "control flow"),
        ("x.__cuda_array_interface__", "takes data out"),
        ("import pickle; out = pickle.loads(pickle.dumps(x))", "takes data out"),
        ("out = x * x.data_ptr()", "data_ptr takes data out"),
        ("out = torch.tensor(np.from_dlpack(x))", "takes data out"),
        ("out, = torch.autograd.grad(Leaking.apply(z := v.requires_grad_()), z, v)", "tolist"),
        ("try: x.numpy()\nexcept TypeError: out = x", "numpy"),
        ("out = x.view(torch.int32)", "read as another type"),
        ("out = torch.fft.fft(x).abs()", "has no rule"),
        ("out = m.to_sparse().to_dense()", "has no rule"),
    ],
)
def test_what_cannot_be_followed_is_named_with_its_line(code, message):
    with pytest.raises(NoRule, match=message) as raised:
        trace(program(code), examples())
    assert re.match(r"(<string>|.*test_traced_graphs.py):\d+: ", str(raised.value))


def test_the_functions_own_error_passes_through():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        trace(program("out = m @ m[:2]"), examples())


def test_huge_shapes_give_the_same_steps_without_data():
    block = nn.Sequential(
        nn.TransformerEncoderLayer(8, 2, 8, 0.0, batch_first=True),
        nn.BatchNorm1d(5),
        nn.GRU(8, 4, batch_first=True),
    )

    like = block.state_dict()

    def ops(batch, device="cpu"):
        def function(inputs):
            x, state = inputs["x"], {name: t for name, t in inputs.items() if name != "x"}
            y = torch.func.functional_call(block, state, x)[0] * torch.tensor(2.0)
            return {"y": y, "dx": torch.autograd.grad(y, x, y)[0]}

        state = {name: torch.ones(t.shape, dtype=t.dtype, device=device) for name, t in like.items()}
        x = torch.ones(batch, 5, 8, device=device, requires_grad=True)
        return {step.op for step in trace(function, {"x": x, **state}).steps}

    with FakeTensorMode():
        fake = ops(2**36)
    assert fake == ops(2**36, "meta") == ops(3) >= {"softmax_matmul", "normalize_backward"}


def test_common_operators_do_not_import_the_compiler():
    script = """
import sys, torch
from torch.nn import functional as F
from clvet.reference.traced.tracing import trace
def function(inputs):
    x, w = inputs.values()
    y = F.max_pool2d(F.group_norm(F.gelu(F.conv2d(x, w)), 2), 2)[:, 1:]
    y = F.cross_entropy(F.scaled_dot_product_attention(y, y, y).flatten(1), torch.tensor([1, 2]))
    return {"y": y, "dx": torch.autograd.grad(y, x)[0]}
trace(function, {"x": torch.ones(2, 4, 6, 6, requires_grad=True), "w": torch.ones(4, 4, 1, 1)})
assert "torch._dynamo" not in sys.modules and "sympy" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-P", "-c", script]).returncode == 0
