"""A diagnosis in words. A line that names a cause is the same for every case with that cause."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from clvet.compute.dtypes import Array
from clvet.fixtures import Case, Run
from clvet.validation.diagnosis.explanations import ENOUGH, Fit, fits, narrowed
from clvet.validation.diagnosis.places import output_named, places
from clvet.validation.diagnosis.wording import Evidence, Explanation, read, written
from clvet.validation.diagnosis.wrong import wrong_elements

_LEAST_ALIKE = 3

MOST_ELEMENTS = 2**21
"""Each alternative costs a run of the reference, so `diagnose` compares a larger case with none."""


def diagnose(run: Run, others: Iterable[Run] = ()) -> tuple[str, ...]:
    """Nothing if no value is wrong. `others`, further runs of the target, decide between alternatives."""
    if not wrong_elements(run):
        return ()
    others = list(others)
    return lines_of(run, narrowed(fits(run), others) if is_small(run.case) else [], others)


@np.errstate(all="ignore")
def lines_of(run: Run, found: Sequence[Fit], others: Sequence[Run] = ()) -> tuple[str, ...]:
    """The diagnosis of a run with wrong values, given the alternatives that fit it."""
    wrong = wrong_elements(run)
    name, mask = next(iter(wrong.items()))
    # Many alternatives turn suitable data into a constant, and so does a kernel that computes nothing.
    varied = any(not _is_constant(one.outputs[name]) for one in (run, *others) if name in wrong_elements(one))
    lines = list(written(_explanations(found, varied)))
    if len(run.bounds) > 1 and len(wrong) == 1:
        lines.append(f"only {name} is wrong")
    # Where an alternative predicts the errors, their place adds nothing.
    if cause(lines) is None:
        lines += places(mask, output_named(run.case, name))
        lines += likenesses(run.outputs[name][mask], run.bounds[name].expected, mask)
    return tuple(lines)


def is_small(case: Case) -> bool:
    return case.largest <= MOST_ELEMENTS


def cause(lines: Iterable[str]) -> str | None:
    """The alternative that a diagnosis singles out."""
    return next((one.label for one in read(lines) if one.evidence is Evidence.MATCHES), None)


def suspects(lines: Iterable[str]) -> tuple[str, ...]:
    """The alternatives that a diagnosis names as the cause, or as possible causes."""
    return tuple(one.label for one in read(lines) if one.evidence > Evidence.ALLOWS)


def _explanations(found: Sequence[Fit], varied: bool) -> list[Explanation]:
    # Precisions are nested, so only the one with the most evidence is named.
    precisions = (fit for fit in found if fit.is_precision and fit.telling)
    best = max(precisions, key=lambda fit: fit.predicted, default=None)
    found = [fit for fit in found if fit is best or not fit.is_precision]
    predicting = [fit for fit in found if fit.predicted]
    if len(predicting) == 1 and predicting[0].predicted >= ENOUGH and varied:
        return [Explanation(predicting[0].label, Evidence.MATCHES, predicting[0].declaration)]
    if predicting:
        return [Explanation(fit.label, Evidence.COULD_BE) for fit in predicting]
    return [Explanation(fit.label, Evidence.ALLOWS, fit.declaration) for fit in found]


def _is_constant(values: Array) -> bool:
    wide = values.astype(np.float64)
    return bool((wide == wide.flat[0]).all() or np.isnan(wide).all())


def likenesses(wrong_values: Array, expected: Array, mask: Array) -> Iterator[str]:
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
