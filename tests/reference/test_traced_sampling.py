"""A block that is bounded by itself has the bound that it has in the whole result."""

import random

import numpy as np
import pytest

from clvet.compute.precision import FULL_PRECISION

torch = pytest.importorskip("torch")
F = torch.nn.functional

from clvet.reference.traced import sampling  # noqa: E402
from clvet.reference.traced.evaluation import evaluate  # noqa: E402
from clvet.reference.traced.regions import index  # noqa: E402
from clvet.reference.traced.tracing import trace  # noqa: E402


def convolution(draw):
    transposed, groups, window = draw.random() < 0.5, draw.choice([1, 2, 4]), draw.randint(1, 4)
    stride, dilation = draw.randint(1, 3), draw.randint(1, 2)
    options = {"stride": stride, "dilation": dilation, "groups": groups, "padding": draw.randint(0, 4)}
    if transposed:
        options["output_padding"] = draw.randrange(stride)
        return (
            lambda x, w, b: F.conv_transpose2d(x, w, b, **options),
            (2, 4, 14, 11),
            (4, 8 // groups, window, 2),
            (8,),
        )
    return lambda x, w, b: F.conv2d(x, w, b, **options), (2, 4, 14, 11), (8, 4 // groups, window, 2), (8,)


def pooling(draw):
    window = draw.randint(1, 5)
    options = {
        "stride": draw.randint(1, 4),
        "padding": draw.randint(0, window // 2),
        "ceil_mode": draw.random() < 0.5,
    }
    if draw.random() < 0.5:
        counted = draw.random() < 0.5
        return lambda x: F.avg_pool2d(x, window, count_include_pad=counted, **options), (2, 3, 17, 12)
    dilation, part = draw.randint(1, 2), draw.randint(0, 1)
    return lambda x: F.max_pool2d(x, window, dilation=dilation, return_indices=True, **options)[part], (
        2,
        3,
        17,
        12,
    )


def reshaping(draw):
    def shape():
        extents = [1] * draw.randint(1, 4)
        for factor in (2, 2, 2, 3, 3, 5):
            extents[draw.randrange(len(extents))] *= factor
        return tuple(extents)

    first, second = shape(), shape()
    order = draw.sample(range(len(second)), len(second))
    return lambda x: x.reshape(second).permute(order) * 2, first


FIXED = [
    (lambda x, w, b: F.gelu(F.linear(x, w, b)).softmax(-1), (3, 7, 9), (11, 9), (11,)),
    (lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True), *[(2, 3, 9, 4)] * 3),
    (lambda x, w: F.group_norm(x, 2, w) + F.batch_norm(x, None, None, training=True), (3, 4, 5, 6), (4,)),
    (lambda x: torch.cat([x[:, 1::2], x.flip(1), x.cumsum(1)], 1)[1:, 2:], (5, 8)),
    (lambda x: x.sum(1) + x.amax((1, 2))[:, None] + x.max(1).indices + x.var(1), (4, 5, 6)),
    (lambda x: x.tril(1) + x.triu(-2) + x[0].expand(7, 9), (7, 9)),
    (lambda x: F.pad(F.adaptive_avg_pool2d(x, 3), (1, 2), value=1.0), (2, 3, 7, 8)),
    (lambda x: F.embedding(torch.tensor([[4, 1], [0, 4]]), x) + x.topk(2, 0).values, (6, 5)),
]


def graph_of(function, arrays):
    return trace(lambda xs: {"y": function(*xs.values())}, {n: torch.tensor(x) for n, x in arrays.items()})


@pytest.mark.parametrize("seed", range(4))
def test_blocks_match_the_whole(seed, monkeypatch):
    draw = random.Random(seed)
    monkeypatch.setattr(sampling, "CHUNK", 2**20 if seed else 400)
    for function, *shapes in FIXED + [
        make(draw) for make in (convolution, pooling, reshaping) for _ in range(12)
    ]:
        rng = np.random.default_rng(seed)
        arrays = {str(n): rng.normal(size=shape).astype(np.float32) for n, shape in enumerate(shapes)}
        graph = graph_of(function, arrays)
        right = evaluate(graph, arrays, FULL_PRECISION)["y"]
        sampler = sampling.Sampler(graph, arrays, np.asarray, FULL_PRECISION)
        for _ in range(5):
            region = tuple(range(*sorted(draw.sample(range(n + 1), 2))) for n in right.shape)
            block, wanted = sampler.block(graph.outputs["y"], region), right[index(region)]
            np.testing.assert_allclose(block.value, wanted.value, rtol=1e-9, atol=1e-12)
            for end in ("low", "high"):
                np.testing.assert_allclose(
                    getattr(block.interval, end), getattr(wanted.interval, end), atol=1e-4
                )


def test_a_block_of_a_product_reads_only_its_rows_and_columns():
    inputs = {"x": torch.ones(2, 50, 30), "w": torch.ones(70, 30)}
    graph = trace(lambda xs: {"y": F.linear(xs["x"], xs["w"]).relu()}, inputs)
    cost = sampling.Cone(graph).cost(graph.outputs["y"], (range(1), range(2), range(3)), 1e9)
    assert cost.peak == (2 + 3) * 30
