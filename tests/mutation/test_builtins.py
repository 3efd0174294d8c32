"""Builds that leave out the declarations which a program does not need."""

from pathlib import Path

import pytest

from clvet.compute import Device
from clvet.compute.errors import BuildError
from clvet.compute.program import Program
from clvet.compute.runtime.programs import ProgramCache
from clvet.compute.sources import SourceFile
from clvet.validation.mutation.running.builtins import Builtins
from clvet.validation.mutation.running.programs import SwappedPrograms

HEADER = """#ifndef _OPENCL_H_
#include "base.h"
#define __ovld \\
    __attribute__((overloadable))
/* sqrt(x); */
float __ovld sqrt(float);
#ifdef cl_khr_fp64
double __ovld
sqrt(double); // fabs(x);
#endif
float __ovld fabs(float);
typedef struct { int a; } pair;
#endif
"""


def program(body, defines=()):
    return Program((SourceFile(Path("/k.cl"), f"kernel void k(global float *x)\n{{\n{body}\n}}\n"),), defines)


def test_a_program_gets_every_overload_of_what_it_names_and_no_other_function():
    builtins, source = Builtins.parse(HEADER), program("*x = sqrt(*x);")
    text = builtins.declared(source, builtins.named_in(source.text)).text
    assert "float __ovld sqrt(float);\n#ifdef cl_khr_fp64\ndouble __ovld\nsqrt(double);\n#endif" in text
    assert "pair;" in text
    assert not {"fabs", "#include", "_OPENCL_H_"} & set(text.replace("(", " ").split())


@pytest.fixture(scope="module")
def builtins():
    if not (found := Builtins.of(Device.open("cpu"))).parts:
        pytest.skip("this compiler does not read opencl-c.h")
    return found


@pytest.fixture
def ordinary(monkeypatch):
    """The programs that were built with the whole header."""
    built, build = [], ProgramCache._build

    def counting(cache, source):
        if type(source) is Program:
            built.append(source)
        return build(cache, source)

    monkeypatch.setattr(ProgramCache, "_build", counting)
    return built


def test_a_name_that_a_macro_makes_is_declared_too(builtins, ordinary):
    source = program("x[get_global_id(0)] = TO(int)(*x);", (("TO(type)", "convert_##type"),))
    SwappedPrograms(Device.open("cpu"), builtins).build(source)
    assert not ordinary


def test_an_error_keeps_its_place(builtins, ordinary):
    with pytest.raises(BuildError, match=r"k\.cl:3:\d+: use of undeclared identifier 'y'"):
        SwappedPrograms(Device.open("cpu"), builtins).build(program("*x = sqrt(y);"))
    assert not ordinary


def test_declarations_that_do_not_compile_give_way_to_the_whole_header(builtins, ordinary):
    broken = Builtins((*builtins.parts, ("sqrt", "no such syntax;")))
    source = program("*x = sqrt(*x);")
    SwappedPrograms(Device.open("cpu"), broken).build(source)
    assert ordinary == [source]
