import itertools
import os
import random
import subprocess
import sys

import pytest

from clvet import datasets
from clvet.datasets import combine, make, rows


def product(*sizes):
    return combine(*(make(f"p{i}", range(size)) for i, size in enumerate(sizes)))


def combinations(dataset, strength, axes=None):
    return {
        pins
        for row in dataset
        for pins in itertools.combinations(
            [(a, row[a]) for a in sorted(row) if not axes or a in axes], strength
        )
    }


def random_filter(rng, sizes):
    """Forbids some combinations, and a share of whole rows that no combination explains."""
    banned = [
        {f"p{i}": rng.randrange(sizes[i]) for i in rng.sample(range(len(sizes)), rng.randint(2, 3))}
        for _ in range(rng.randrange(6))
    ]
    share = rng.choice([1, 1, 0.7, 0.2, 0.03])
    lucky = {point for point in itertools.product(*map(range, sizes)) if rng.random() < share}
    return lambda row: tuple(row.values()) in lucky and not any(b.items() <= row.items() for b in banned)


@pytest.mark.parametrize("seed", range(120))
def test_exactly_the_allowed_combinations_are_kept(seed):
    rng = random.Random(seed)
    sizes = [rng.randint(1, 4) for _ in range(rng.randint(3, 6))]
    strength, where, accept = rng.randint(1, 3), random_filter(rng, sizes), random_filter(rng, sizes)
    allowed = [row for row in product(*sizes) if where(row) and accept(row)]
    reduced = product(*sizes).where(where).covering(strength).restrict(accept)
    assert all(row in allowed for row in reduced)
    assert combinations(reduced, strength) == combinations(allowed, strength)
    assert len(reduced) == len(reduced.unique()) <= reduced.upper_bound


@pytest.mark.parametrize(
    ("sizes", "strength", "most"), [([3] * 13, 2, 24), ([20, 15, 4, 3, 2], 2, 300), ([2] * 10, 3, 22)]
)
def test_few_rows_are_needed(sizes, strength, most):
    assert len(product(*sizes).covering(strength)) <= most


def test_where_is_exact_beyond_the_limit_for_refusals():
    needles = [(4, 1, 3, 0, 2, 4), (0, 4, 4, 2, 1, 3)]
    reduced = product(*[5] * 6).where(lambda r: tuple(r.values()) in needles).covering(2)
    assert sorted(tuple(row.values()) for row in reduced) == sorted(needles)


def test_a_billion_rows_with_rules_like_an_operator_s():
    def rules(r):
        special = r["p4"] == 5 and not (r["p5"] == 1 and r["p2"] < 2)
        return not (special or (r["p5"] == 2 and r["p2"] > 2) or r["p3"] == 7)

    asked = []
    sizes = [40, 30, 9, 8, 6, 3, 8, 4, 4, 3, 2]
    reduced = list(product(*sizes).covering(2).restrict(lambda r: asked.append(1) or rules(r)))
    # The rules read p2 to p5 only, so the other axes are free.
    core = [row for row in product(1, 1, *sizes[2:6]) if rules(row)]
    ruled = ("p2", "p3", "p4", "p5")
    alive = [{row[f"p{i}"] for row in core} if f"p{i}" in ruled else range(n) for i, n in enumerate(sizes)]
    singles = sorted((f"p{i}", value) for i, values in enumerate(alive) for value in values)
    free = {
        (a, b) for a, b in itertools.combinations(singles, 2) if a[0] != b[0] and not {a[0], b[0]} <= {*ruled}
    }
    assert combinations(reduced, 2) == free | combinations(core, 2, ruled)
    assert len(reduced) < 1300
    assert len(asked) < 8 * len(reduced)


def test_the_few_accepted_rows_near_the_first_values_are_found():
    reduced = product(*[10] * 9).covering(2).restrict(lambda r: not any(list(r.values())[2:]))
    assert len(reduced) == 100


def test_a_reduced_factor_keeps_what_some_completion_accepts():
    def accept(r):
        return r["p0"] + r["p1"] + r["p2"] == r["total"]

    whole = product(4, 4, 4, 3) * make("total", [2, 7])
    reduced = (product(4, 4, 4, 3).covering(2) * make("total", [2, 7])).restrict(accept)
    axes = ("p0", "p1", "p2", "p3")
    assert combinations(reduced, 2, axes) == combinations(whole.where(accept), 2, axes)


def test_restrict_reaches_through_map_concat_and_unique():
    def rename(r):
        return {axis.upper(): value for axis, value in r.items()}

    def accept(r):
        return sum(r.values()) % 4 == 0

    whole = product(3, 3, 3, 3)
    reduced = (whole.covering(2).map(rename) + make("P0", [1])).unique().restrict(accept)
    assert combinations(reduced, 2) == combinations(whole.map(rename).where(accept), 2)


def test_accept_never_sees_a_row_that_where_drops():
    seen = set()
    dataset = (product(3, 3, 3).covering(2) * make("q", [0, 1])).where(lambda r: r["q"])
    reduced = list(dataset.restrict(lambda r: seen.add(r["q"]) or r["p0"] == r["p1"]))
    assert seen == {1}
    assert len(reduced) == 9


def test_accepting_everything_changes_nothing():
    dataset = (product(4, 3, 3, 2).covering(2) * make("q", range(50)).sample(3, 1)).where(lambda r: r["p0"])
    assert list(dataset.restrict(lambda r: True)) == list(dataset)


def test_a_zip_or_a_list_of_rows_is_one_factor():
    geometry = datasets.zip(make("window", [[2], [3], [5]]), make("stride", [1, 2, 3]))
    listed = rows([{"x": 0, "y": 0}, {"x": 1, "y": 1}])
    reduced = list((geometry * listed * product(2, 2)).covering(2))
    assert {(r["window"][0], r["stride"], r["x"], r["y"]) for r in reduced} == {
        (*pair, n, n) for pair in [(2, 1), (3, 2), (5, 3)] for n in (0, 1)
    }
    assert len(reduced) < 12


def test_covering_looks_into_filtered_factors_and_sums_of_products():
    q = make("q", range(3)) * make("r", range(3))
    whole = (product(3, 3, 3).where(lambda r: r["p0"] != r["p1"]) + product(5, 2, 2)) * q
    assert combinations(whole.covering(2), 2) == combinations(whole, 2)
    assert len(whole.covering(2)) < 40


def test_a_strength_beyond_the_factors_keeps_every_row():
    assert list(product(2, 3).covering(5)) == list(product(2, 3))
    assert list(product(2, 0, 3).covering(2)) == []


def test_every_process_chooses_the_same_rows():
    code = (
        "from clvet.datasets import *;"
        "d = (shapes.small * types.every * layouts.every).where(lambda r: 'f' in r['dtype'] + r['layout']);"
        "print(list(d.covering(2).sample(30, 1)))"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1
