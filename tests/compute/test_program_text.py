"""Headers are put in place once where that is certain, and left to their guards where it is not."""

import pytest

from clvet.compute import BuildError, Device, Pooling, Resample
from clvet.compute.program import Program
from clvet.compute.sources import read_sources

ONCE = "#pragma once\nconstant int needed = 1;\n"
INCLUDE = '#include "once.h"\n'
BEFORE_THE_LAST_INCLUDE = {
    "certain": (INCLUDE, 1),
    "certain_through_another": ('#include "outer.h"\n', 1),
    "certain_before_a_branch": (f"{INCLUDE}#if 1\n{INCLUDE}#else\n{INCLUDE}#endif\n", 1),
    "dead_branch": (f"#if 0\n{INCLUDE}{INCLUDE}#endif\n", 2),
    "other_branch": (
        f"#ifdef NO\n{INCLUDE}#elif 1\n{INCLUDE}constant int *constant p = &needed;\n#endif\n",
        3,
    ),
    "dead_branch_of_another": ('#  ifndef __OPENCL_VERSION__\n#include "outer.h"\n#  endif\n', 2),
    "in_a_comment": (f"/*\n{INCLUDE}*/\n", 2),
    "endif_in_a_comment": (f"#if 0\n/*\n#endif\n*/\n{INCLUDE}#endif\n", 2),
    "comment_mark_in_a_string": (f'#define TEXT "/*"\n#if 0\n{INCLUDE}#endif\n/* */\n', 2),
}


@pytest.mark.parametrize(("before", "copies"), BEFORE_THE_LAST_INCLUDE.values(), ids=BEFORE_THE_LAST_INCLUDE)
def test_a_header_is_repeated_only_where_it_may_be_missing(tmp_path, before, copies):
    (tmp_path / "once.h").write_text(ONCE)
    (tmp_path / "outer.h").write_text(INCLUDE)
    (tmp_path / "k.cl").write_text(f"{before}{INCLUDE}kernel void k(global int *x) {{ *x = needed; }}\n")
    program = Program(read_sources(tmp_path / "k.cl"))
    assert program.text.count("int needed") == copies
    assert Device.open().programs.kernel(program, "k").num_args == 1


def test_a_header_without_the_pragma_is_put_in_each_time(tmp_path):
    (tmp_path / "step.h").write_text("*x += 1;\n")
    (tmp_path / "k.cl").write_text('#include "step.h"\n' * 3)
    assert Program(read_sources(tmp_path / "k.cl")).text.count("*x += 1;") == 3


@pytest.mark.parametrize(
    "kernel", [*Pooling.kernels, *Resample.kernels], ids=lambda k: f"{k.operator}-{k.name}"
)
def test_a_shipped_program_is_little_longer_than_its_files(kernel):
    assert len(kernel.program({}).text) < 1.5 * sum(len(file.text) for file in kernel.sources())


def test_an_error_after_a_skipped_header_names_its_own_line(tmp_path):
    (tmp_path / "long.h").write_text("// filler\n" * 40)
    (tmp_path / "k.cl").write_text(
        '#if 0\n#include "long.h"\n#else\nint first = missing;\n#endif\n'
        '#if 0\n#include "long.h"\n#endif\nkernel void k() { absent(); nothing = 1; }\n'
    )
    with pytest.raises(BuildError) as error:
        Device.open().programs.kernel(Program(read_sources(tmp_path / "k.cl")), "k")
    assert "k.cl:4:" in str(error.value)
    assert "k.cl:9:" in str(error.value)
