import ctypes
import sys
import threading

import pytest

from clvet.fixtures.checking.calls import Call
from clvet.fixtures.checking.candidate import (
    BadSolution,
    Candidate,
    CandidateError,
    Expected,
    Setup,
    SolutionFile,
)
from clvet.fixtures.checking.candidate.state import match

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

X = torch.arange(1.0, 13).reshape(3, 4)


def run(function, x=X):
    with Candidate(function) as candidate:
        outcome = candidate.run(Call({"x": x}))
        assert candidate.notes == []
        return outcome


def found(outcome):
    return [(finding.kind, finding.operand) for finding in outcome.findings]


def state_of(module):
    return {f"self.{name}": values.clone() for name, values in module.state_dict().items()}


def poke(tensor, offset):
    ctypes.memset(tensor.data_ptr() + 4 * offset, 0, 4)
    return tensor


class Subclass(torch.Tensor):
    pass


@pytest.mark.parametrize(
    ("function", "kind", "name"),
    [
        (lambda x: torch.empty(3), "unwritten", "output"),
        (lambda x: torch.empty_like(x, dtype=torch.bool), "unwritten", "output"),
        (lambda x: x.new_empty(3, dtype=torch.bfloat16), "unwritten", "output"),
        (lambda x: poke(torch.zeros(3), 3), "write-after", "output"),
        (lambda x: poke(x, -1) + 1, "write-before", "x"),
        (lambda x: x.relu_().neg_() + 1, "input-changed", "x"),
        (lambda x: x.unsqueeze_(0) + 1, "input-changed", "x"),
        (lambda x: x.contiguous(), "aliased", "output"),
        (lambda x: (x + 1).as_subclass(Subclass), "not-an-array", "output"),
        (lambda x: x.to("meta"), "not-an-array", "output"),
    ],
)
def test_a_misuse_of_a_tensor_is_found(function, kind, name):
    assert found(run(function)) == [(kind, name)]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.add(x, 1, out=torch.empty(12).resize_(3, 4)),
        lambda x: torch.empty(2).resize_(3, 4).copy_(x),
        lambda x: x.as_strided((4,), (1,), 0) + 1,
        lambda x: (x * 1j).conj(),
        lambda x: torch.vmap(lambda row: torch.zeros(4) + row)(x),
        lambda x: x.nonzero(),
        lambda x: x.to(torch.float8_e4m3fn),
        lambda x: x[:0].clone(),
    ],
)
def test_a_right_function_gives_what_it_gives_here(function):
    outcome = run(function)
    (result,) = outcome.results
    assert result["output"].tolist() == function(X).tolist()
    assert found(outcome) == []


@pytest.mark.parametrize(
    "x", [X.T.bfloat16(), X[:1].expand(5, 4), X[0, 0], torch.arange(2.0**19)[::2].double()]
)
def test_a_tensor_keeps_its_values_and_strides(x):
    values, *strides = run(lambda x: (x.clone(), x.stride()), x).results[0].values()
    assert values.equal(x)
    assert (values.dtype, tuple(strides)) == (x.dtype, x.stride())


def test_the_callers_settings_go_along(monkeypatch):
    def look(x):
        flags = (
            torch.backends.cudnn.allow_tf32,
            torch.backends.cuda.matmul.allow_tf32,
            torch.is_grad_enabled(),
        )
        return x @ x.T, torch.ones(1), flags, "torch._dynamo" in sys.modules

    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.set_float32_matmul_precision("high")
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"):
            product, ones, *flags = run(look).results[0].values()
    finally:
        torch.set_float32_matmul_precision("highest")
        torch.set_default_dtype(torch.float32)
    assert (product.dtype, ones.dtype, flags) == (torch.bfloat16, torch.float64, [False, True, False, False])


def test_the_delay_of_a_stream_exists():
    assert callable(torch.cuda._sleep)


def test_an_operator_that_only_the_caller_has_runs_in_the_caller():
    library = torch.library.Library("candidate_test", "DEF")
    library.define("blank(Tensor x) -> Tensor")
    library.impl("blank", torch.empty_like, "CPU")
    with Candidate(lambda x: torch.ops.candidate_test.blank(x)) as candidate:
        assert found(candidate.run(Call({"x": X}))) == [("unwritten", "output")]
    assert "not isolated" in candidate.notes[0]


class Caching(nn.Module):
    """A linear layer under other names, which keeps a copy of its weights from its first call on."""

    def __init__(self, linear, remembers=False):
        super().__init__()
        self.w = nn.Parameter(linear.weight.detach().T.contiguous())
        self.b = nn.Parameter(linear.bias.detach()[None].clone())
        self.kept, self.remembers = {}, remembers

    def forward(self, x):
        y = x @ self.kept.setdefault("w", self.w.clone()) + self.b
        return self.kept.setdefault("y", y).clone() if self.remembers else y


@pytest.mark.parametrize("isolated", [True, False])
@pytest.mark.parametrize("remembers", [False, True])
def test_a_module_may_remember_its_weights_but_not_its_result(isolated, remembers):
    linear = nn.Linear(4, 4)
    module, initial = Caching(linear, remembers), state_of(linear)
    module.lock = None if isolated else threading.Lock()
    with Candidate(module) as candidate:
        assert candidate.prepare(Setup(initial_state=initial)) == []
        for k in (1, 2):
            weight, bias = torch.arange(16.0).reshape(4, 4) * k, torch.arange(4.0) * k
            outcome = candidate.run(Call({"x": X * k}, {"self.weight": weight, "self.bias": bias}))
            assert module.w.T.equal(linear.weight)
            assert not module.kept
        assert candidate.isolated == isolated
    assert outcome.results[0]["output"].equal(F.linear(X * 2, weight, bias)) != remembers
    assert (found(outcome), bool(outcome.hints)) == ([], remembers)


def test_buffers_start_each_call_from_the_given_values():
    norm = nn.BatchNorm1d(4)
    state = state_of(norm) | {"self.running_mean": torch.ones(4)}
    with Candidate(norm) as candidate:
        candidate.prepare(Setup(initial_state=state_of(norm)))
        outcome = candidate.run(Call({"x": X}, state), Expected(["self.running_mean", "self.running_var"]))
    (result,) = outcome.results
    assert torch.allclose(result["self.running_mean"], 0.9 + 0.1 * X.mean(0))
    assert found(outcome) == [("input-changed", "self.num_batches_tracked")]


def test_gradients_have_the_references_names_and_shapes():
    linear, upstream = nn.Linear(4, 2), X[:, :2].clone()
    module = nn.Sequential(Caching(linear))
    module[0].forward = lambda x, own=module[0]: x @ own.w + own.b.detach()
    call = Call({"x": X}, state_of(linear), {"output.grad": upstream}, ("x", "self.weight", "self.bias"))
    with Candidate(module) as candidate:
        candidate.prepare(Setup(initial_state=state_of(linear)))
        (result,) = candidate.run(call).results
    assert list(result) == ["output", "x.grad", "self.weight.grad"]
    assert result["self.weight.grad"].equal(upstream.T @ X)
    assert torch.allclose(result["x.grad"], upstream @ linear.weight, atol=1e-5)


A, B, C = torch.rand(3, 2, 3, generator=torch.Generator().manual_seed(0))
ONES = torch.ones(3)


@pytest.mark.parametrize(
    ("own", "initial", "pairs", "fixed"),
    [
        ({"a": C}, {"a": A}, {"a": "a"}, []),
        ({"a": B, "b": A.T, "c": A.half()}, {"a": A, "b": B}, {"a": "b", "b": "a", "c": "a"}, []),
        ({"p": nn.Parameter(C), "q": nn.Parameter(C + 1)}, {"a": A, "b": B}, {"p": "a", "q": "b"}, []),
        ({"p": nn.Parameter(C)}, {"a": A, "b": B}, {}, ["a", "b"]),
        (
            {"var": ONES, "g": ONES},
            {"bn.weight": ONES, "bn.var": ONES},
            {"var": "bn.var", "g": "bn.weight"},
            [],
        ),
        ({"p": ONES, "q": ONES}, {"a": ONES, "b": ONES}, {}, ["a", "b"]),
        ({"a": ONES, "copy": ONES, "b": B}, {"a": ONES, "b": B}, {"a": "a", "b": "b"}, ["a"]),
        ({"a": A, "sums": A.sum(0)}, {"a": A}, {"a": "a"}, ["a"]),
        ({"a": A, "room": torch.zeros(9), "scale": ONES[0]}, {"a": A}, {"a": "a"}, []),
    ],
)
def test_state_is_filled_only_where_every_use_of_it_is_known(own, initial, pairs, fixed):
    matching = match(own, initial)
    assert ({m.own: m.name for m in matching.matches}, matching.fixed) == (pairs, fixed)


SOLUTION = """
import torch
rows, block = 3, 8
class ModelNew(torch.nn.Linear):
    def forward(self, x):
        return self.weight + 0, rows, block
"""


def test_a_solution_is_built_with_the_seed_and_the_present_sizes(tmp_path):
    (path := tmp_path / "solution.py").write_text(SOLUTION)
    with Candidate(SolutionFile(path)) as candidate:
        for constants, rows in (({"rows": (3, 5), "block": (4, 6)}, 5), ({"rows": (3, 7)}, 7), ({}, 3)):
            candidate.prepare(Setup([4, rows], constants, seed=rows, dtype=torch.float16))
            weight, *sizes = candidate.run(Call({"x": X})).results[0].values()
            torch.manual_seed(rows)
            assert weight.equal(nn.Linear(4, rows).weight.half())
            assert sizes == [rows, 8]
        with pytest.raises(CandidateError, match="TypeError"):
            candidate.prepare(Setup())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "is not a file"),
        ("", "defines no class ModelNew"),
        ("\n1 / 0", r"cannot be imported: ZeroDivisionError.*solution.py:2: 1 / 0"),
        ("def", "cannot be imported: SyntaxError"),
    ],
)
def test_a_bad_solution_says_what_is_wrong(tmp_path, text, message):
    path = tmp_path / "solution.py"
    if text is not None:
        path.write_text(text)
    with Candidate(SolutionFile(path)) as candidate:
        for _ in range(2):
            with pytest.raises(BadSolution, match=message):
                candidate.prepare(Setup())


@pytest.mark.parametrize("way", ["function", "module", "method"])
def test_what_torch_compile_wrapped_stays_compiled_at_every_size(way):
    def backend(graph, examples):
        return lambda *inputs: [x + 100 for x in graph(*inputs)]

    class Model(nn.Module):
        def forward(self, x):
            return x + 1

    options = {"backend": backend, "dynamic": False}
    if way == "method":
        (compiled := Model()).compile(**options)
    else:
        compiled = torch.compile(Model() if way == "module" else lambda x: x + 1, **options)
    with Candidate(compiled) as candidate:
        for n in range(10 if way == "function" else 1):
            (result,) = candidate.run(Call({"x": torch.zeros(n + 2)})).results
            assert result["output"].tolist() == [101] * (n + 2)
