"""A diagnosis in words. A line that names a cause is the same for every case with that cause."""

from collections.abc import Iterable, Iterator

import numpy as np

from clvet.compute.dtypes import Array
from clvet.fixtures import Case, Run
from clvet.validation.diagnosis.explanations import ENOUGH, Fit, fits, narrowed
from clvet.validation.diagnosis.places import places
from clvet.validation.diagnosis.wrong import wrong_elements

_MATCHES, _COULD_BE, _OR = "matches ", "could be ", "; or "
_UNSURE = "; these data do not tell"
_MOST_NAMED = 4
_LEAST_ALIKE = 3

MOST_ELEMENTS = 2**21
"""Each reading costs a run of the reference, so a larger case is compared with none."""


@np.errstate(all="ignore")
def diagnose(run: Run, others: Iterable[Run] = ()) -> tuple[str, ...]:
    """Nothing if no value is wrong. `others`, further runs of the same target, decide between readings."""
    wrong = wrong_elements(run)
    if not wrong:
        return ()
    name, mask = next(iter(wrong.items()))
    others = list(others)
    # Many readings turn suitable data into a constant, and so does a kernel that computes nothing.
    varied = any(not _is_constant(one.outputs[name]) for one in (run, *others) if name in wrong_elements(one))
    lines = list(_explained(narrowed(fits(run), others), varied)) if is_small(run.case) else []
    if len(run.bounds) > 1 and len(wrong) == 1:
        lines.append(f"only {name} is wrong")
    # Where a reading predicts the errors, their place adds nothing, and would split one cause in a report.
    if cause(lines) is None:
        lines += places(mask)
        lines += _values(run.outputs[name][mask], run.bounds[name].expected, mask)
    return tuple(lines)


def is_small(case: Case) -> bool:
    return max(case.src.size, case.dst.size) <= MOST_ELEMENTS


def cause(lines: Iterable[str]) -> str | None:
    """The reading that a diagnosis singles out."""
    return next((line.removeprefix(_MATCHES) for line in lines if line.startswith(_MATCHES)), None)


def suspects(lines: Iterable[str]) -> tuple[str, ...]:
    """The readings that a diagnosis names as the cause, or as possible causes."""
    for line in lines:
        if line.startswith(_MATCHES):
            return (line.removeprefix(_MATCHES),)
        if line.startswith(_COULD_BE):
            return tuple(line.removeprefix(_COULD_BE).removesuffix(_UNSURE).split(_OR))
    return ()


def _explained(found: list[Fit], varied: bool) -> Iterator[str]:
    telling = [fit for fit in found if fit.predicted]
    if len(telling) == 1 and telling[0].predicted >= ENOUGH and varied:
        yield _MATCHES + telling[0].label
        yield from _declared(telling[0])
    elif telling:
        labels = [fit.label for fit in telling]
        if len(labels) > _MOST_NAMED:
            # The shortest change the fewest options.
            labels = [*sorted(labels, key=len)[:_MOST_NAMED], "others"]
        yield _COULD_BE + _OR.join(labels) + _UNSURE
    else:
        for fit in found:
            yield f"stays within the looser bound of {fit.label}"
            yield from _declared(fit)


def _declared(fit: Fit) -> Iterator[str]:
    if fit.declaration:
        yield f"if that is meant, declare it with: {fit.declaration}"


def _is_constant(values: Array) -> bool:
    return len(np.unique(values.astype(np.float64))) == 1


def _values(wrong_values: Array, expected: Array, mask: Array) -> Iterator[str]:
    """What the wrong elements have in common, beyond their place."""
    if wrong_values.size < _LEAST_ALIKE:
        return
    got, right = wrong_values.astype(np.float64), expected[mask].astype(np.float64)
    if _is_constant(got):
        yield f"every wrong element is {got[0]:.9g}"
    elif not _is_constant(right) and np.isfinite(got).all() and np.isfinite(right).all():
        errors, ratios = got - right, got / right
        if expected.dtype.kind in "iu" and _is_constant(errors):
            yield f"every wrong element is too {'high' if errors[0] > 0 else 'low'} by {abs(errors[0]):.0f}"
        elif expected.dtype.kind in "iu" and np.abs(errors).max() == 1:
            yield "every wrong element is off by 1"
        elif np.ptp(ratios) < 0.01 * min(abs(ratios[0] - 1), abs(ratios[0])):
            yield f"every wrong element is a multiple of the right one ({np.median(ratios):.3g} times)"
    if not np.isfinite(right).any() and np.isfinite(expected.astype(np.float64)).any():
        yield "wrong only where NaN or an infinity is expected"
