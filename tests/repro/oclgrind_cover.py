"""Prints --case options: small cases that take each kernel, in each tuning, through each of its features."""

from itertools import product

from clvet.fixtures import load_target
from clvet.validation.selection import select


def features(case):
    texts, shape = case.texts, case.src.shape
    yield from (
        (axis, texts.get(axis)) for axis in ("layout", "kind", "dtype", "return_indices", "antialias")
    )
    yield from ((axis, axis in case.given) for axis in ("view", "row_padding", "post_ops", "padding"))
    yield "rank", case.src.rank
    yield "destination", case.dst.dtype.size
    yield "edges", shape[1] % 4 != 0, shape[1] > 4, shape[-1] > 8


def main():
    target = load_target(device="oclgrind")
    cases = (entry.case for entry in select().entries)
    small = sorted(
        (case for case in cases if not target.refusal(case)), key=lambda c: (c.size + c.dst.size, c.id)
    )
    seen, chosen, largest = set(), [], {}
    for case in small:
        kernel = case.operator, target.kernel_name(case)
        new = {(kernel, case.values["tuning"], case.values["build"], one) for one in features(case)} - seen
        if new:
            seen |= new
            chosen.append(case)
            largest[kernel] = case
    for case, tuning, build in product(largest.values(), ("portable", "cpu", "gpu"), ("generic", "fixed")):
        chosen.append(case.replace(tuning=tuning, build=build))
    print(*(f"--case={case}" for case in dict.fromkeys(chosen)), sep="\n")


if __name__ == "__main__":
    main()
