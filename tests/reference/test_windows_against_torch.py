"""Adaptive pooling, cubic, area, scale factors and the gradients against PyTorch in float64."""

# Each lambda is called within its own turn of the loop.
# ruff: noqa: B023

import os

import numpy as np
import pytest

from clvet import reference
from clvet.compute import Refused

torch = pytest.importorskip("torch")
functional = torch.nn.functional

DRAWS = int(os.environ.get("CLVET_DRAWS", 60))
LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}


def draws(seed):
    rng = np.random.default_rng(seed)
    return (rng for _ in range(DRAWS))


def image(rng, rank):
    """Values that float32 holds, which is what the forward references take. Some are equal."""
    shape = (2, 2, *rng.integers(1, 12 if rank < 3 else 6, rank))
    return np.round(rng.normal(size=shape) * 8).astype(np.float32) / 8


def numbers(rng, low, high, rank):
    return tuple(rng.integers(low, high, rank).tolist())


def agree(rng, x, theirs, forward, backward):
    leaf = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    y = theirs(leaf)
    np.testing.assert_allclose(forward(), y.detach().numpy(), rtol=2**-23, atol=1e-12)
    grad = rng.normal(size=y.shape)
    (wanted,) = torch.autograd.grad(y, leaf, torch.tensor(grad))
    np.testing.assert_allclose(backward(grad), wanted.numpy(), rtol=1e-11, atol=1e-12)


def agree_on_pooling(rng, x, kind, theirs, **options):
    agree(
        rng,
        x,
        theirs,
        lambda: reference.pool(x, kind, **options, accumulator=np.float64),
        lambda grad: reference.pool_backward(x.astype(np.float64), grad, kind, **options),
    )


def agree_on_resampling(rng, x, kind, theirs, size=None, **options):
    agree(
        rng,
        x,
        theirs,
        lambda: reference.resample(x, kind, size, **options, accumulator=np.float64),
        lambda grad: reference.resample_backward(grad, kind, x.shape[2:], **options),
    )


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_adaptive_pooling(rank):
    average, maximum = (getattr(functional, f"adaptive_{kind}_pool{rank}d") for kind in ("avg", "max"))
    for rng in draws(rank):
        x, size = image(rng, rank), numbers(rng, 1, 9, rank)
        agree_on_pooling(rng, x, "avg", lambda t: average(t, size), size=size)
        agree_on_pooling(rng, x, "max", lambda t: maximum(t, size), size=size)
        agree_on_pooling(rng, x + 9, "l2", lambda t: average(t * t, size).sqrt(), size=size)
        indices = reference.pool(x, "max", size=size, return_indices=True)[1]
        assert (indices == maximum(torch.tensor(x), size, return_indices=True)[1].numpy()).all()


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_gradient_of_windows(rank):
    average, maximum = (getattr(functional, f"{kind}_pool{rank}d") for kind in ("avg", "max"))
    tried = 0
    for rng in draws(10 + rank):
        x, ceil, counts = image(rng, rank), *(rng.random(2) < 0.5).tolist()
        window = tuple(int(rng.integers(1, min(extent, 4) + 1)) for extent in x.shape[2:])
        stride, dilation = numbers(rng, 1, 4, rank), numbers(rng, 1, 3, rank)
        padding = tuple(int(rng.integers(extent // 2 + 1)) for extent in window)
        options = {
            "window": window,
            "stride": stride,
            "padding": padding,
            "rounding": "ceil" if ceil else "floor",
        }
        placed = (window, stride, padding)
        agree_on_pooling(
            rng, x, "avg", lambda t: average(t, *placed, ceil, counts), **options, exclude_padding=not counts
        )
        try:
            # PyTorch has no index for a window without data, and an average refuses just those.
            reference.pool(x, "avg", **options, dilation=dilation)
        except Refused:
            continue
        tried += 1
        agree_on_pooling(
            rng, x, "max", lambda t: maximum(t, *placed, dilation, ceil), **options, dilation=dilation
        )
    assert tried > DRAWS // 3


def test_an_l2_window_of_zeros_passes_nothing_back():
    x = torch.tensor([[[0.0, 0, 3, 4]]], dtype=torch.float64, requires_grad=True)
    (functional.lp_pool1d(x, 2, 2) / 2**0.5).sum().backward()
    got = reference.pool_backward(x.detach().numpy(), np.ones((1, 1, 2)), "l2", 2, stride=2)
    np.testing.assert_allclose(got, x.grad.numpy())


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(
    ("kind", "rank", "coordinates", "antialias"),
    [
        *(
            (kind, rank, c, False)
            for kind, rank in [("linear", 1), ("linear", 3), ("cubic", 2)]
            for c in ("half_pixel", "align_corners")
        ),
        ("linear", 2, "half_pixel", True),
        ("cubic", 2, "half_pixel", True),
    ],
)
def test_blends(kind, rank, coordinates, antialias, scaled):
    theirs = {"mode": LINEAR[rank] if kind == "linear" else "bicubic", "antialias": antialias}
    theirs["align_corners"] = coordinates == "align_corners"
    ours = {"coordinates": coordinates, "antialias": antialias, "cubic_a": -0.5 if antialias else -0.75}
    tried = 0
    for rng in draws(20 + rank):
        x, scale = image(rng, rank), tuple(np.round(rng.uniform(0.3, 3, rank), 2).tolist())
        size = tuple(int(n * factor) for n, factor in zip(x.shape[2:], scale, strict=True))
        # PyTorch is wrong where a size stays, and where antialiasing leaves one column: see examples/peers.
        if min(size) < 1 + antialias or (scaled and any(np.equal(size, x.shape[2:]))):
            continue
        tried += 1
        extent = ({"scale_factor": scale}, {"scale": scale}) if scaled else ({"size": size},) * 2
        agree_on_resampling(
            rng, x, kind, lambda t: functional.interpolate(t, **extent[0], **theirs), **extent[1], **ours
        )
    assert tried > DRAWS // 5


@pytest.mark.parametrize(
    ("mode", "ours"), [("nearest", {"coordinates": "asymmetric", "nearest": "floor"}), ("nearest-exact", {})]
)
def test_nearest_by_a_scale(mode, ours):
    for rng in draws(30):
        # PyTorch places these in float32, so the scales are such that no position is near a tie.
        x, scale = np.tile(image(rng, 1), 4), float(rng.choice([0.37, 0.83, 1.41, 2.71]))
        theirs = {"scale_factor": scale, "mode": mode}
        agree_on_resampling(
            rng, x, "nearest", lambda t: functional.interpolate(t, **theirs), scale=scale, **ours
        )


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_area_is_the_mean_of_equal_parts(rank):
    """PyTorch's own area is adaptive pooling, which is the same once each input is repeated O times."""

    def theirs(t):
        for axis, outputs in enumerate(size, 2):
            t = t.repeat_interleave(outputs, axis)
        return functional.interpolate(t, size, mode="area")

    for rng in draws(40 + rank):
        x, size = image(rng, rank), numbers(rng, 1, 14 if rank < 3 else 5, rank)
        agree_on_resampling(rng, x, "area", theirs, size)
