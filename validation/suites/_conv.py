"""The factors of convolution's suites. `assembled` turns a row of them into one of an operator's axes."""

from typing import Any

from clvet.datasets import Dataset, Row, make, rows, types
from clvet.fixtures import ConvFixture
from clvet.validation.suites._common import spelt

_PER_AXIS = {"window": 1, "stride": 1, "padding": 0, "dilation": 1, "output_padding": 0}


def assembled(row: Row, transposed: bool) -> Row:
    """`shares` is (groups, channels of one, filters of one). Per-axis options keep their last entries.

    For a transpose, `spatial` is divided by the stride, and `crop` takes the place of `padding`.
    """
    axes: dict[str, Any] = {**_PER_AXIS, **row}
    (groups, channels, filters), spatial, crop = (
        axes.pop("shares"),
        axes.pop("spatial"),
        axes.pop("crop", None),
    )
    axes["padding"] = crop if crop and transposed else axes["padding"]
    for name in _PER_AXIS:
        axes[name] = (axes[name] if isinstance(axes[name], tuple) else (axes[name],) * 3)[-len(spatial) :]
    steps = list(zip(spatial, axes.pop("output_padding"), axes["stride"], axes["dilation"], strict=True))
    if transposed:
        spatial = [-(-extent // stride) for extent, _, stride, _ in steps]
        axes["output_padding"] = tuple(extra % max(stride, dilation) for _, extra, stride, dilation in steps)
    shape = (axes.pop("batch", 1), groups * channels, *spatial)
    return axes | {"shape": shape, "filters": groups * filters, "groups": groups}


def layer(
    spatial: tuple[int, ...], shares: tuple[int, int, int], window: Any, stride: Any = 1, **more: Any
) -> Row:
    return {"spatial": spatial, "shares": shares, "window": window, "stride": stride, **more}


kernels = make("kernel", [None, "plain", "tiled"])
"""The free choice, and each kernel that takes any groups."""
depthwise_kernels = kernels + make("kernel", ["depthwise"])

fills = make("fill", list(ConvFixture.fills))
telling_fills = make("fill", ["exact", "random", "nonfinite"])

integers = spelt("dtype:int8 dst_dtype:int32", "dtype:uint8 w_dtype:int8 dst_dtype:int32")
scaled_integers = spelt(
    "dtype:uint8 src_quant:0.02_120 w_dtype:int8 w_quant:channel dst_quant:0.05_110",
    "dtype:int8 src_quant:0.25_-10 w_quant:0.125_3 dst_quant:2_-7",
    "dtype:uint8 src_quant:0.5_131 w_quant:channel+zp dst_dtype:float32",
    "dtype:uint8 src_quant:1_77 w_quant:1_140 dst_dtype:int32 dst_quant:1_0",
    "dtype:int8 src_quant:0.03_5 w_quant:channel dst_dtype:float16",
)
usual_types = rows([*types.floats, *types.floats, *integers, *list(scaled_integers)[:3]])
listed_types = rows(
    [
        *types.floats,
        *integers,
        *scaled_integers,
        *spelt("dtype:float16 dst_dtype:float32 bias_dtype:float32", "dtype:float32 dst_dtype:qasymm8"),
    ]
)

batches = make("batch", [1, 2, 3])
planes = make("spatial", [(5, 7), (9, 6), (8, 8), (4, 19), (13, 11)])
spaces = planes + make(
    "spatial", [(1, 9), (7, 1), (2, 3), (1,), (12,), (37,), (3, 5, 4), (6, 4, 7), (2, 1, 5)]
)
ungrouped = make("shares", [(1, 1, 1), (1, 3, 5), (1, 5, 2), (1, 4, 8), (1, 9, 7), (1, 17, 1), (1, 1, 6)])
grouped = make(
    "shares", [(2, 3, 5), (3, 2, 1), (4, 4, 4), (2, 8, 16), (3, 5, 4), (5, 1, 2), (4, 1, 3), (2, 17, 9)]
)
depthwise = make("shares", [(channels, 1, 1) for channels in (2, 3, 8, 13, 16, 21, 32)])
shares = ungrouped + grouped + depthwise

options = (
    make("window", [1, 2, 3, 3, 4, 5, (2, 1, 3), (1, 3, 1), (3, 2, 3), (2, 5, 2), (1, 3, 7), (3, 4, 3)])
    * make("stride", [1, 1, 1, 2, 2, 3, (1, 1, 2), (1, 2, 1), (2, 3, 2), (3, 1, 4), (2, 5, 3)])
    * make(
        "padding",
        [
            0,
            0,
            1,
            1,
            2,
            (1, 0, 1),
            (0, 2, 1),
            ((0, 1),) * 3,
            ((1, 0), (2, 0), (0, 1)),
            ((0, 2), (1, 3), (2, 1)),
        ],
    )
    * make("dilation", [1, 1, 1, 1, 2, 2, 3, (1, 1, 2), (1, 2, 1), (2, 3, 2), (3, 1, 4)])
    * make("output_padding", [0, 0, 1, 1, (1, 0, 1), (0, 1, 0), (1, 2, 3)])
)
"""Windows, strides, paddings and dilations, each equal and unequal between the axes."""
usual_options = rows(
    {"window": window, "stride": stride, "padding": padding, "output_padding": extra}
    for window, stride, padding, extra in [
        (1, 1, 0, 0),
        (1, 2, 0, 1),
        (2, 2, 0, 0),
        (3, 1, 0, 0),
        (3, 1, 1, 0),
        (3, 1, 1, 0),
        (3, 2, 1, 1),
        (3, 2, ((0, 1),) * 3, 0),
        (4, 2, 1, 0),
        (5, 1, 2, 0),
        (7, 2, 3, 1),
    ]
)
"""Those for which libraries have kernels of their own."""
wide_padding = (
    make("window", [1, 2, 3])
    * make("stride", [1, 1, 2, 5])
    * make("dilation", [1, 1, 9])
    * make("padding", [3, 5, (0, 0, 17), (0, 9, 0), (0, 1, (35, 0)), (1, 0, (2, 67)), (0, (33, 4), 1)])
)
"""Wider than the window, a vector or a tile."""

small = batches * planes * shares * usual_options * make("bias", [False, True])


def long(n: int) -> Dataset:
    """Thin cases with about `n` on one axis, or in one option."""
    return rows(
        [
            layer((1, 2), (1, 2, 2), (1, 1, 2), batch=n),
            layer((2, 2), (1, n, 2), (1, 1, 2)),
            layer((2, 2), (1, 2, n), (1, 2, 1)),
            layer((1, 2), (n, 2, 1), 1),
            layer((n + 2, 2), (1, 2, 2), (1, 3, 1)),
            layer((1, n + 2), (1, 2, 2), (1, 1, 3)),
            layer((n + 2, 1, 2), (1, 1, 2), (2, 1, 1)),
            layer((1, 3), (1, 1, 2), (1, 1, n), padding=(0, 0, (n - 1, 0))),
            layer((1, 2 * n + 3), (1, 1, 2), (1, 1, 2), (1, 1, n), padding=(0, 0, (n, 0))),
            layer((1, n + 3), (1, 2, 1), (1, 1, 2), dilation=(1, 1, n)),
        ]
    )


def long_depthwise(n: int) -> Dataset:
    return rows(
        [
            layer((1, 3), (n, 1, 1), (1, 1, 2)),
            layer((1, 2), (2, 1, 1), (1, 1, 2), batch=n),
            layer((n + 2, 1), (2, 1, 1), (1, 3, 1)),
            layer((1, n + 2), (2, 1, 1), (1, 1, 3)),
        ]
    )


many_tiles = rows(
    [
        layer((13, 21), (1, 37, 133), 3, padding=1),
        layer((19, 17), (1, 133, 70), 1, batch=2),
        layer((21, 35), (3, 11, 35), 3, 2, padding=1, output_padding=1),
        layer((5, 9, 11), (1, 19, 34), (2, 3, 3), padding=(0, 1, 1)),
        layer((35, 37), (35, 1, 2), 3, padding=1),
        layer((7, 9), (67, 2, 3), 3),
    ]
)
"""Ragged and past a tile on several axes at once."""
large_windows = rows(
    [
        *(
            layer((3, n + 9), (1, 3, 2), (1, 2, n), padding=(0, 0, n // 2))
            for n in (6, 8, 9, 15, 16, 17, 33, 65)
        ),
        *(layer((n + 4, n + 7), (3, 1, 1), n, padding=n // 2) for n in (9, 11, 13)),
        *(layer((2 * n + 1, 3 * n), (1, 3, 4), n, n) for n in (4, 7, 8, 16)),
        layer((23, 27), (1, 3, 5), 11, 4, padding=2, output_padding=3),
        layer((15, 29), (2, 2, 3), 3, padding=12, dilation=12, output_padding=(0, 0, 7)),
        layer((1, 1033), (1, 1, 2), (1, 1, 1031), crop=(0, 0, 1030)),
    ]
)
"""Windows, strides and dilations beyond those that kernels unroll."""
many_outputs = rows([layer((419, 503), (1, 1, 5), (1, 1, 2))])
"""More than 2^20."""
full_gpu = rows(
    [
        layer((61, 67), (1, 72, 200), 3, padding=1, batch=3),
        layer((59, 61), (1, 64, 256), (1, 3, 2), batch=7),
        layer((45, 47), (1, 40, 128), 1, batch=13),
        layer((45, 47), (1, 136, 250), 1, batch=13),
        layer((131, 135), (1, 3, 64), 7, 2, padding=3, batch=2),
    ]
)
"""Enough tiles to fill a GPU, whose plan then takes larger ones."""

layers = rows(
    [
        # ResNet-50.
        layer((224, 224), (1, 3, 64), 7, 2, padding=3),
        layer((56, 56), (1, 64, 64), 3, padding=1),
        layer((28, 28), (1, 512, 128), 1),
        layer((7, 7), (1, 512, 512), 3, padding=1),
        # ResNeXt-50, MobileNetV2, ConvNeXt-T and DeepLabv3.
        layer((28, 28), (32, 8, 8), 3, padding=1),
        layer((56, 56), (144, 1, 1), 3, 2, padding=1),
        layer((14, 14), (384, 1, 1), 7, padding=3),
        layer((33, 33), (1, 320, 64), 3, padding=12, dilation=12),
        # ViT-B/16's patches, Whisper's first layer, and a 3D U-Net.
        layer((224, 224), (1, 3, 768), 16, 16),
        layer((3000,), (1, 80, 384), 3, padding=1),
        layer((8, 16, 16), (1, 32, 32), 3, padding=1),
    ]
)
transposed_layers = rows(
    [
        # DCGAN, U-Net, a decoder with output_padding, FCN's bilinear layer, HiFi-GAN, and a 3D U-Net.
        layer((16, 16), (1, 256, 128), 4, 2, padding=1),
        layer((56, 56), (1, 128, 64), 2, 2),
        layer((32, 32), (1, 128, 64), 3, 2, padding=1, output_padding=1),
        layer((32, 32), (21, 1, 1), 4, 2, padding=1),
        layer((256,), (1, 256, 128), 16, 8, padding=4),
        layer((8, 16, 16), (1, 64, 32), 2, 2),
    ]
)
