"""A reproduction as text."""

from collections.abc import Iterator

import numpy as np

from clvet.compute.dtypes import Array
from clvet.validation.reports.text import plural
from clvet.validation.repro.archive import expected, portable
from clvet.validation.repro.reproduction import Reproduction
from clvet.validation.repro.trial import Trial

_MOST_SHOWN = 128


def verdict_lines(trial: Trial) -> Iterator[str]:
    verdict = trial.verdict
    yield f"{verdict.status}: {verdict.id}"
    yield from (f"  {line}" for line in verdict.reason.splitlines())
    yield from (f"  {element}" for element in verdict.worst)


def failure_lines(found: Reproduction) -> Iterator[str]:
    if found.diagnosis:
        yield from ("", "Diagnosis:", *(f"  {line}" for line in found.diagnosis))
    before, trial = found.original.case, found.smallest
    elements, runs = plural(trial.case.size, "input element"), plural(found.attempts, "run")
    yield ""
    if trial is found.original:
        yield f"Nothing smaller than its {elements} failed in the same way in {runs}."
    else:
        yield f"Shrunk from {before.size:,} to {elements} in {runs}, and on the inputs below it still"
        yield from verdict_lines(trial)
    if not found.finished:
        yield "Time ran out, and a smaller case may fail too: raise --shrink-time."
    if not found.steady:
        yield "A smaller case failed once, but not in a new process: suspect a race or a stray access."
    outputs = trial.run.outputs if trial.run else {}
    arrays = {f"input {name}": array for name, array in trial.inputs.items()}
    for name, right in expected(trial).items():
        arrays |= {f"got {name}": np.asarray(outputs[name])} if name in outputs else {}
        arrays[f"expected {name}"] = right
    for label, array in arrays.items():
        yield from ("", f"{label}: {array.dtype} {array.shape}", *(f"  {line}" for line in _grid(array)))


def _grid(array: Array) -> list[str]:
    # Leading axes of one element would only add brackets.
    while array.ndim > 1 and len(array) == 1:
        array = array[0]
    return np.array2string(portable(array), 108, threshold=_MOST_SHOWN, floatmode="unique").splitlines()
