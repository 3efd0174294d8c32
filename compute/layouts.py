"""Storage orders. A layout never changes a value."""

import re
from functools import cached_property

from clvet.compute.errors import Refused
from clvet.compute.options import Choice


class Layout(Choice):
    NCHW = "nchw"
    NHWC = "nhwc"
    YXFB = "yxfb"
    FSV4 = "b_fs_yx_fsv4"
    FSV8 = "b_fs_yx_fsv8"
    FSV16 = "b_fs_yx_fsv16"
    FSV32 = "b_fs_yx_fsv32"
    FS_B_FSV32 = "fs_b_yx_fsv32"

    @classmethod
    def of(cls, value: object) -> "Layout":
        """The layout for Compute Library's, OpenVINO's or oneDNN's name, in any case and for any rank."""
        if isinstance(value, Layout):
            return value
        name = str(value).strip().lower()
        for layout in cls:
            if re.fullmatch(_SPELLINGS[layout], name):
                return layout
        raise Refused("unknown-layout", f"the layout {value!r} is unknown; use one of {', '.join(cls)}")

    @cached_property
    def block(self) -> int:
        """Channels per block; 1 for a layout without blocks."""
        return int(self.value.partition("fsv")[2] or 1)

    @cached_property
    def order(self) -> str:
        """Batch (n), channel block (c) and spatial axes (s), slowest first. A block's lanes come last."""
        return {Layout.NHWC: "nsc", Layout.YXFB: "scn", Layout.FS_B_FSV32: "cns"}.get(self, "ncs")


BLOCKED_LAYOUTS = tuple(layout for layout in Layout if layout.block > 1)

_DHW, _ZYX, _CDE = "(w|hw|dhw)", "(x|yx|zyx)", "(x|c|cd|cde)"
_SPELLINGS = {
    Layout.NCHW: f"nc{_DHW}|bf{_ZYX}|ab{_CDE}",
    Layout.NHWC: f"n{_DHW}c|b{_ZYX}f|a{_CDE}b",
    Layout.YXFB: f"{_ZYX}fb|{_DHW}cn|{_CDE}ba",
    **{
        layout: f"b_fs_{_ZYX}_fsv{layout.block}|ab{_CDE}{layout.block}b|nc{_DHW}{layout.block}c"
        for layout in (Layout.FSV4, Layout.FSV8, Layout.FSV16, Layout.FSV32)
    },
    Layout.FS_B_FSV32: f"fs_b_{_ZYX}_fsv32",
}
