"""Finds the precisions under which a failed run would pass, and how far its errors point at each.

Their bounds are nested and, on long dense sums, admit nearly anything, so that a fit alone says little.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from clvet.compute.dtypes import FLOAT8_TYPES, FLOAT_TYPES, Array, DType
from clvet.compute.precision import Precision
from clvet.fixtures import Alternative, Interval, Run
from clvet.fixtures.products import ProductOperator
from clvet.fixtures.targets.peers import PEERS
from clvet.validation.diagnosis.wrong import Fit, passes
from clvet.validation.judge import weakness

_FAST, _HOPPER = "fast functions", "accumulator=13 (sums with 13 fraction bits)"
_TRANSFORM = "a convolution by transform (Winograd or FFT)"
SHORT_CUTS: Mapping[str, Mapping[str, str | int]] = {
    _FAST: {"functions": "fast"},
    "TF32 operands": {"operands": "tf32"},
    "float16 operands": {"operands": "float16"},
    "bfloat16 operands": {"operands": "bfloat16"},
    _HOPPER: {"accumulator": 13},
    "a float16 accumulator": {"accumulator": "float16"},
    "a bfloat16 accumulator": {"accumulator": "bfloat16"},
    "float16 intermediates (such as split sums in half)": {"intermediates": "float16"},
    "bfloat16 intermediates": {"intermediates": "bfloat16"},
    _TRANSFORM: {"convolution": "transform"},
}
"""By label. Of two that fit equally well, the first is named."""

LEAST_SHARE = 1 / 32
"""Of a bound, what the largest error must use for the bound to be evidence."""
_MARGIN = 4
"""And how many times the bound a few lost input elements must move the result."""
_LOST = 3
_NOISE = 2.0**-8

_CUT_BITS = {"tf32": 13, "bfloat16": 16}
"""The low bits of a float32 that each type lacks."""


@dataclass(frozen=True, eq=False)
class _Admitting:
    alternative: Alternative
    bound: Interval
    """Of the first wrong output."""


def precision_alternatives(run: Run) -> Iterator[Alternative]:
    """Each has one more short cut than the target declared."""
    if type(run.case.fixture).definition is None:
        return
    declared = run.arithmetic.precision
    for label, fields in SHORT_CUTS.items():
        if (precision := Precision.of({**declared.declared, **fields})) != declared:
            arithmetic = replace(run.arithmetic, precision=precision)
            yield Alternative(label, run.case, _declaration(precision, run.kernel in PEERS), arithmetic)


def precision_fits(run: Run, name: str, wrong: Array, labels: Collection[str] | None) -> list[Fit]:
    """`wrong` marks the wrong elements of the output `name`. At most one fit predicts them."""
    admitting = []
    for alternative in precision_alternatives(run):
        if labels is None or alternative.label in labels:
            bounds = alternative.bounds(run.inputs, run.arithmetic)
            if all(passes(run.outputs.get(output), bound) for output, bound in bounds.items()):
                admitting.append(_Admitting(alternative, bounds[name]))
    emulated = {one.alternative.label: _emulation_fits(run, name, one.alternative) for one in admitting}
    shown = [one for one in admitting if emulated[one.alternative.label]][:1]
    shown = shown or _ranked(run, wrong, admitting, _with_evidence(run, name, wrong, admitting))
    shown = shown or [
        one for one in admitting if one.alternative.label == _TRANSFORM and _is_noise(run, name)
    ]
    best = next((one for one in shown if emulated[one.alternative.label] is not False), None)
    return [
        Fit(
            one.alternative.label,
            "" if run.findings else one.alternative.declaration,
            int(np.count_nonzero(wrong)) if one is best else 0,
            is_precision=True,
            telling=one in shown,
        )
        for one in admitting
    ]


def _declaration(precision: Precision, on_the_command_line: bool) -> str:
    if on_the_command_line:
        return "--precision " + ",".join(f"{name}={value}" for name, value in precision.declared.items())
    return f"PRECISION = {json.dumps(precision.declared)}"


def _emulation_fits(run: Run, name: str, alternative: Alternative) -> bool | None:
    """Whether the output is right for the rounded operands. None where that cannot be worked out."""
    case, fixture = run.case, run.case.fixture
    narrow = SHORT_CUTS[alternative.label].get("operands")
    if narrow is None or not isinstance(fixture, ProductOperator):
        return None
    if not all(case.inputs[factor].dtype in FLOAT_TYPES for factor in fixture.factors):
        return None
    roundings = (_roundings(run.inputs[factor].astype(np.float32), str(narrow)) for factor in fixture.factors)
    for arrays in zip(*roundings, strict=True):
        inputs = {**run.inputs, **dict(zip(fixture.factors, arrays, strict=True))}
        if passes(run.outputs[name], fixture.bounds(case, inputs, run.arithmetic)[name]):
            return True
    return False


def _roundings(values: Array, narrow: str) -> Iterator[Array]:
    """To nearest with ties to even; and, as tensor cores do, by truncation and with ties away from zero."""
    if narrow not in _CUT_BITS:
        yield values.astype(DType.of(narrow).numpy).astype(np.float32)
        return
    bits, cut = values.view(np.uint32), _CUT_BITS[narrow]
    half = np.uint32(1 << cut - 1)
    for added in (half - 1 + (bits >> cut & 1), 0, half):
        yield np.where(np.isfinite(values), ((bits + added) >> cut << cut).view(np.float32), values)


def _with_evidence(run: Run, name: str, wrong: Array, admitting: list[_Admitting]) -> list[_Admitting]:
    """Those of whose bound the errors use a real share, and which would still reject wrong results."""
    got = run.outputs[name]
    used = [one for one in admitting if np.asarray(one.bound.share(got))[wrong].max() >= LEAST_SHARE]
    if not used:
        return []
    spoilt, right = (x[name].astype(np.float64) for x in (_with_lost_elements(run), run.expected))
    if not (moved := np.isfinite(spoilt - right) & (spoilt != right)).any():
        return []
    # In a sum of products each result that moved has lost a term. Elsewhere most move only at second hand.
    typical = np.median if isinstance(run.case.fixture, ProductOperator) else np.max
    sharp = (one for one in used if typical(np.asarray(one.bound.share(spoilt))[moved]) >= _MARGIN)
    return [one for one in sharp if not weakness(one.bound)]


def _is_noise(run: Run, name: str) -> bool:
    """Whether the errors are far below what a lost element does. A transform uses little of its bound."""
    got, spoilt, right = (
        x[name].astype(np.float64) for x in (run.outputs, _with_lost_elements(run), run.expected)
    )
    errors, moves = (d[np.isfinite(d) & (d > 0)] for d in (np.abs(got - right), np.abs(spoilt - right)))
    return bool(errors.size and moves.size and errors.max() < np.median(moves) * _NOISE)


def _with_lost_elements(run: Run) -> Mapping[str, Array]:
    name = next(iter(run.case.inputs))
    values = run.inputs[name].copy()
    wide = values.astype(np.float64)
    if (usable := np.flatnonzero(np.isfinite(wide) & (wide != 0))).size:
        values.flat[usable[np.linspace(0, usable.size - 1, _LOST, dtype=int)]] = 0
    return run.case.fixture.reference(run.case, {**run.inputs, name: values})


def _ranked(run: Run, wrong: Array, admitting: list[_Admitting], shown: list[_Admitting]) -> list[_Admitting]:
    """Tightest first, but for two that hardware singles out among bounds of about one width.

    Fast functions concern the fewest steps, so they lead. 13 bits lead for fp8, and otherwise come last.
    """
    places = {_FAST: -1, _HOPPER: 1}
    if shown and run.case.src.dtype in FLOAT8_TYPES:
        places[_HOPPER] = -2
        shown = [one for one in admitting if one in shown or one.alternative.label == _HOPPER]
    return sorted(shown, key=lambda one: (places.get(one.alternative.label, 0), _looseness(one, wrong)))


def _looseness(one: _Admitting, wrong: Array) -> float:
    widths = np.asarray(one.bound.high - one.bound.low, np.float64)[wrong]
    return float(np.median(np.nan_to_num(widths, nan=np.inf)))
