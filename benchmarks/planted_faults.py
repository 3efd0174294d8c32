"""Plants faults in problems of KernelBench's format, and counts those that each of two checks catches.

    python -m benchmarks.planted_faults FOLDER... [--dtype TYPE] [--jsonl FILE]

The cases, bounds and judging are those of `clvet check --sizes varied`. Candidates run in this process,
so that a problem's bounds serve all its faults. The reference in float64, and as it is, must pass.
"""

import argparse
import json
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.faults import Fault, Recorder, faults_of
from clvet.compute.precision import FULL_PRECISION
from clvet.fixtures.checking.cases import Cases, Data
from clvet.fixtures.checking.fills import EXTREME_FILLS, GIVEN
from clvet.fixtures.checking.problem import Unjudged
from clvet.fixtures.checking.problem_file import ProblemFile
from clvet.fixtures.checking.reference import Arrays
from clvet.validation.checking.judging import judged
from clvet.validation.verdict import Outcome

TRIALS, TOLERANCE = 5, {"float32": 1e-4, "float16": 1e-2, "bfloat16": 1e-2}
"""KernelBench's check: so many draws of the problem's own inputs, at one shape, under `allclose`."""
CHANGE = 2.0**-20
"""A fault changes a result if, in float64, it moves an output by this share of its size or of the RMS."""
COLUMNS = ("changes", "clvet", "allclose")

Record = dict[str, Any]


def results(data: Data, fault: Fault | None = None, wide: bool = False) -> Arrays:
    arrays = {name: x.double() if wide and x.is_floating_point() else x for name, x in data.arrays.items()}
    if fault is None:
        return data.reference.results(arrays)
    if fault.ignored:
        neutral = torch.zeros_like if "bias" in fault.ignored else torch.ones_like
        arrays[fault.ignored] = neutral(arrays[fault.ignored])
    with Recorder(fault.at, fault.change):
        outputs = data.reference.results(arrays)
    return {name: fault.result(y, next(iter(arrays.values()))) for name, y in outputs.items()}


def fails(data: Data, outputs: Arrays) -> bool:
    return judged("", data, outputs, (), FULL_PRECISION, 0).verdict.status is Outcome.FAILED


def changes(data: Data, fault: Fault) -> bool:
    right, wrong = results(data, wide=True), results(data, fault, wide=True)
    for name, x in right.items():
        x, y = x.double(), wrong[name].double()
        # An output that is zero but for rounding has no size of its own.
        scale = torch.maximum(x.abs(), x.square().mean().sqrt()).clamp(min=1e-7)
        if x.shape != y.shape or not ((x - y).abs() <= CHANGE * scale).all():
            return True
    return False


def is_far(data: Data, outputs: Arrays, tolerance: float) -> bool:
    pairs = ((x, outputs[name]) for name, x in data.own.items())
    return not all(x.shape == y.shape and torch.allclose(x, y, tolerance, tolerance) for x, y in pairs)


def shows(test: Callable[[Data], object], cases: Iterable[Data]) -> bool:
    """Sizes at which the fault cannot be planted are passed over."""
    for data in cases:
        with suppress(RuntimeError, IndexError):
            if test(data):
                return True
    return False


def scored(fault: Fault, ours: list[Data], theirs: list[Data], dtype: str) -> Record:
    if not shows(lambda data: changes(data, fault), ours + theirs):
        return {"kind": fault.kind, "fault": fault.name, "changes": False}
    return {
        "kind": fault.kind,
        "fault": fault.name,
        "changes": True,
        "clvet": shows(lambda data: fails(data, results(data, fault)), ours),
        "allclose": shows(lambda data: is_far(data, results(data, fault), TOLERANCE[dtype]), theirs),
    }


def study(path: Path, dtype: str, plant: bool) -> Record:
    def cases_of(seed: int) -> Cases:
        return Cases(ProblemFile(path, path.stem, {}, "cpu", dtype, seed), seed, backward=False)

    def narrowed(data: Data) -> Arrays:
        return {name: x.to(data.own[name].dtype) for name, x in results(data, wide=True).items()}

    cases = cases_of(0)
    plan = cases.plan(given=False, varied=True)
    ours = [cases.data(sizes, fill) for sizes, fills in plan for fill in fills if fill not in EXTREME_FILLS]
    forms: dict[str, Callable[[Data], Arrays]] = {"itself": results, "float64": narrowed}
    alarms = [form for form, run in forms.items() if any(fails(data, run(data)) for data in ours)]
    if not plant:
        return {"false_alarms": alarms, "faults": []}
    with Recorder() as recorder:
        results(ours[0])
    # The varied sizes that are powers of two, as most given ones are.
    sizes = max((s for s, _ in plan), key=lambda s: math.prod(n for n in s.values() if n.bit_count() == 1))
    theirs = [cases_of(seed).data(sizes, GIVEN) for seed in range(TRIALS)]
    parameters = sorted(ours[0].reference.call.state.keys() - ours[0].reference.buffers)
    faults = faults_of(recorder.calls, parameters)
    plantable = (fault for fault in faults if shows(partial(results, fault=fault), ours[:1]))
    return {"false_alarms": alarms, "faults": [scored(fault, ours, theirs, dtype) for fault in plantable]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("paths", nargs="+", type=Path, help="problem files, or folders of them")
    parser.add_argument("--dtype", default="float32", choices=TOLERANCE)
    parser.add_argument("--no-faults", action="store_true", help="only look for false alarms")
    parser.add_argument("--jsonl", type=argparse.FileType("w"), default=os.devnull, help="a line a problem")
    args = parser.parse_args()
    counts = Counter[tuple[str, str]]()
    for path in (file for p in args.paths for file in (sorted(p.glob("*.py")) if p.is_dir() else [p])):
        try:
            record = study(path, args.dtype, not args.no_faults)
        except Unjudged as obstacle:
            print(f"{path.stem}: could not judge: {obstacle}", flush=True)
            continue
        print(json.dumps({"problem": str(path), **record}), file=args.jsonl, flush=True)
        for form in record["false_alarms"]:
            print(f"{path.stem}: FALSE ALARM on {form}", flush=True)
        for fault in (fault for fault in record["faults"] if fault["changes"]):
            counts.update((kind, key) for kind in (fault["kind"], "all") for key in COLUMNS if fault[key])
            if not fault["clvet"]:
                print(f"{path.stem}: missed {fault['fault']}", flush=True)
    print("| Fault | Change a result | clvet | KernelBench's check |")
    for kind in sorted({kind for kind, _ in counts}, key=lambda kind: (kind == "all", kind)):
        print(f"| {kind} | {' | '.join(str(counts[kind, key]) for key in COLUMNS)} |")


if __name__ == "__main__":
    main()
