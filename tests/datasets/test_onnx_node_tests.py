"""The onnx package's own pooling and resize tests, read as models and run on the device."""

import re
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from clvet import compute
from clvet.datasets import read_case_file

onnx = pytest.importorskip("onnx")

REASONS = (
    "LpPool",
    "unpooling",
    "cubic",
    "tf_crop_and_resize",
    "fractional",
    "exclude_outside=0",
    "storage_order=1",
)


def node_tests():
    from onnx.backend.test.loader import load_model_tests

    # Loading builds the tests of every operator, some of which overflow on purpose.
    with warnings.catch_warnings(action="ignore"):
        return [
            test for test in load_model_tests(kind="node") if re.search("pool|resize|upsample", test.name)
        ]


def model_and_data(test):
    if test.model is not None:
        return onnx.ModelProto.FromString(test.model.SerializeToString()), *test.data_sets[0]
    # Older releases of onnx keep the tests as files.
    folder = Path(test.model_dir)
    inputs, outputs = (
        [
            onnx.numpy_helper.to_array(onnx.load_tensor(file))
            for file in sorted(folder.glob(f"*_0/{role}_*.pb"))
        ]
        for role in ("input", "output")
    )
    return onnx.load(folder / "model.onnx"), inputs, outputs


def test_every_expressible_node_test_gives_its_expected_outputs(tmp_path):
    outcomes = Counter()
    for test in node_tests():
        model, (x, *constants), expected = model_and_data(test)
        for value, constant in zip(model.graph.input[1:], constants, strict=True):
            model.graph.initializer.append(onnx.numpy_helper.from_array(constant, value.name))
        onnx.save(model, tmp_path / "node.onnx")
        (cases,) = read_case_file(tmp_path / "node.onnx")
        if cases.skipped:
            (reason,) = (word for word in REASONS if word in cases.skipped[0].reason)
            outcomes[reason] += 1
            continue
        options = dict(cases.dataset[0])
        assert (options.pop("shape"), options.pop("dtype")) == (x.shape, x.dtype.name)
        got = getattr(compute, cases.operator)(x, **options)
        if options.get("return_indices"):
            got, indices = got
            planes = np.arange(x[:, :, 0, 0].size).reshape(*x.shape[:2], 1, 1) * x[0, 0].size
            np.testing.assert_array_equal(indices + planes, expected[1], err_msg=test.name)
        outcome = "passed"
        may_overhang = (options.get("rounding"), options.get("exclude_padding")) == ("ceil", False)
        if may_overhang and not np.allclose(got, expected[0], test.rtol, test.atol):
            # Some releases of onnx divide by the overhang too. Declared as padding, it counts here as well.
            padding = [
                (begin, end + s - 1)
                for (begin, end), s in zip(options["padding"], options["stride"], strict=True)
            ]
            got = compute.pool(x, **options | {"padding": padding, "rounding": "floor"})
            outcome = "passed with the overhang as padding"
        np.testing.assert_allclose(got, expected[0], test.rtol, test.atol, err_msg=test.name, strict=True)
        outcomes[outcome] += 1
    print(f"onnx {onnx.__version__}: {dict(outcomes)}")
    assert outcomes["passed"] >= 50
