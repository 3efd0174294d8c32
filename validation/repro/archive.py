"""A trial as an .npz file, which NumPy alone can read."""

from pathlib import Path
from typing import Any

import numpy as np

from clvet.compute.dtypes import Array, DType
from clvet.validation.repro.trial import Trial

VERSION = 1


def save(trial: Trial, path: Path) -> None:
    """Holds version, id, and by operand input_NAME, got_NAME, expected_NAME, low_NAME and high_NAME."""
    arrays = {f"input_{name}": array for name, array in trial.inputs.items()}
    arrays |= {f"expected_{name}": array for name, array in expected(trial).items()}
    if trial.run:
        arrays |= {f"got_{name}": np.asarray(array) for name, array in trial.run.outputs.items()}
        for name, bound in trial.run.bounds.items():
            arrays |= {f"low_{name}": bound.low, f"high_{name}": bound.high}
    content: dict[str, Any] = {name: portable(a) for name, a in arrays.items() if not a.dtype.hasobject}
    with path.open("wb") as file:
        np.savez_compressed(file, version=VERSION, id=trial.case.id, **content)


def expected(trial: Trial) -> dict[str, Array]:
    """Also of a case that crashed. Empty if the inputs are such that the operator refuses them."""
    try:
        return dict(
            trial.run.expected if trial.run else trial.case.fixture.reference(trial.case, trial.inputs)
        )
    except ValueError:
        return {}


def portable(array: Array) -> Array:
    """NumPy has no bfloat16, and float32 holds each of its values."""
    return array.astype(np.float32) if array.dtype == DType.BFLOAT16.numpy else array
