"""The host's side of warp.h, hopper.h and wgmma.h."""

from typing import Any

from clvet.compute.dtypes import DType
from clvet.compute.ops.matmul.params import has_aligned_lines
from clvet.compute.tensor_info import TensorInfo
from clvet.compute.tuning import Build, Setting

HALVES = (DType.FLOAT16, DType.BFLOAT16)
PTX_TYPES = {DType.FLOAT16: "f16", DType.BFLOAT16: "bf16", DType.INT8: "s8", DType.UINT8: "u8"}

WARP, WARPGROUP, WGMMA_ROWS = 32, 128, 64
LINE, MAP_BYTES = 128, 128
PIECE = 16
"""The bytes that the copy engine wants each line to start at a multiple of."""
LOCAL_BYTES = 224 * 2**10
"""For tiles. A work-group may have 227 KiB, which leaves room for barriers and alignment."""


def build_defines(setting: Setting) -> dict[str, Any]:
    """With every function inlined, a generic build of such unrolled code takes up to half a minute."""
    return {"INLINES": setting.build is Build.FIXED}


def takes_boxes(info: TensorInfo, axis: int) -> bool:
    """Whether the copy engine can move lines along `axis`, which is -1 or -2."""
    other = -3 - axis
    runs_forward = min(info.strides) >= 0 and (info.strides[other] > 0 or info.shape[other] == 1)
    return runs_forward and has_aligned_lines(info, axis, PIECE // info.dtype.size)
