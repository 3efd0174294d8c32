"""What BLAS libraries do: sources in C++ string literals, results in place, and any index among ties."""

import pytest

from clvet.compute.errors import ArgumentError
from clvet.compute.sources import read_sources
from clvet.fixtures import Case, TargetError, run_case
from clvet.validation.diagnosis import diagnose
from clvet.validation.judge import judge

QUOTED = """// A file for #include.
R"cl(
kernel void scale(global float *c, float beta)
)cl"
R"(
{ c[get_global_id(0)] *= beta; }
)";
"""
SCALE = """
from clvet.compute import DST
class Scale(Kernel):
    operator, source, entry, in_place = "matmul", "scale.opencl", "scale", {!r}
    claims = Claims(c=[False, True])
    def arguments(self, problem):
        return DST, problem.info.beta
"""
ARGMAX = """
CONVENTIONS = {conventions}
def reduce(x, kind, axis, keepdims):
    return {index}
"""
LAST = "x.shape[axis] - 1 - np.argmax(np.flip(x, axis), axis, keepdims=keepdims)"


def test_only_a_file_that_begins_with_a_raw_string_is_unquoted(tmp_path):
    (tmp_path / "quoted.cl").write_text(QUOTED)
    (tmp_path / "plain.cl").write_text(f"int x;\n{QUOTED}")
    (quoted,), (plain,) = (read_sources(tmp_path / name) for name in ("quoted.cl", "plain.cl"))
    assert [bool(line) for line in quoted.text.splitlines()] == [True, False, True, False, False, True, False]
    assert plain.text.endswith(QUOTED)


def test_an_output_starts_as_the_input_that_is_in_place_or_else_as_poison(target_from, tmp_path):
    (tmp_path / "scale.opencl").write_text(QUOTED)
    case, target = Case.parse("matmul/alpha:0/batch:2/m:3/k:2/n:5"), target_from(SCALE.format("c"))
    for given in (case.replace(c=True, beta=0.5), case.replace(c=True, beta=2, c_batch=(1,))):
        assert judge(run_case(given, target)).status == "passed"
    assert judge(run_case(case, target)).status == "failed"
    with pytest.raises(ArgumentError, match="in_place: a lacks the type or the shape"):
        run_case(case, target_from(SCALE.format("a")))
    with pytest.raises(TargetError, match="in_place is 'y'; use one of a, b, bias, c"):
        target_from(SCALE.format("y"))


@pytest.mark.parametrize("id", ["shape:40x9/fill:ties", "axis:0/keepdims:true/shape:30x8/fill:special"])
def test_any_index_among_ties_passes_only_if_that_is_declared(target_from, id):
    def run(index, **conventions):
        target = target_from(ARGMAX.format(conventions=conventions, index=index))
        return run_case(target.adapt(Case.parse(f"reduce/kind:argmax/{id}")), target)

    assert judge(run(LAST)).status == "failed"
    declared = run(LAST, index_ties="any")
    assert judge(declared).status == "passed"
    for wrong in (f"{LAST} - 1", f"{LAST} - x.shape[axis]", f"{LAST} + x.shape[axis]"):
        assert judge(run(wrong, index_ties="any")).status == "failed"
    mixed = f"np.where(np.arange({declared.case.dst.size}) % 2, {LAST}, np.argmax(x, axis))"
    assert "index_ties='any'" in str(diagnose(run(mixed)))
