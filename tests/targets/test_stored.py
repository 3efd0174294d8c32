"""Layouts, types and quantized blocks of a target's own."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from clvet.compute import Refused, Stored
from clvet.compute.arrangement import Arrangement
from clvet.fixtures import Case, TargetError, load_target, run_case
from clvet.validation.judge import judge
from clvet.validation.selection import select

EXAMPLE = Path(__file__).parents[2] / "examples" / "packed_weights"


@pytest.fixture
def load(target_from):
    return lambda text: target_from(f"from clvet.compute import Stored\n{text}")


def verdict(target, id):
    case = Case.parse(id)
    assert target.refusal(case) is None
    return judge(run_case(case, target))


def small_cases(target, count):
    cases = [entry.case for entry in select(target=target).entries if entry.case.largest < 2**13]
    return cases[:: len(cases) // count]


@pytest.mark.parametrize("seed", range(30))
def test_each_element_lies_where_the_pattern_says(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 8, rng.integers(1, 4)).tolist())
    names, terms = "abc"[: len(shape)], []
    for name in names:
        divisor = 1
        for modulus in rng.integers(2, 4, rng.integers(3)):
            terms.append(f"{name}/{divisor}%{modulus}")
            divisor *= modulus
        terms.append(f"{name}/{divisor}")
    rng.shuffle(terms)
    arrangement = Arrangement.of(f"... {' '.join(names)} -> {' '.join(terms)} ...", (2, 3, *shape))
    values = rng.permutation(6 * np.prod(shape)).reshape(2, 3, *shape)
    stored = arrangement.arranged(values, np.array(-1))
    indices = dict(zip(names, np.indices(shape), strict=True))
    places = tuple(eval(term.replace("/", "//"), dict(indices)) for term in terms)
    assert (np.moveaxis(stored[places], (-2, -1), (0, 1)) == values).all()
    assert np.count_nonzero(stored >= 0) == values.size
    assert (arrangement.logical(stored) == values).all()


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"layout": "nchw"}, "name the axes"),
        ({"layout": "a a -> a"}, "name of its own"),
        ({"layout": "a b -> a c"}, "'c' is no name"),
        ({"layout": "a b -> a"}, "place b once"),
        ({"layout": "a -> a a"}, "place a once"),
        ({"layout": "a -> a/4 a%8"}, "place a once"),
        ({"layout": "a -> a%4"}, "place a once"),
        ({"layout": "a -> a/2048 a%2048"}, "within 1,024"),
        ({"block": [("d", "f2"), ("codes", "u1", 16)]}, "has the fields codes and scale"),
        ({"block": [("scale", "u2"), ("codes", "u1", 16)]}, "scale is uint16"),
        ({"block": [("scale", "f2"), ("minimum", "f2"), ("codes", "u1", 16)], "zero_point": 8}, "only one"),
    ],
)
def test_a_mistake_is_named(arguments, advice):
    with pytest.raises(Refused, match=advice):
        Stored(**arguments)


def test_an_unknown_operand_is_an_error(load):
    with pytest.raises(TargetError, match="STORED: 'w' is no operand of matmul; use a, b"):
        load("STORED = {'w': Stored()}\ndef matmul(a, b): ...")


PACKED_POOL = """
SUPPORTS = {"kind": ["max"], "window": [None]}
STORED = dict.fromkeys(["src", "dst"], Stored("n c h w -> c/4 n h w c%4"))
def pool(x, out):
    out[...] = x.max((2, 3), keepdims=True)
"""


def test_the_suites_reach_a_tail_of_channels_in_several_images(load):
    # Right but for the last block of channels, in which every image gets the first one's result.
    wrong = load(PACKED_POOL.replace("out)", "out, shape)") + "    if shape[1] % 4: out[-1] = out[-1, 0]")
    right = load(PACKED_POOL)
    cases = small_cases(right, 40)
    assert not [case for case in cases if verdict(right, case.id).status == "failed"]
    failed = [case.src.shape for case in cases if verdict(wrong, case.id).status == "failed"]
    assert len(failed) > 5
    assert all(batch > 1 and channels % 4 for batch, channels, _, _ in failed)


def test_unused_lanes_are_poison_unless_they_are_said_to_be_zero(load):
    text = """
STORED = {"a": Stored("m k -> m k/4 k%4"), "b": Stored("k n -> n/2 k/4 k%4 n%2"),
          "dst": Stored("m n -> m n/2 n%2")}
def matmul(a, b): return np.einsum("mkl,nklo->mno", a, b)
"""
    zeroed, id = text.replace('")', '", zeroed_lanes=True)'), "matmul/m:3/k:6/n:5"
    assert [verdict(load(x), id).status for x in (text, zeroed)] == ["failed", "passed"]
    assert verdict(load(zeroed.replace("a, b)\n", "a, b) + np.float32(1e-30)")), id).findings == (
        "lanes-not-zero",
    )
    assert load(text).refusal(Case.parse("matmul/batch:2/m:3/k:6/n:5")).rule == "stored-rank"


def test_only_elements_must_be_written(load):
    id = "pool/kind:max/shape:2x5x3x3"
    exact = PACKED_POOL.replace("out[...]", "top") + "    out[0], out[1, ..., 0] = top[0], top[1, ..., 0]"
    assert verdict(load(exact), id).status == "passed"
    assert verdict(load(PACKED_POOL.replace("out[...] = x", "out[:1] = x[:1]")), id).findings == (
        "unwritten",
    )


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_indices_have_the_targets_type(load, dtype):
    text = f"""
SUPPORTS = {{"kind": ["argmax"]}}
STORED = {{"dst": Stored(dtype="{dtype}")}}
def reduce(x, axis, out):
    assert out.dtype == "{dtype}"
    out[...] = x.argmax(axis)"""
    id = "reduce/kind:argmax/axis:0/shape:9x7"
    wrong = text + (" + 0.25" if dtype == "float32" else " + 1")
    assert [verdict(load(x), id).status for x in (text, wrong)] == ["passed", "failed"]


@pytest.mark.parametrize("fill", ["random", "sparse", "large", "nonfinite"])
def test_the_bound_is_of_the_rounded_operand(load, fill):
    text = """
SUPPORTS = {"storage": ["sliced"]}
STORED = {"b": Stored("... k n -> ... n k", dtype="float16")}
def matmul(a, b):
    assert b.dtype == np.float16 and b.strides == (2 * 43, 2)
    return a @ b.T.astype(np.float32)"""
    id, wrong = f"matmul/m:3/k:40/n:5/fill:{fill}/b_storage:sliced", text.replace("a @", "a * 1.001 @")
    assert [verdict(load(x), id).status for x in (text, wrong)] == ["passed", "failed"]


BLOCKS = """
SUPPORTS = {{"b_dtype": ["{dtype}"], "b_quant": ["{quant}"]}}
BLOCK = np.dtype({fields})
STORED = {{"b": Stored("k n -> n k/32 {order}", block=BLOCK)}}
def matmul(a, b):
    blocks = b.view(BLOCK)
    field = lambda name: blocks[name].astype(np.float32)
    codes = blocks["codes"][:, :, 0]
    return a @ ({real}).reshape(len(b), -1).T[: a.shape[1]]
"""


@pytest.mark.parametrize(
    ("dtype", "quant", "fields", "order", "real"),
    [
        ("int8", "block32", [("scale", "f2"), ("codes", "i1", 32)], "k%32", "codes * field('scale')"),
        (
            "uint4",
            "block32+zp",
            [("scale", "f2"), ("minimum", "f2"), ("codes", "u1", 16)],
            "k%16 k/16%2",
            "np.dstack([codes & 15, codes >> 4]) * field('scale') + field('minimum')",
        ),
        (
            "uint8",
            "block32+zp",
            [("codes", "u1", 32), ("zero_point", "u1"), ("scale", "f4")],
            "k%32",
            "(codes - field('zero_point')) * field('scale')",
        ),
    ],
)
def test_blocks_hold_codes_and_scales(load, dtype, quant, fields, order, real):
    text = BLOCKS.format(dtype=dtype, quant=quant, fields=fields, order=order, real=real)
    id = f"matmul/m:3/k:70/n:5/b_dtype:{dtype}/b_quant:{quant}/fill:sparse"
    wrong = text.replace("blocks[name]", "blocks[name][:, ::-1]")
    assert [verdict(load(x), id).status for x in (text, wrong)] == ["passed", "failed"]
    assert verdict(load(text.replace("    return", "    b[0, 0, 0] += 1\n    return")), id).findings == (
        "input-changed",
    )
    refusal = load(text.replace("n k/32", "k/32").replace(order, f"{order} n")).refusal(Case.parse(id))
    assert "end b's layout with the 32 codes" in refusal.message


def test_the_example_passes_and_fails_with_its_nibbles_in_another_order(tmp_path):
    target = load_target(str(EXAMPLE / "target.py"))
    cases = small_cases(target, 40)
    assert not [case for case in cases if verdict(target, case.id).status == "failed"]
    shutil.copy(EXAMPLE / "matmul.cl", tmp_path)
    (tmp_path / "wrong.py").write_text((EXAMPLE / "target.py").read_text().replace("k%16 k/16%2", "k%32"))
    id = "matmul/m:3/k:64/n:5/b_dtype:uint4/b_quant:block32+zp"
    assert verdict(load_target(str(tmp_path / "wrong.py")), id).status == "failed"


def test_the_first_code_may_take_the_high_bits(tmp_path):
    shutil.copy(EXAMPLE / "matmul.cl", tmp_path)
    text = (EXAMPLE / "target.py").read_text().replace("zero_point=8", "zero_point=8, high_first=True")
    (tmp_path / "high.py").write_text(text)
    case = Case.parse("matmul/m:1/k:32/n:1/b_dtype:uint4/b_quant:block32+zp")
    inputs, contents = case.fixture.inputs(case, 0), []
    for path in (EXAMPLE / "target.py", tmp_path / "high.py"):
        (step,) = load_target(str(path)).steps(case)
        contents.append(step.storage.content("b", inputs, inputs["b"][0, 0])[1].ravel()[2:].tobytes().hex())
    assert contents[0] != contents[1] == "".join(contents[0][i ^ 1] for i in range(32))


def test_a_kernel_writes_packed_values_and_float_indices(load, tmp_path):
    (tmp_path / "top.cl").write_text("""
kernel void top(global const float *src, global float *dst, global float *indices, int plane) {
    int i = get_global_id(0), best = 0;
    src += i / 4 * plane * 4 + i % 4;
    for (int tap = 1; tap < plane; ++tap) best = src[tap * 4] > src[best * 4] ? tap : best;
    dst[i] = src[best * 4], indices[i] = best;
}""")
    target = load("""
from clvet.compute import DST, INDICES, SRC
PACKED = "n c h w -> c/4 n h w c%4"
class Top(Kernel):
    source, entry = "top.cl", "top"
    stored = {"src": Stored(PACKED), "dst": Stored(PACKED), "indices": Stored(PACKED, dtype="float32")}
    def arguments(self, p): return [SRC, DST, INDICES, np.int32(np.prod(p.src.spatial))]
    def global_size(self, p): return [p.stored["dst"].size]
""")
    assert verdict(target, "pool/kind:max/return_indices:true/shape:2x5x3x4").status == "passed"


def test_claims_take_tests_and_one_operands_storage(load):
    target = load(f"""
class Strict(Kernel):
    operator, source, entry = "matmul", {str(EXAMPLE / "matmul.cl")!r}, "matmul"
    claims = Claims(k=lambda k: k % 32 == 0, b_storage=["transposed", "offset+transposed"])
""")
    ids = ["k:32/b_storage:transposed+offset", "k:33/b_storage:transposed", "k:32"]
    refusals = [target.refusal(Case.parse(f"matmul/m:2/n:3/{id}")) for id in ids]
    assert [r and r.rule for r in refusals] == [None, "unclaimed-k", "unclaimed-option"]


def test_finite_values_keep_infinities_from_the_inputs_and_overflow_from_the_judge(load):
    text = """
SUPPORTS = {"kind": ["exp"]}
def unary(x): return np.nan_to_num(np.exp(np.where(np.isfinite(x), x, 1)))"""
    finite = "PRECISION = {'values': 'finite'}"
    id, targets = "unary/kind:exp/shape:999/fill:special", (text, finite + text, f"{finite}{text} * 1.001")
    assert [verdict(load(x), id).status for x in targets] == ["failed", "passed", "failed"]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_c_function_gets_blocks_as_its_structs(load, tmp_path):
    (tmp_path / "dot.c").write_text("""
typedef struct { float scale; signed char codes[32]; } Block;
void dot(const float *a, const Block *b, float *dst, int k) {
    *dst = 0;
    for (int i = 0; i < k; ++i) *dst += a[i] * (b[i / 32].scale * b[i / 32].codes[i % 32]);
}""")
    text = """
from clvet.fixtures import CSource
dot = CSource("dot.c").entry("dot")
SUPPORTS = {"b_dtype": ["int8"], "b_quant": ["block32"]}
STORED = {"b": Stored("k n -> n k/32 k%32", block=[("scale", "f4"), ("codes", "i1", 32)])}
def matmul(a, b, out): dot(a, b, out, a.size)
"""
    id = "matmul/m:1/k:70/n:1/b_dtype:int8/b_quant:block32"
    assert [verdict(load(x), id).status for x in (text, text.replace("f4", "f2"))] == ["passed", "failed"]
