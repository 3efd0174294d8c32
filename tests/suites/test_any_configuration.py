"""Whatever validate() accepts builds, runs and matches. Whatever it does not, it refuses with a rule.

CLVET_DRAWS sets the number of draws over both operators, and CLVET_DRAW_SEED their seed.
CLVET_DRAW_FIXED=1 makes every draw a fixed build, tuned for the device: a program each.
"""

import os
import random
from collections import Counter

import pytest
from random_cases import random_row

from clvet.compute import Refused, TensorInfo
from clvet.fixtures import OpenCLTarget, PoolingFixture, ResampleFixture, run_case
from clvet.fixtures.views import placed
from clvet.validation.judge import judge
from clvet.validation.verdict import Outcome

QUICK = "CLVET_DRAWS" not in os.environ
DRAWS = int(os.environ.get("CLVET_DRAWS", 300))
SEED = int(os.environ.get("CLVET_DRAW_SEED", 0))

# Each source type and tuning multiplies the programs, and building them is nearly all of the time.
QUICK_TYPES = {"pool": "int8", "resample": "float16"}
BUILDS = [
    {},
    {"tuning": "cpu"},
    {"tuning": "gpu"},
    {"build": "fixed", "tuning": "cpu"},
    {"build": "fixed", "tuning": "gpu"},
]
BUILD_WEIGHTS = [1, 0, 0, 0, 0] if QUICK else [900, 45, 45, 3, 3]


def draw(rng, operator):
    while True:
        row = random_row(rng, operator)
        if not QUICK or row["dtype"] == QUICK_TYPES[operator.name]:
            if "CLVET_DRAW_FIXED" in os.environ:
                return row | {"build": "fixed"}
            return row | rng.choices(BUILDS, BUILD_WEIGHTS)[0]


def device_status(operator, row):
    """What validate() says of a row that the reference's rules refuse."""
    options = {axis.name: row[axis.name] for axis in operator.options if axis.name in row}
    chain = operator.table["post_ops"].parse(row["post_ops"])
    info = operator.info_type(
        **options, dst_dtype=row["dst_dtype"], dst_quant=row["dst_quant"], post_ops=chain
    )
    return operator.function.validate(
        TensorInfo(row["shape"], row["dtype"], row["layout"], row["src_quant"]), info
    )


@pytest.mark.parametrize("operator", [PoolingFixture, ResampleFixture], ids=lambda operator: operator.name)
def test_refused_with_a_rule_or_right(operator):
    rng, target = random.Random(f"{SEED}/{operator.name}"), OpenCLTarget()
    tally, failures = Counter(), []
    for _ in range(DRAWS // 2):
        row = draw(rng, operator)
        try:
            case = operator.case(row)
        except Refused as refusal:
            tally[refusal.rule] += 1
            if refusal.rule != "concat-channels" and device_status(operator, row):
                failures.append(f"{row}: validate() accepts what the reference refuses: {refusal}")
            continue
        if refusal := target.refusal(case):
            tally[refusal.rule] += 1
            src = placed(case.src, case.values["view"].src, case.values["row_padding"][0])
            general = operator.function.validate(src, case.info)
            if not (general or general.rule.startswith("pool3d-") or general.rule == "loose-conventions"):
                failures.append(f"{case}: the reference accepts what validate() refuses: {general.message}")
            continue
        verdict = judge(run_case(case, target, SEED))
        tally["ran"] += 1
        if verdict.status is Outcome.FAILED:
            failures.append(f"{case}: {verdict.reason}")
    print(dict(tally.most_common()))
    assert not failures, "\n".join(failures)
    assert tally["ran"] > DRAWS // 10
    assert len(tally) > 4
