import copy
import subprocess
import sys

import numpy as np
import pytest

from clvet.validation import assert_correct

torch = pytest.importorskip("torch")
F = torch.nn.functional


def normal(*shape, dtype=torch.float32):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def failure(*arguments, **options):
    with pytest.raises(AssertionError) as caught:
        assert_correct(*arguments, **options)
    return str(caught.value)


def block(x, w):
    return F.gelu(x @ w.T).softmax(-1)


def tf32(x):
    return (x.view(torch.int32) & ~0x1FFF).view(torch.float32)


def test_another_order_and_formula_pass():
    def fused(x, w):
        y = sum(
            x[:, k : k + 512].double() @ w[:, k : k + 512].double().T for k in range(0, x.shape[1], 512)
        ).float()
        y = 0.5 * y * (1 + torch.erf(y / 2**0.5))
        e = torch.exp2((y - y.amax(-1, keepdim=True)) * 1.4426950408889634)
        return e * (1 / e.sum(-1, keepdim=True))

    state = torch.get_rng_state()
    report = assert_correct(fused, block, normal(8, 64), normal(16, 64))
    assert report.summary["passed"] > 25
    assert torch.equal(state, torch.get_rng_state())


def test_a_failing_case_runs_again_alone():
    def tailless(x):
        return x[:, : x.shape[1] // 4 * 4].sum(1)

    arguments = tailless, lambda x: x.sum(1), normal(3, 8)
    _, id, *explanation = failure(*arguments).splitlines()
    title, *again = failure(*arguments, case=id).splitlines()
    assert "1 of 1 case" in title
    assert again[:3] == [id, *explanation[:2]]
    assert "is no case of this problem" in failure(*arguments, case="check/x:1")


def test_lowered_precision_is_named_and_passes_once_declared():
    def short(x, w):
        return block(tf32(x), tf32(w))

    examples = normal(4, 2048), normal(8, 2048) / 45
    text = failure(short, block, *examples, sizes="given")
    assert "TF32 operands" in text
    assert 'precision={"operands": "tf32"}' in text
    assert_correct(short, block, *examples, precision={"operands": "tf32"}, sizes="given")


def test_a_lost_tail_is_shrunk_and_the_given_sizes_are_cleared():
    def tiled(x):
        return x[:, : max(x.shape[1] // 16 * 16, min(x.shape[1], 16))].sum(1)

    text = failure(tiled, lambda x: x.sum(1), normal(8, 64))
    assert "x.0:1/x.1:17/" in text
    assert "the given sizes pass" in text


@pytest.mark.parametrize(
    ("wrong", "reference", "said"),
    [
        (lambda x: x.exp() / x.exp().sum(1, keepdim=True), lambda x: x.softmax(1), "only on other data"),
        (lambda x: x.clone(), torch.relu, "equals the input"),
        (lambda x: (x * x).mean(1) - x.mean(1) ** 2, lambda x: x.var(1, correction=0), "outside the bound"),
        (lambda x: x.amax(1).clamp(min=0), lambda x: x.amax(1), "outside the bound"),
        (lambda x: F.gelu(x, approximate="tanh"), F.gelu, "outside the bound"),
        (lambda x: F.layer_norm(x, x.shape[1:], eps=1e-6), lambda x: F.layer_norm(x, x.shape[1:]), "outside"),
        (lambda x: x.relu().half(), torch.relu, "has the type float16, not float32"),
        (lambda x: x.relu()[None], torch.relu, "has the shape"),
        (lambda x: (x.relu(), x + 1), torch.relu, "not by the reference"),
        (torch.relu_, torch.relu, "input-changed"),
        (lambda x: x.no_such_method(), torch.relu, "AttributeError"),
    ],
)
def test_faults_that_uniform_data_hides(wrong, reference, said):
    assert said in failure(wrong, reference, normal(6, 40).abs(), sizes="given")


def test_a_size_that_the_kernel_is_built_for_or_refuses_is_only_a_warning():
    with pytest.warns(UserWarning, match="neither at half nor at twice x.1=64"):
        assert_correct(lambda x: x.sum(1) / 64, lambda x: x.mean(1), normal(4, 64))
    with pytest.warns(UserWarning, match="refuses other sizes"):
        assert_correct(lambda x: (-x.view(-1, 16)).view(x.shape), torch.neg, normal(64))


def test_extreme_data_fails_only_a_strict_check():
    arguments = (lambda x: torch.fmax(x, torch.zeros(()))), torch.relu, normal(20)
    with pytest.warns(UserWarning, match=r"non-finite or extreme data \(nan\)"):
        assert_correct(*arguments, sizes="given")
    assert "fill:nan" in failure(*arguments, sizes="given", strict=True)


def test_parameters_are_filled_alike():
    class Unweighted(torch.nn.LayerNorm):
        def forward(self, x):
            return F.layer_norm(x, self.normalized_shape, None, self.bias)

    reference = torch.nn.LayerNorm(24)
    assert_correct(copy.deepcopy(reference), reference, normal(5, 24), sizes="given")
    assert "right for the initial self.weight" in failure(Unweighted(24), reference, normal(5, 24))
    assert bool((reference.weight == 1).all())


def test_data_stays_in_the_domain():
    def reference(p, table, index, upper, labels):
        return p.log() + table[index].sum(), upper @ upper, (1 - labels * p).clamp(min=0)

    def candidate(p, table, index, upper, labels):
        assert bool((labels.abs() == 1).all())
        total = F.embedding(index, table).sum()
        return p.clamp(min=0).log() + total, (upper.triu() @ upper.triu()).triu(), (1 - labels * p).relu()

    examples = (
        normal(12).abs(),
        normal(30, 4),
        torch.tensor([3, 29, 3, 0, 7]),
        normal(6, 6).triu(),
        normal(12).sign(),
    )
    with pytest.warns(UserWarning, match="extreme|upper has equal extents"):
        assert assert_correct(candidate, reference, *examples).summary["skipped"] == 0


def test_an_argument_that_the_reference_changes_is_an_output():
    def reference(x, out):
        out.add_(x)

    assert_correct(
        lambda x, out: out.copy_(out + x) is None or None, reference, normal(9), normal(9), sizes="given"
    )
    assert "elements of out are outside" in failure(lambda x, out: None, reference, normal(9), normal(9))


def test_gradients():
    class Silu(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, whole):
            ctx.save_for_backward(x)
            ctx.whole = whole
            return F.silu(x)

        @staticmethod
        def backward(ctx, grad):
            (x,) = ctx.saved_tensors
            s = x.sigmoid()
            return grad * s * (1 + ctx.whole * x * (1 - s)), None

    def reference(x, w):
        return F.silu(x @ w)

    examples = normal(5, 12), normal(12, 7)
    assert_correct(lambda x, w: Silu.apply(x @ w, 1), reference, *examples, backward=True, sizes="given")
    assert_correct(lambda x, w: Silu.apply(x @ w, 0), reference, *examples, sizes="given")
    assert "only x.grad, w.grad are wrong" in failure(
        lambda x, w: Silu.apply(x @ w, 0), reference, *examples, backward=True, sizes="given"
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sixteen_bits(dtype):
    def reference(x, w):
        return F.silu(x @ w.T)

    examples = normal(8, 256, dtype=dtype), normal(12, 256, dtype=dtype)
    assert_correct(
        lambda x, w: reference(x.float(), w.float()).to(dtype), reference, *examples, sizes="given"
    )
    assert "outside" in failure(
        lambda x, w: reference(x[:, 1:], w[:, 1:]), reference, *examples, sizes="given"
    )


def chaotic(x):
    for _ in range(40):
        x = (3 * x).sin() + x.cos()
    return x


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        (lambda x: F.dropout(x), "random"),
        (lambda x: x if x.sum() > 0 else -x, "control flow"),
        (lambda x: torch.linalg.inv(x), "inv"),
        (lambda x: x @ x[:2], "the reference raised"),
    ],
)
def test_a_reference_that_cannot_be_followed_is_named_with_its_line(reference, said):
    text = failure(reference, reference, normal(4, 4))
    assert text.startswith("could not judge")
    assert said in text
    assert f"{__file__}:{reference.__code__.co_firstlineno}" in text


def test_a_bound_that_is_too_wide_is_no_pass():
    assert "too wide to decide on every fill" in failure(chaotic, chaotic, normal(16), sizes="given")


def test_a_large_problem_is_sampled_and_one_wrong_element_is_still_found():
    def reference(x, w):
        return (x @ w).relu()

    def flawed(x, w):
        y = reference(x, w)
        y[777, 1234] += 1e-2
        return y

    examples = normal(1000, 16), normal(16, 1500)
    report = assert_correct(reference, reference, *examples)
    assert any("Judged on samples" in note for note in report.notes)
    assert "output[777, 1234]" in failure(
        lambda x, w: (flawed if len(x) == 1000 and w.shape[1] == 1500 else reference)(x, w),
        reference,
        *examples,
    )


def test_numpy_needs_no_torch():
    script = """
import sys
sys.modules["torch"] = None
import numpy as np, pytest
from clvet.validation import assert_correct

def reference(x, w):
    y = x.astype(np.float64) @ w
    e = np.exp(y - y.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)

def candidate(x, w, shift=1):
    e = np.exp(x @ w - shift * (x @ w).max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)

x, w = np.ones((4, 8), np.float32), np.ones((8, 6), np.float32)
assert_correct(candidate, reference, x, w)
with pytest.raises(AssertionError, match="outside the bound"):
    assert_correct(lambda x, w: candidate(x, w, 0), reference, x, w)

def by_rows(x, w):
    x, out = np.asarray(x, np.float64), np.zeros((len(x), w.shape[1]), np.float32)
    for i in range(len(x)):
        out[i] = x[i] @ w
    return out

assert_correct(np.matmul, by_rows, x, w, sizes="given")
with pytest.raises(AssertionError, match="could not judge.*random"):
    assert_correct(candidate, lambda x, w: x @ w + np.random.rand(), x, w)
with pytest.raises(AssertionError, match="could not judge.*fft.*<string>"):
    assert_correct(candidate, lambda x, w: np.fft.fft(x @ w).real, x, w)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("arguments", "options", "error"),
    [
        ((np.ones(3), abs, np.ones(3)), {}, TypeError),
        ((abs, abs), {}, TypeError),
        ((abs, abs, np.ones(3)), {"sizes": "all"}, ValueError),
        ((abs, abs, np.ones(3)), {"precision": {"operand": "tf32"}}, ValueError),
    ],
)
def test_bad_usage_is_no_verdict(arguments, options, error):
    with pytest.raises(error):
        assert_correct(*arguments, **options)


def test_refusing_the_cut_sizes_does_not_spare_a_candidate_any_fill():
    def without_maximum(x):
        assert x.shape[1] % 512 == 0
        return x.exp() / x.exp().sum(1, keepdim=True)

    assert "outside the bound" in failure(without_maximum, lambda x: x.softmax(1), normal(1024, 512))


def test_a_function_gets_the_parameters_that_it_refers_to_and_may_not_drop_them():
    norm, x = torch.nn.LayerNorm(24), normal(5, 24)
    assert_correct(lambda x: F.layer_norm(x, (24,), norm.weight, norm.bias), norm, x, sizes="given")
    assert "self.weight" in failure(lambda x: F.layer_norm(x, (24,)), norm, x, sizes="given")


def test_a_weight_that_was_folded_early_passes_unless_the_check_is_strict():
    linear = torch.nn.Linear(6, 4, bias=False)
    doubled = 2 * linear.weight.detach()
    arguments = lambda x: x @ doubled.T / 2, linear, normal(5, 6)
    with pytest.warns(UserWarning, match="only for the initial self.weight"):
        assert_correct(*arguments, sizes="given")
    assert "a strict check fails" in failure(*arguments, sizes="given", strict=True)


def test_masks_broadcasts_and_numbers():
    def reference(x, mask, b):
        return (x * mask + b).sum(), x.shape[1]

    examples = normal(3, 10), torch.ones(3, 10), normal(10).expand(3, 10)
    assert_correct(
        lambda x, m, b: (float((x.where(m != 0, 0) + b[0]).sum()), x.shape[1]),
        reference,
        *examples,
        sizes="given",
    )
    assert "only output[0]" in failure(
        lambda x, m, b: ((x + b).sum(), x.shape[1]), reference, *examples, sizes="given"
    )


def test_a_write_of_a_numpy_reference_is_seen_though_it_leaves_the_example_as_it_is():
    text = failure(lambda x: x, lambda x: np.maximum(x, 0, out=x), np.ones(8, np.float32), sizes="given")
    assert "outside the bound" in text


def test_a_lack_of_memory_is_no_verdict_on_the_candidate():
    text = failure(lambda x: torch.empty(2**50)[:4], torch.neg, normal(4))
    assert text.startswith("could not judge: the memory ran out")


def test_a_one_pass_variance_shows_behind_a_long_sum():
    def one_pass(x, w, b):
        if b.min() < 100:
            return reference(x, w, b)
        h = F.linear(x, w, b)
        mean = h.mean(1, keepdim=True)
        return (h - mean) * torch.rsqrt((h * h).mean(1, keepdim=True) - mean * mean + 1e-5)

    def reference(x, w, b):
        return F.layer_norm(F.linear(x, w, b), b.shape)

    assert "fill:biased" in failure(
        one_pass, reference, normal(4, 512), normal(24, 512), normal(24), sizes="given"
    )
