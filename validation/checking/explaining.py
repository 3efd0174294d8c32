"""Shrinks a problem's failure, and finds the precision or the ignored parameter that would explain it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from clvet.compute.precision import Precision
from clvet.fixtures.checking.cases import Data
from clvet.fixtures.checking.problem import Unjudged
from clvet.validation.checking.attempts import Attempt, Attempts
from clvet.validation.checking.judging import WIDEST, bounds_of, sharpness_of
from clvet.validation.diagnosis.precisions import LEAST_SHARE, SHORT_CUTS
from clvet.validation.diagnosis.wording import Evidence, Explanation

_SHRINK_SECONDS = 20.0
_MOST_CASES = 8
"""A precision is tried on so many failures."""
_MOST_PARAMETERS = 16
_NO_ROUNDING = 2.0**-15
_TYPED = {"operands", "accumulator", "intermediates"}


def shrunk(attempts: Attempts, failure: Attempt) -> Attempt:
    """The smallest sizes found at which the same fill fails in the same way."""

    def way(attempt: Attempt) -> tuple[object, ...]:
        return (
            attempt.verdict.status,
            bool(attempt.verdict.wrong),
            attempt.verdict.findings,
            attempt.judged.as_reference,
        )

    variations, deadline = attempts.cases.variations(), time.monotonic() + _SHRINK_SECONDS
    for name in sorted(failure.sizes, key=lambda name: -failure.sizes[name]):
        for sizes in variations.lowered(failure.sizes, name):
            if time.monotonic() > deadline:
                return failure
            with suppress(Unjudged):
                if way(smaller := attempts.run(sizes, failure.fill)) == way(failure):
                    failure = smaller
                    break
    return failure


def precision_fitting(
    attempts: Attempts,
    failures: Sequence[Attempt],
    passes: Sequence[Attempt],
    declaration: Callable[[Precision], str],
) -> list[Explanation]:
    """The tightest short cut that admits all the failures, if its bound still decides and they use it."""
    if not all(failure.verdict.wrong and not failure.verdict.findings for failure in failures):
        return []
    # A rounding to 16 bits would show on plain data too, where a wrong formula may not.
    rounds = not any(one.fill in ("signed", "small") and 0 < one.room < _NO_ROUNDING for one in passes)
    cuts = {label: dict(cut) for label, cut in SHORT_CUTS.items() if rounds or "intermediates" not in cut}
    if narrow := {"float16", "bfloat16"} & {failure.verdict.dst_dtype for failure in failures}:
        # A kernel that has a 16-bit type cuts corners in that one.
        cuts = {
            label: cut for label, cut in cuts.items() if narrow & {*cut.values()} or not _TYPED & cut.keys()
        }
    precisions = {label: Precision.of(attempts.precision.declared | cut) for label, cut in cuts.items()}
    rooms: dict[str, list[float]] = {label: [] for label in cuts if precisions[label] != attempts.precision}
    shown = set()
    # The grossest rule most out. The last may be the shrunk one, which is shown.
    grossest = sorted(failures[:-1], key=lambda one: -(one.verdict.share or 0))
    for failure in [failures[-1], *grossest[:_MOST_CASES]]:
        data, blocks = attempts.data(failure), failure.judged.blocks
        for label in list(rooms):
            bounds = bounds_of(data, blocks, precisions[label])
            share = max(float(np.max(bounds[part].share(blocks[part]), initial=0)) for part in blocks)
            if share > 1:
                del rooms[label]
                continue
            rooms[label].append(room := max(one.room for one in sharpness_of(bounds).values()))
            if room <= WIDEST and share >= LEAST_SHARE:
                shown.add(label)
    widths = {label: float(np.median(rooms[label])) for label in rooms if label in shown}
    # Of bounds of about one width, the one that is listed first is the more usual.
    label = next((label for label in widths if widths[label] <= 4 * min(widths.values())), "")
    return [Explanation(label, Evidence.ALLOWS, declaration(precisions[label]))] if label else []


def ignored_parameters(attempts: Attempts, failure: Attempt) -> Iterator[str]:
    data, blocks = attempts.data(failure), failure.judged.blocks
    state = data.reference.call.state
    changed = [name for name in state if data.arrays[name] is not state[name]]
    if not blocks or len(changed) > _MOST_PARAMETERS:
        return

    def passes(names: Sequence[str]) -> bool:
        other: Data = replace(data, arrays={**data.arrays, **{name: state[name] for name in names}}, known={})
        bounds = bounds_of(other, blocks, attempts.precision)
        is_narrow = all(one.room <= WIDEST for one in sharpness_of(bounds).values())
        return is_narrow and all(bounds[part].contains(block).all() for part, block in blocks.items())

    suspects = [[name] for name in changed] + [changed] * (len(changed) > 1)
    for names in filter(passes, suspects):
        yield f"right for the initial {', '.join(names)}, which is ignored or was copied earlier"
        return
