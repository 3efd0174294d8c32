"""PyTorch as an independent reading of the definitions."""

import numpy as np
import pytest
import reference_draws as draws

from clvet.compute import Conventions, PoolingInfo, ResampleInfo
from clvet.reference import pooling, resampling

torch = pytest.importorskip("torch")
functional = torch.nn.functional


def assert_matches(bound, got):
    assert got.shape == bound.expected.shape
    assert bound.contains(got.numpy()).all()


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_pooling(rank):
    rng = np.random.default_rng(rank)
    for _ in range(40):
        x = rng.normal(size=(2, 3, *rng.integers(7, 12, rank))).astype(np.float32)
        window, stride = rng.integers(1, 5, rank).tolist(), rng.integers(1, 4, rank).tolist()
        padding = [int(rng.integers(w // 2 + 1)) for w in window]
        ceil, exclude, dilation = bool(rng.integers(2)), bool(rng.integers(2)), int(rng.integers(1, 3))
        options = {"stride": stride, "padding": padding, "rounding": "ceil" if ceil else "floor"}

        mean = getattr(functional, f"avg_pool{rank}d")(
            torch.tensor(x), window, stride, padding, ceil, not exclude
        )
        assert_matches(pooling.bound(x, PoolingInfo("avg", window, exclude_padding=exclude, **options)), mean)

        x[0, 0][x[0, 0] > 1] = np.nan
        info = PoolingInfo("max", window, dilation=dilation, return_indices=True, **options)
        values, indices = getattr(functional, f"max_pool{rank}d")(
            torch.tensor(x), window, stride, padding, dilation, ceil_mode=ceil, return_indices=True
        )
        assert_matches(pooling.bound(x, info), values)
        assert_matches(pooling.indices_bound(x, info), indices)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_resampling(rank):
    rng = np.random.default_rng(rank)
    linear = ("linear", "bilinear", "trilinear")[rank - 1]
    readings = [
        ({"mode": "nearest"}, {"kind": "nearest", "coordinates": "asymmetric", "nearest": "floor"}),
        ({"mode": "nearest-exact"}, {"kind": "nearest"}),
        ({"mode": linear}, {"kind": "linear"}),
        ({"mode": linear, "align_corners": True}, {"kind": "linear", "coordinates": "align_corners"}),
    ]
    if rank == 2:
        readings.append(({"mode": linear, "antialias": True}, {"kind": "linear", "antialias": True}))
    for _ in range(60):
        limit = (3000, 50, 14)[rank - 1]
        x = rng.normal(size=(1, 2, *rng.integers(1, limit, rank))).astype(np.float32)
        size = rng.integers(2, limit, rank).tolist()
        theirs, ours = draws.pick(rng, readings)
        info = ResampleInfo(size=size, **ours, conventions=Conventions(positions="float32"))
        assert_matches(resampling.bound(x, info), functional.interpolate(torch.tensor(x), size, **theirs))
