"""Plants faults in problems of KernelBench's format, and counts those that each of two checks catches.

    python benchmarks/planted_faults.py FOLDER... [--dtype TYPE] [--jsonl FILE]

The cases, bounds and judging are those of `clvet check --sizes varied`. Candidates run in this process,
so that a problem's bounds serve all its faults. The reference in float64, and as it is, must pass.
"""

import argparse
import json
import math
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import torch
from faults import Recorder, faults_of

from clvet.compute.precision import FULL_PRECISION
from clvet.fixtures.checking.cases import Cases
from clvet.fixtures.checking.fills import EXTREME_FILLS
from clvet.fixtures.checking.problem import Unjudged
from clvet.fixtures.checking.problem_file import ProblemFile
from clvet.validation.checking.judging import judged
from clvet.validation.verdict import Outcome

TRIALS, TOLERANCE = 5, {"float32": 1e-4, "float16": 1e-2, "bfloat16": 1e-2}
"""KernelBench's check: so many draws of the problem's own inputs, at one shape, under `allclose`."""
CHANGE = 2.0**-20
"""A fault changes a result if, in float64, it moves an output by this share of its size or of the RMS."""


def results(data, fault=None, wide=False):
    arrays = {name: x.double() if wide and x.is_floating_point() else x for name, x in data.arrays.items()}
    arrays = fault.arrays(arrays, data.reference.call.state) if fault else arrays
    with fault.mode() if fault else nullcontext():
        outputs = data.reference.results(arrays)
    return fault.outputs(outputs, arrays) if fault else outputs


def fails(data, outputs):
    return judged("", data, outputs, (), FULL_PRECISION, 0).verdict.status is Outcome.FAILED


def changes(data, fault):
    right, wrong = results(data, wide=True), results(data, fault, wide=True)
    for name, x in right.items():
        x, y = x.double(), wrong[name].double()
        if x.shape != y.shape:
            return True
        # An output that is zero but for rounding has no size of its own.
        scale = torch.maximum(x.abs(), x.square().mean().sqrt()).clamp(min=1e-7)
        if not ((x - y).abs() <= CHANGE * scale).all():
            return True
    return False


def own_trials(path, sizes, dtype):
    """The problem's own data, at the varied sizes that are powers of two, as the given ones are."""
    for seed in range(TRIALS):
        yield Cases(ProblemFile(path, path.stem, {}, "cpu", dtype, seed), seed, False).data(
            sizes, "given", frozenset()
        )


def allclose(data, outputs, tolerance):
    return all(
        x.shape == outputs[name].shape and torch.allclose(x, outputs[name], tolerance, tolerance)
        for name, x in data.own.items()
    )


def attempt(function, *arguments):
    """A fault that raises is caught by any check."""
    try:
        return function(*arguments)
    except (RuntimeError, IndexError):
        return None


def study(path, dtype, plant):
    cases = Cases(ProblemFile(path, path.stem, {}, "cpu", dtype, 0), 0, False)
    plan = cases.plan(given=False, varied=True)
    everything = [
        cases.data(sizes, fill, frozenset())
        for sizes, fills in plan
        for fill in fills
        if fill not in EXTREME_FILLS
    ]
    alarms = [
        form
        for form, run in {"itself": results, "float64": narrowed}.items()
        if any(fails(data, run(data)) for data in everything)
    ]
    if not plant:
        return {"false_alarms": alarms, "faults": []}
    with Recorder() as recorder:
        results(everything[0])
    rounded = max(
        (sizes for sizes, _ in plan),
        key=lambda sizes: sum(math.log2(n) for n in sizes.values() if n & (n - 1) == 0),
    )
    trials, found = list(own_trials(path, rounded, dtype)), []
    for fault in faults_of(recorder.calls, everything[0]):
        if attempt(results, everything[0], fault) is None:
            continue
        if not any(attempt(changes, data, fault) for data in (*everything, *trials)):
            found.append({"kind": fault.kind, "fault": fault.name, "changes": False})
            continue
        caught = any(
            (got := attempt(results, data, fault)) is not None and fails(data, got) for data in everything
        )
        theirs = not all(
            (got := attempt(results, data, fault)) and allclose(data, got, TOLERANCE[dtype])
            for data in trials
        )
        found.append(
            {"kind": fault.kind, "fault": fault.name, "changes": True, "clvet": caught, "allclose": theirs}
        )
    return {"false_alarms": alarms, "faults": found}


def narrowed(data):
    return {name: x.to(data.own[name].dtype) for name, x in results(data, wide=True).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("paths", nargs="+", type=Path, help="problem files, or folders of them")
    parser.add_argument("--dtype", default="float32", choices=TOLERANCE)
    parser.add_argument("--no-faults", action="store_true", help="only look for false alarms")
    parser.add_argument("--jsonl", type=argparse.FileType("w"), help="a line for each problem")
    args = parser.parse_args()
    counts = Counter()
    for path in (file for p in args.paths for file in (sorted(p.glob("*.py")) if p.is_dir() else [p])):
        try:
            record = study(path, args.dtype, not args.no_faults)
        except Unjudged as obstacle:
            record = {"unjudged": str(obstacle), "false_alarms": [], "faults": []}
            print(f"{path.stem}: could not judge: {obstacle}", flush=True)
        print(
            json.dumps({"problem": str(path), **record}), file=args.jsonl, flush=True
        ) if args.jsonl else None
        for form in record["false_alarms"]:
            print(f"{path.stem}: FALSE ALARM on {form}", flush=True)
        for fault in (fault for fault in record["faults"] if fault["changes"]):
            counts.update(
                (kind, key)
                for kind in (fault["kind"], "all")
                for key in ("changes", "clvet", "allclose")
                if fault[key]
            )
            if not fault["clvet"]:
                print(f"{path.stem}: missed {fault['fault']}", flush=True)
    print("| Fault | Change a result | clvet | KernelBench's check |")
    for kind in sorted({kind for kind, _ in counts}, key=lambda kind: (kind == "all", kind)):
        print(
            f"| {kind} | {counts[kind, 'changes']} | {counts[kind, 'clvet']} | {counts[kind, 'allclose']} |"
        )


if __name__ == "__main__":
    main()
