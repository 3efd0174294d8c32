"""Pooling cases for fixed builds, each of which is a program."""

from clvet.validation.suites._common import one, spelt

precommit = spelt(
    "kernel:plain tuning:cpu kind:max window:2x2x2 return_indices:true shape:2x3x4x5x7 layout:yxfb",
    "kernel:channels tuning:cpu kind:max window:3x3 stride:2x2 padding:1x1 shape:2x35x43x19 layout:nhwc",
    "kernel:channels tuning:cpu kind:l2 window:7x2 shape:2x35x19x5 dtype:bfloat16 layout:b_fs_yx_fsv8 "
    "post_ops:mul_channel+sum",
    "kernel:channels tuning:gpu kind:avg window:3x3 padding:1x1 shape:2x24x9x7 dtype:float16 layout:nhwc "
    "post_ops:add_full+relu_0.25",
    "kernel:rows tuning:cpu kind:avg window:3x3 padding:1x1 shape:3x11x35x37",
    "kernel:rows tuning:gpu kind:avg window:3x3 padding:1x1 shape:3x5x45x19 dtype:uint8 src_quant:0.25_120",
    "kernel:channels tuning:gpu kind:avg window:3x3 padding:1x1 shape:1x43x13x7 layout:nhwc",
    "kernel:rows tuning:gpu kind:max window:3x3 stride:2x2 padding:1x1 shape:2x3x9x48 dtype:float16 "
    "fill:special",
    "kernel:avg_fixed_divisor tuning:cpu kind:avg window:2x2 shape:2x19x6x9 dtype:uint8 "
    "src_quant:0.25_120 layout:nhwc",
    "kernel:avg_fixed_divisor tuning:gpu kind:avg window:2x2 stride:2x2 shape:2x3x6x32 dtype:int8 ties:away",
    "kernel:interleaved tuning:gpu kind:max window:3x3 padding:1x1 shape:2x3x9x48 dtype:uint8 layout:nhwc",
    "kernel:interleaved tuning:cpu kind:avg window:2x3 padding:0x1 shape:2x3x5x13 layout:nhwc",
    "kernel:reduce tuning:cpu kind:max shape:2x19x12x13 dtype:int16 layout:nhwc",
    "kernel:reduce tuning:gpu kind:avg shape:2x40x13x11 layout:nhwc",
    "kernel:planes tuning:cpu kind:avg shape:2x9x7x7",
    "kernel:planes tuning:gpu kind:avg shape:4x10x7x7 dtype:uint8 src_quant:0.25_120",
    "kernel:reduce tuning:gpu kind:avg shape:1x8x181x183 dtype:float16 layout:nhwc",
    "kernel:rows tuning:cpu kind:max window:3x3 stride:3x3 padding:1x1 return_indices:true shape:2x3x9x53",
    "kernel:channels tuning:gpu kind:max window:6x4 padding:2x1 shape:2x88x14x8 dtype:float16 layout:nhwc",
    "kernel:channels tuning:gpu kind:avg window:7x5 padding:0x2 shape:1x36x17x71 dtype:uint8 "
    "src_quant:0.25_120 layout:nhwc",
    "kernel:interleaved tuning:cpu kind:avg window:3x3 stride:2x2 padding:1x1 shape:1x3x5x181 layout:nhwc",
)
long_sweeps = one(tuning="cpu") * spelt(
    "kernel:rows kind:avg window:3x3 padding:1x1 shape:1x2x70x301",
    "kernel:channels kind:max window:5x5 padding:2x2 shape:1x2100x7x5 layout:nhwc",
    "kernel:channels kind:avg window:3x3 padding:1x1 shape:1x291x70x35 dtype:int8 layout:nhwc",
)
"""Rows that a fixed build must split: by columns, by channels, and into tiles."""
nightly = spelt(
    "kernel:channels tuning:gpu kind:max window:3x3 padding:1x1 shape:2x7x9x16 dtype:uint8 layout:nhwc "
    "post_ops:add_channel",
    "kernel:channels tuning:gpu kind:avg window:3x3 padding:1x1 shape:2x32x9x7 dtype:uint8 layout:nhwc "
    "dst_dtype:float32",
    "kernel:rows tuning:gpu kind:avg window:4x4 stride:4x4 shape:2x3x9x64 dtype:float16",
    "kernel:rows tuning:gpu kind:max window:9x9 stride:4x8 shape:2x3x19x65",
    "kernel:planes tuning:gpu kind:max shape:1x2x363x367",
    "kernel:reduce tuning:gpu kind:avg shape:1x8x181x183 dtype:int16 layout:nhwc",
    "kernel:channels tuning:gpu kind:max window:13x13 padding:6x6 shape:1x16x31x19 dtype:float16 layout:nhwc",
    "kernel:rows tuning:gpu kind:max window:13x13 padding:6x6 shape:1x3x31x20",
    "kernel:rows tuning:gpu kind:max window:3x3 stride:2x2 padding:1x1 return_indices:true shape:2x3x9x48 "
    "dtype:float16 fill:special",
    "kernel:channels tuning:gpu kind:max window:3x3 padding:1x1 return_indices:true shape:2x16x9x7 "
    "dtype:int8 layout:nhwc fill:ties",
    "kernel:interleaved tuning:cpu kind:avg window:3x3 padding:1x1 shape:1x3x70x101 layout:nhwc "
    "post_ops:scale_channel_channel",
    "kernel:interleaved tuning:gpu kind:avg window:3x3 stride:2x2 padding:1x1 shape:2x3x9x48 layout:nhwc",
    "kernel:interleaved tuning:gpu kind:max window:2x2 stride:2x2 shape:2x2x6x48 dtype:uint8 layout:nhwc",
    "kernel:interleaved tuning:cpu kind:max window:3x3 stride:3x3 shape:2x3x9x49 dtype:uint8 layout:nhwc",
    "kernel:reduce tuning:cpu kind:avg shape:1x275x37x39 layout:nhwc",
    "kernel:reduce tuning:cpu kind:max return_indices:true shape:2x3x79x83 layout:nhwc fill:ties",
)
tall_windows = spelt(
    "kernel:channels tuning:cpu kind:max window:13x13 padding:6x6 shape:2x35x31x19 dtype:float16 layout:nhwc",
    "kernel:channels tuning:cpu kind:avg window:65x2 padding:9x0 shape:1x19x190x3 dtype:int16 layout:nhwc",
    "kernel:channels tuning:cpu kind:avg window:66x2 shape:1x19x70x3 layout:nhwc",
    "kernel:channels tuning:cpu kind:max window:2x7x3 padding:1x3x1 return_indices:true shape:1x16x3x17x4 "
    "layout:nhwc fill:ties",
    "kernel:channels tuning:gpu kind:max window:21x21 padding:10x10 shape:1x72x47x23 layout:nhwc",
    "kernel:channels tuning:gpu kind:avg window:7x7 padding:3x3 shape:2x144x23x9 dtype:uint8 layout:nhwc",
    "kernel:channels tuning:gpu kind:avg window:9x3 stride:2x1 padding:4x1 shape:1x16x31x5 layout:nhwc",
    "kernel:channels tuning:gpu kind:max window:6x3 padding:2x1 shape:1x80x15x5 dtype:float16 layout:nhwc",
    "kernel:channels tuning:gpu kind:max window:2x7x6 padding:1x7x6 shape:2x19x3x9x40 dtype:int8 "
    "layout:b_fs_yx_fsv16 post_ops:add_channel",
    "kernel:channels tuning:gpu kind:l2 window:9x65 padding:4x30 shape:1x7x12x300 dtype:bfloat16 layout:nhwc",
    "kernel:channels tuning:gpu kind:avg window:7x5 padding:0x2 shape:1x36x17x71 layout:nhwc",
    "kernel:channels tuning:gpu kind:avg window:2x6x9 padding:1x3x4 shape:1x16x3x9x19 dtype:int8 "
    "src_quant:0.25_-10 layout:nhwc",
    "kernel:avg_fixed_divisor tuning:gpu kind:avg window:7x7 shape:2x32x19x45 dtype:int8 layout:nhwc",
    "kernel:rows tuning:cpu kind:avg window:15x15 padding:7x7 shape:1x2x41x270",
    "kernel:rows tuning:gpu kind:max window:15x15 padding:7x7 shape:1x2x41x27 dtype:int8",
    "kernel:rows tuning:portable kind:l2 window:6x2 shape:1x2x19x9",
)
"""Running results over several blocks of rows, separable passes, and the windows just beyond them."""
