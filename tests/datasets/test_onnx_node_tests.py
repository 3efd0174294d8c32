"""The onnx package's own node tests, read as models and run on the device with their own inputs.

A test matches when the device's result and ONNX's expected one both lie within the case's derived bound.
"""

import re
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

from clvet.compute.errors import Refused
from clvet.datasets import read_case_file
from clvet.fixtures import load_target, operator_named, run_case
from clvet.reference.bounds import Arithmetic

onnx = pytest.importorskip("onnx")

from clvet.datasets.files.onnx.nodes import NODES  # noqa: E402

AT_LEAST = {"pool": 40, "resample": 25, "matmul": 15, "conv": 8, "conv_transpose": 8, "attention": 0}
AT_LEAST |= {"softmax": 14, "layer_norm": 15, "rms_norm": 0, "group_norm": 2, "batch_norm": 2}
AT_LEAST |= {"reduce": 50, "scan": 5, "unary": 15, "binary": 20}
"""Below the counts of docs/suites.md, since older releases of onnx have fewer tests."""
ROUNDED = {"test_averagepool_2d_ceil_last_window_starts_on_pad": 1e-4}
"""Its inputs and its outputs were each typed in with four decimals."""
TARGET = load_target()


def model_and_data(test):
    if test.model is not None:
        return test.model, *test.data_sets[0]
    # Older releases of onnx keep the tests as files.
    folder = Path(test.model_dir)
    inputs, outputs = (
        (onnx.load_tensor(file) for file in sorted(folder.glob(f"*_0/{role}_*.pb")))
        for role in ("input", "output")
    )
    return onnx.load(folder / "model.onnx"), inputs, outputs


def arrays(values):
    return [
        onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else np.asarray(v) for v in values
    ]


def node_tests():
    """Those of one node that has a reader."""
    from onnx.backend.test.loader import load_model_tests

    # Loading builds the tests of every operator, some of which overflow on purpose.
    with warnings.catch_warnings(action="ignore"):
        tests = load_model_tests(kind="node")
    for test in tests:
        model, inputs, outputs = model_and_data(test)
        if (
            len(model.graph.node) == 1
            and model.graph.node[0].op_type in NODES
            and "expanded" not in test.name
        ):
            yield (
                test.name,
                onnx.ModelProto.FromString(model.SerializeToString()),
                arrays(inputs),
                arrays(outputs),
            )


def by_head(x, heads):
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def operands(node, given, case):
    """The node's inputs by the case's names, but for axes of extent 1 and for broadcasting."""
    given = [*given, *[None] * 9]
    if node.op_type == "Attention":
        q, k, v = (by_head(x, case.values[heads]) for x, heads in zip(given, ("h", "hk", "hk"), strict=False))
        if given[4] is not None:
            k, v = np.concatenate((given[4], k), 2), np.concatenate((given[5], v), 2)
        return {"q": q, "k": k, "v": v, "mask": given[3]}
    if node.op_type == "Gemm":
        flips = {attribute.name for attribute in node.attribute if attribute.i}
        a, b = (
            x.mT if flag in flips and x.ndim > 1 else x
            for x, flag in zip(given, ("transA", "transB"), strict=False)
        )
        return {"a": a, "b": b} | dict.fromkeys(case.inputs.keys() - {"a", "b"}, given[2])
    if node.op_type in ("QLinearMatMul", "QLinearConv"):
        return dict(zip(case.inputs, (given[0], given[3]), strict=True))
    if node.op_type == "BatchNormalization":
        return dict(zip(("x", "weight", "bias", "mean", "variance"), given, strict=False))
    return dict(zip(case.inputs, given, strict=False))


def inputs_of(node, given, case):
    own, inputs = operands(node, given, case), case.fixture.inputs(case, 0)
    for name, filled in inputs.items():
        # What is no declared operand is that of the post-op which stands for a scalar C.
        x = own[name] if name in case.inputs else given[2]
        inputs[name] = (
            x.reshape(filled.shape) if x.size == filled.size else np.broadcast_to(x, filled.shape).copy()
        )
        assert x.dtype == filled.dtype
    return inputs


def expected_of(node, expected, case):
    dst = by_head(expected[0], case.values["h"]) if node.op_type == "Attention" else expected[0]
    assert dst.dtype == case.dst.dtype.numpy
    assert dst.squeeze().shape == tuple(extent for extent in case.dst.shape if extent != 1)
    outputs = {"dst": dst.reshape(case.dst.shape)}
    if "indices" in case.outputs:
        outputs["indices"] = expected[1] % np.prod(case.src.spatial)
    return outputs


def within(bounds, outputs):
    return all(bound.contains(outputs[name]).all() for name, bound in bounds.items())


@pytest.fixture(scope="module")
def tests_by_operator():
    found = defaultdict(list)
    for test in node_tests():
        found[NODES[test[1].graph.node[0].op_type].operator].append(test)
    return found


def outcome(name, model, data, expected, path):
    (node,), values = model.graph.node, dict(zip((v.name for v in model.graph.input), data, strict=True))
    if data[0].shape[:1] == (0,) and data[0].ndim > 1:
        return "skipped: a model's batch of 0 is read as symbolic"
    model.graph.initializer.extend(onnx.numpy_helper.from_array(values[n], n) for n in [*values][1:])
    onnx.save(model, path)
    (cases,) = read_case_file(path)
    if cases.skipped:
        assert "malformed" not in cases.skipped[0].reason
        return "skipped: " + re.sub(
            r"(its input is|the type) (u?int|bool).*", "integers", cases.skipped[0].reason
        )
    try:
        case = operator_named(cases.operator).case(cases.dataset[0])
    except Refused as refused:
        return f"skipped: {refused.rule}"
    inputs, theirs = (
        inputs_of(node, [values.get(n) for n in node.input], case),
        expected_of(node, expected, case),
    )

    def is_theirs(case):
        return within(case.fixture.bounds(case, inputs, Arithmetic()), theirs)

    found = "matched"
    if name in ROUNDED:
        np.testing.assert_allclose(
            case.fixture.reference(case, inputs)["dst"], theirs["dst"], 0, ROUNDED[name]
        )
        found = "matched to the digits that the test gives"
    elif "overhang" in case.values and not is_theirs(case):
        # Some releases of onnx divide by the overhang too.
        case, found = case.replace(overhang="counted"), "matched with overhang:counted"
    assert name in ROUNDED or is_theirs(case)
    if case.src.dtype == "float64":
        case, found = case.replace(dtype="float32"), "matched by the reference, and run in float32"
        inputs = {operand: x.astype(np.float32) for operand, x in inputs.items()}
    if refusal := TARGET.refusal(case):
        return f"matched by the reference, with no kernel: {refusal.rule}"
    run = run_case(case, TARGET, inputs=inputs)
    assert not run.findings
    assert within(run.bounds, run.outputs)
    return found


@pytest.mark.parametrize("operator", AT_LEAST)
def test_every_expressible_node_test_gives_its_expected_outputs(tests_by_operator, operator, tmp_path):
    outcomes = Counter()
    for name, *test in tests_by_operator[operator]:
        try:
            outcomes[outcome(name, *test, tmp_path / "node.onnx")] += 1
        except Exception as error:
            error.add_note(name)
            raise
    print(f"\nonnx {onnx.__version__}, {operator}: {dict(outcomes)}")
    assert sum(count for what, count in outcomes.items() if what.startswith("matched")) >= AT_LEAST[operator]
