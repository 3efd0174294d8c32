import itertools
import random

import numpy as np
import pytest

from clvet import datasets
from clvet.compute.post_ops import Add, Sub
from clvet.datasets import DatasetError, combine, concat, make, rows

A, B = make("a", [1, 2]), make("b", ["x", "y", "z"])
BILLION = combine(*(make(f"p{i}", range(10)) for i in range(9)))


def random_tree(rng, names, depth):
    """A dataset, and the list that plain Python makes by the same steps."""
    step = rng.choice(["*", "*", "+", "zip", "where", "map", "unique"]) if depth else "make"
    if step == "make":
        axis, values = next(names), [rng.randrange(4) for _ in range(rng.randrange(5))]
        return make(axis, values), [{axis: value} for value in values]
    left, expected = random_tree(rng, names, depth - 1)
    if step in "*+":
        right, other = random_tree(rng, names, rng.randrange(depth))
        if step == "+":
            return left + right, expected + other
        return left * right, [a | b for a in expected for b in other]
    axis = next(names)
    if step == "zip":
        return datasets.zip(left, make(axis, range(len(expected)))), [
            r | {axis: i} for i, r in enumerate(expected)
        ]
    if step == "where":
        return left.where(lambda r: sum(r.values()) % 3), [r for r in expected if sum(r.values()) % 3]
    if step == "map":
        return left.map(lambda r: r | {axis: len(r)}), [r | {axis: len(r)} for r in expected]
    return left.unique(), [r for i, r in enumerate(expected) if r not in expected[:i]]


@pytest.mark.parametrize("seed", range(150))
def test_any_tree_equals_its_list(seed):
    dataset, expected = random_tree(random.Random(seed), (f"n{i}" for i in itertools.count()), 4)
    assert list(iter(dataset)) == expected
    assert len(dataset) == len(expected) <= dataset.upper_bound
    assert [dataset[i] for i in range(-len(expected), 0)] == expected
    assert list(dataset.sample(len(expected) + 1, seed)) == expected
    remaining = iter(expected)
    sample = list(dataset.sample(3, seed))
    assert len(sample) == min(3, len(expected))
    assert all(row in remaining for row in sample)


def test_a_billion_rows_are_never_listed():
    assert len(BILLION) == BILLION.upper_bound == 10**9
    assert list(BILLION[123_456_789].values()) == [1, 2, 3, 4, 5, 6, 7, 8, 9]
    assert next(iter(BILLION.where(lambda r: r["p8"] == 3)))["p8"] == 3
    assert next(iter(make("n", range(10**12)) * A)) == {"n": 0, "a": 1}
    odd = (BILLION * make("n", range(10**15))).where(lambda r: r["p0"] % 2).map(lambda r: r | {"q": 1})
    assert [row["p0"] % 2 for row in odd.sample(50, 1)] == [1] * 50


def test_upper_bound_runs_no_filter():
    assert BILLION.where(pytest.fail).unique().upper_bound == 10**9
    assert BILLION.where(pytest.fail).covering(2).upper_bound == 36 * 100


def test_a_sample_depends_on_its_seed_alone():
    assert list(BILLION.sample(5, 1)) == list(BILLION.sample(5, 1)) != list(BILLION.sample(5, 2))


def test_every_row_is_sampled_equally_often():
    drawn = [row["n"] for seed in range(1000) for row in make("n", range(6)).sample(3, seed)]
    assert all(440 < drawn.count(n) < 560 for n in range(6))


def test_restrict_refills_a_sample():
    kept = list((BILLION.sample(40, 3) * A).restrict(lambda r: r["p0"] == 7 and r["a"] == 2))
    assert [(row["p0"], row["a"]) for row in kept] == [(7, 2)] * 40
    assert len(BILLION.sample(40, 3).restrict(lambda r: False)) == 0


def test_restrict_keeps_the_partners_of_a_zip():
    pairs = datasets.zip(BILLION.sample(20, 0), make("n", range(20)))
    assert list(pairs.restrict(lambda r: r["p0"] < 5)) == [row for row in pairs if row["p0"] < 5]


def test_a_sample_of_too_sparse_a_filter_says_so(monkeypatch):
    monkeypatch.setattr("clvet.datasets.combinators.reductions.MAX_EMPTY_DRAWS", 100)
    with pytest.raises(DatasetError, match="filter the factors"):
        len(BILLION.where(lambda r: False).sample(1, 0))


def test_unique_compares_values_that_cannot_be_hashed():
    values = [
        [1, [2]],
        (1, (2,)),
        Add(np.ones(2)),
        Add(np.ones(2)),
        Sub(np.ones(2)),
        float("nan"),
        float("nan"),
    ]
    assert [row["v"] is v for row, v in zip(make("v", values).unique(), values[::2], strict=False)][:3] == [
        True
    ] * 3
    assert len(make("v", values).unique()) == 4


def test_changing_a_row_leaves_the_dataset_alone():
    listed = rows([{"a": 1}])
    assert list(listed.map(lambda r: r.update(a=2) or r)) == [{"a": 2}]
    assert list(listed) == [{"a": 1}]


def test_an_index_out_of_range():
    with pytest.raises(IndexError, match="outside a dataset of 6 rows"):
        (A * B)[6]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: A * B * A, "axis a is repeated"),
        (lambda: (A + B) * B, "axis b is repeated"),
        (lambda: datasets.zip(A, A), "axis a is repeated"),
        (lambda: A.map(lambda r: {"b": 0}) * B, "axis b is repeated"),
        (lambda: list(A.map(lambda r: {"b": 0} if r["a"] == 2 else r) * B), "axis b is repeated"),
        (lambda: datasets.zip(A, B), "a has 2, b has 3"),
        (lambda: make("kind", "max"), r"write \['max'\]"),
        (lambda: make("window", 3), r"write \[3\]"),
        (lambda: make("kind", {"max", "avg"}), "a set"),
        (lambda: A * [1, 2], "takes datasets"),
        (lambda: concat(), "at least one"),
        (lambda: rows([1]), "dicts"),
        (lambda: list(A.map(lambda r: None)), "must return"),
        (lambda: A.covering(0), "strength"),
        (lambda: A.sample(-1, 0), "size"),
        (lambda: len(BILLION.covering(6)), "lower the strength"),
    ],
)
def test_misuse_names_its_cause(build, message):
    with pytest.raises(DatasetError, match=message):
        build()
