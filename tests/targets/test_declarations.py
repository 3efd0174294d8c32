import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clvet.fixtures.targets.native.declarations import Declarations, with_plain_macros

PRELUDE = """
#define REAL double
typedef unsigned short bits_t;
typedef const float *row_t;
typedef struct { int a; } pair_t;
typedef enum { A, B } kind_t;
typedef float wide_t __attribute__((vector_size(16)));
typedef void (*hook_t)(int);
namespace x { using index_t = long long; }
#ifdef HALF
typedef half either_t;
#else
typedef float either_t;
#endif
"""
# The text before and after the name: the type, its lanes, its pointers, and whether it points to const.
FORMS = {
    ("int", ""): ("int32", 1, 0, False),
    ("unsigned", ""): ("uint32", 1, 0, False),
    ("long unsigned int", " = f(1, 2)"): ("uint64", 1, 0, False),
    ("std::size_t", ""): ("uint64", 1, 0, False),
    ("x::index_t", ""): ("int64", 1, 0, False),
    ("signed char *", ""): ("int8", 1, 1, False),
    ("const float *__restrict__", ""): ("float32", 1, 1, True),
    ("float const * MY_RESTRICT", ""): ("float32", 1, 1, True),
    ("float *const", ""): ("float32", 1, 1, False),
    ("__global const half8 *restrict", ""): ("float16", 8, 1, True),
    ("constant uchar *", ""): ("uint8", 1, 1, True),
    ("__nv_bfloat162 *", ""): ("bfloat16", 2, 1, False),
    ("const REAL", "[static 4]"): ("float64", 1, 1, True),
    ("float (*", ")[4]"): ("float32", 1, 1, False),
    ("bits_t **", ""): ("uint16", 1, 2, False),
    ("row_t", ""): ("float32", 1, 1, True),
    ("kind_t", ""): ("int32", 1, 0, False),
    ("hook_t", ""): (None, 1, 1, False),
    ("pair_t", ""): (None, 1, 0, False),
    ("wide_t", ""): (None, 1, 0, False),
    ("long double", ""): (None, 1, 0, False),
    ("either_t *", ""): (None, 1, 1, False),
    ("Tile<float, 2> &", ""): (None, 1, 1, False),
    ("typename Traits<int>::half", ""): (None, 1, 0, False),
}
GAPS = [" ", "\n\t", " /* ), { */ ", " // f(a; '\n", "\r\n"]
NEIGHBOURS = [
    "struct S { void f(char c) { if (c == '}') return; } };",
    'static const char *text = "void f(int) {";',
    "int table[] = {1, 2};",
    "#define CALL(a) \\\n  f(a) {",
    "DECLARE(thing)",
]
HEADS = ["void", "static inline void", "API void", "__attribute__((noinline)) void", "[[gnu::hot]] void"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(list(FORMS)), max_size=8),
    st.sampled_from(GAPS),
    st.sampled_from(NEIGHBOURS),
    st.sampled_from(HEADS),
)
def test_parameters_are_read_however_they_are_laid_out(forms, gap, neighbour, head):
    listed = f",{gap}".join(f"{before}{gap}p{index}{after}" for index, (before, after) in enumerate(forms))
    text = f'{PRELUDE}{neighbour}\nextern "C" {{\n{head}{gap}f({listed}){gap}{{ {{ }} }}\n}}\nint g(void);'
    (found,) = Declarations(with_plain_macros(text)).named("f")
    assert found.result.base == "void"
    assert [p.name for p in found.parameters] == [f"p{index}" for index in range(len(forms))]
    types = [(p.dtype and p.dtype.name, p.lanes, p.pointers, p.is_const) for p in found.parameters]
    assert types == [FORMS[form] for form in forms]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*"(){}<>[];,*&=#\"'\n", "f", "int", "typedef", "template", "enum", "::"])))
def test_any_text_gives_declarations_or_none(words):
    assert all(one.name for one in Declarations(" ".join(words)).defined())


@pytest.mark.parametrize(
    "head",
    [
        "__kernel __attribute__((reqd_work_group_size(8, 1, 1))) void",
        "kernel void",
        "__global__ void __launch_bounds__(16 * 16, 2)",
        "__attribute__((global)) void",
    ],
)
def test_kernels_are_told_from_other_functions(head):
    found = Declarations(f"int g(int kernel) {{}} {head} f(int n) {{}}").defined()
    assert [(one.name, one.is_kernel, one.result.base) for one in found] == [
        ("g", False, "int"),
        ("f", True, "void"),
    ]


def test_a_macro_is_expanded_unless_an_if_decides_it():
    text = "#define DIMS int w, \\\n int h,\n#if A\n#define T half\n#else\n#define T float\n#endif\n"
    (found,) = Declarations(with_plain_macros(text + "void f(DIMS T *x);")).named("f")
    assert [(p.name, p.dtype) for p in found.parameters] == [("w", "i4"), ("h", "i4"), ("x", None)]


def test_template_arguments_and_defaults_give_the_types():
    text = "namespace a::b { template <typename T, int N, class U = T> T f(const T *x, U y); }"
    for entry, types in {"f<half, 2>": "ee", "b::f<unsigned, (1 < 2), double>": "Id"}.items():
        (found,) = Declarations(text).named(entry)
        assert found.name == "a::b::f"
        assert [p.dtype for p in found.parameters] == [np.dtype(code) for code in types]
