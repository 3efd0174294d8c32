import gc

import pytest

from clvet.fixtures.checking.calls import Call
from clvet.fixtures.checking.candidate import Candidate, CandidateError

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no CUDA device", allow_module_level=True)
triton = pytest.importorskip("triton")
tl = triton.language


@triton.jit
def twice(x):
    return x * 2


@triton.autotune([triton.Config({"BLOCK": block}) for block in (64, 128)], key=[])
@triton.jit
def kernel(src, dst, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(dst + i, twice(tl.load(src + i, i < n)), i < n)


def with_triton(x, lost=0):
    y = torch.empty_like(x)
    kernel[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, y, len(x) - lost)
    return y


def on_a_side_stream(x, waits=True, joins=True):
    side = torch.cuda.Stream()
    if waits:
        side.wait_stream(torch.cuda.current_stream())
    y = torch.empty_like(x)
    with torch.cuda.stream(side):
        torch.mul(x, 2, out=y)
    if joins:
        torch.cuda.current_stream().wait_stream(side)
    return y


def replayed(x, kept={}):  # noqa: B006
    if not kept:
        kept.update(x=x.clone(), graph=torch.cuda.CUDAGraph())
        with torch.cuda.graph(kept["graph"]):
            kept["y"] = torch.empty_like(x).copy_(kept["x"] * 2)
    kept["x"].copy_(x)
    kept["graph"].replay()
    return kept["y"]


@pytest.mark.parametrize(
    ("function", "size"),
    [(with_triton, 1000), (on_a_side_stream, 1000), (replayed, 1000), (with_triton, 2**25)],
)
def test_a_right_kernel_passes(function, size):
    with Candidate(function) as candidate:
        for _ in range(3):
            x = torch.randn(size, device="cuda")
            outcome = candidate.run(Call({"x": x}))
            (result,) = outcome.results
            assert result["output"].equal(x * 2)
            assert (outcome.findings, candidate.notes) == ((), [])


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda x: with_triton(x, lost=1), "unwritten"),
        (lambda x: on_a_side_stream(x, joins=False), "unfinished"),
        (lambda x: on_a_side_stream(x, waits=False), "unfinished"),
    ],
)
def test_a_wrong_kernel_is_found(function, kind):
    with Candidate(function) as candidate:
        # A race can go well by chance.
        outcomes = [candidate.run(Call({"x": torch.randn(1000, device="cuda")})) for _ in range(10)]
    assert kind in [finding.kind for outcome in outcomes for finding in outcome.findings]


def test_a_large_input_can_be_freed_after_an_error():
    before = torch.cuda.memory_allocated()
    with Candidate(lambda x: 1 / 0) as candidate, pytest.raises(CandidateError):
        candidate.run(Call({"x": torch.zeros(2**24, device="cuda")}))
    gc.collect()
    assert torch.cuda.memory_allocated() <= before
