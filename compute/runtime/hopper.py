"""Lets a kernel use the instructions that NVIDIA keeps for the target sm_90a, such as `wgmma`.

Its OpenCL compiler targets sm_90 whatever the build options. So `SM_90A` of hopper.h makes those instructions
comments, and the program is built again from its binary, which is PTX text.
"""

import re

_HIDDEN = b"//sm_90a "


def revealed(ptx: bytes) -> bytes:
    return re.sub(rb"(?m)^\.target sm_90\b", b".target sm_90a", ptx).replace(_HIDDEN, b"")


def hides_instructions(source: str) -> bool:
    return _HIDDEN.decode() in source
