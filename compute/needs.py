"""What a kernel needs of a device: extensions by their names, sub-groups and images."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from clvet.compute.dtypes import DType
from clvet.compute.kernel import Kernel
from clvet.compute.sources import SourceFile, without_comments

HALF, SUB_GROUPS, IMAGES = "cl_khr_fp16", "sub-groups", "images"

_SIGNS = {
    HALF: re.compile(r"#\s*pragma\s+OPENCL\s+EXTENSION\s+cl_khr_fp16\s*:\s*enable"),
    SUB_GROUPS: re.compile(r"\b(?:intel_|get_|get_max_|get_num_)?sub_group\w*\s*\("),
    IMAGES: re.compile(r"\bimage[123]d\w*_t\b"),
}
_CONDITIONAL = re.compile(r"\s*#\s*(if|endif)")


def needs_of(kernels: Iterable[Kernel[Any]]) -> frozenset[str]:
    """Their `extensions`, and what their sources plainly use."""
    return frozenset(need for kernel in kernels for need in (*kernel.extensions, *_used(kernel)))


def _used(kernel: Kernel[Any]) -> Iterator[str]:
    """Code under an #if may be for another device or type, so only the claims can speak for it."""
    for file in kernel.sources():
        for need, is_conditional in _signs_in(file):
            if not is_conditional or (need == HALF and DType.FLOAT16 in kernel.claims.dtype):
                yield need


@lru_cache
def _signs_in(file: SourceFile) -> frozenset[tuple[str, bool]]:
    found, depth = set(), 0
    for line in without_comments(file.text).split("\n"):
        if conditional := _CONDITIONAL.match(line):
            depth += 1 if conditional[1] == "if" else -1
        found |= {(need, depth > 0) for need, sign in _SIGNS.items() if sign.search(line)}
    return frozenset(found)
