"""unary and binary, in the reference and on the device."""

import numpy as np
import pytest

from clvet import compute, reference
from clvet.compute import Binary, BinaryInfo, Conventions, Refused, TensorInfo, Unary, UnaryInfo
from clvet.compute.ops.elementwise.info import BinaryKind, UnaryKind
from clvet.fixtures import Case
from clvet.fixtures.targets.peers.translation import translations

both = pytest.mark.parametrize("library", [reference, compute], ids=["reference", "device"])
NAN, INF = np.nan, np.inf


@both
def test_tanh_gelu_does_not_overflow(library):
    assert library.unary(np.float32(10.5), "gelu_tanh") == 10.5


def test_the_fitted_gate_of_gelu_holds_everywhere():
    sizes = np.concatenate([np.linspace(1e-3, 10, 20_000), np.geomspace(10, 3e38, 2000)])
    x = np.float32([sizes, -sizes])
    assert np.abs((compute.unary(x, "gelu") - reference.unary(np.float64(x), "gelu")) / x).max() < 2**-22


@both
def test_the_special_cases_of_pow(library):
    a, b = np.float32([[NAN, 1, -1, -2, -2, -0.0, 0], [0, NAN, INF, 3, 0.5, -1, 0]])
    np.testing.assert_array_equal(library.binary(a, b, "pow"), [1, 1, 1, -8, NAN, -INF, 1])
    assert library.binary(np.float32([-INF] * 5), np.float32(0.5), "pow").tolist() == [INF] * 5


@both
@pytest.mark.parametrize(("nan", "expected"), [("propagate", [NAN] * 3), ("ignore", [-1, -2, NAN])])
def test_nan_follows_the_convention(library, nan, expected):
    (a, b), conventions = np.float16([[NAN, -2, NAN], [-1, NAN, NAN]]), Conventions(nan=nan)
    for kind in ("min", "max"):
        np.testing.assert_array_equal(library.binary(a, b, kind, conventions=conventions), expected)
    assert np.isnan(library.unary(a, "relu", conventions=conventions)[0]) == (nan == "propagate")


@both
def test_erf_of_a_signalling_nan(library):
    assert np.isnan(library.unary(np.uint16([0x7C01]).view(np.float16), "erf")).all()


@both
@pytest.mark.parametrize(
    ("a", "b", "kind", "rule"),
    [
        (np.ones(2, "f4"), np.ones(3, "f4"), "add", "operand-shape"),
        (np.ones(2, "f4"), np.ones(2, "f2"), "add", "operand-type"),
        (np.ones(2, "i4"), np.ones(2, "i4"), "add", "unsupported-type"),
        (np.ones(2, "f4"), np.ones(2, "f4"), "relu", "bad-option"),
    ],
)
def test_what_is_not_defined_is_refused(library, a, b, kind, rule):
    with pytest.raises(Refused) as refusal:
        library.binary(a, b, kind)
    assert refusal.value.rule == rule


def test_contiguous_or_constant_rows_get_vectors():
    def kernel(a, b):
        return Binary.validate(TensorInfo(a), TensorInfo(b), BinaryInfo("add")).kernel

    assert kernel((5, 3), (5, 3)) == kernel((5, 8), (5, 1)) == kernel((), (9,)) == "vectors"
    assert kernel((5, 3), (3,)) == kernel((), ()) == "plain"
    assert Unary.validate(TensorInfo((4, 8), strides=(1, 4)), UnaryInfo("abs")).kernel == "plain"


@pytest.mark.parametrize("kind", [*UnaryKind, *BinaryKind])
def test_the_reference_agrees_with_torch_in_float64(kind):
    torch = pytest.importorskip("torch")
    name, rng = "unary" if isinstance(kind, UnaryKind) else "binary", np.random.default_rng(0)
    theirs = translations("torch", "cpu")[name].build(Case.parse(f"{name}/kind:{kind}/shape:1"))
    for rank in (0, 1, 2, 3, 4, 4, 5):
        whole = rng.integers(1, 6, rank)
        shapes = [whole, np.where(rng.random(rank) < 0.4, 1, whole)[rng.integers(rank + 1) :]]
        # Beyond 20, PyTorch's softplus is x itself.
        inputs = [rng.uniform(-1, 1, shape) ** 3 * 19 for shape in shapes[: 1 + (name == "binary")]]
        inputs = [np.asarray(x) for x in inputs[:: rng.choice([1, -1])]]
        expected = theirs(*map(torch.from_numpy, inputs)).numpy()
        got = getattr(reference, name)(*inputs, kind)
        np.testing.assert_allclose(got, expected, rtol=1e-13, atol=1e-14, strict=True)
