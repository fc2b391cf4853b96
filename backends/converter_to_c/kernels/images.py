"""Kernels that keep the channels apart: depthwise convolution, pooling, resizing and Winograd's transforms."""

import numpy as np

from converter.codegen import Compute, Operand, Value, finish
from converter.ir import Dim, layers
from converter.ir.dims import ceil_div, maximum, minimum, product
from converter_to_c.kernels.sums import PANEL, as_image, packed_weights, store_sum, two_axes, value_of
from converter_to_c.kernels.writer import DIALECT, LANES, VectorWriter
from converter_to_c.tuned import WinogradGather, WinogradSpread

_MAX_RUN, _MAX_RUN_SPAN = 8, 24
_RESIZE_BAND = 8  # lines that share the positions of their columns
_NEAREST = {"floor": "floorf({})", "ceil": "ceilf({})", "half_up": "floorf({} + 0.5f)", "half_down": "ceilf({} - 0.5f)"}


def write_window(
    k: VectorWriter, step: Compute, layer: layers.Conv | layers.MaxPool | layers.AveragePool, x: Operand, *rest: Operand
) -> None:
    k.headers.add("window.h")
    image, (batch, lines, out_width, channels) = as_image(x), as_image(step.outputs[0]).shape
    taps_y, taps_x = two_axes(rest[0].shape[2:] if isinstance(layer, layers.Conv) else layer.kernel, 1)
    (stride_y, stride_x), (dilation_y, dilation_x) = two_axes(layer.strides, 1), two_axes(layer.dilations, 1)
    (pad_top, _), (pad_left, _) = two_axes(layer.pads, (0, 0))
    longest = max(1, min(_MAX_RUN, _MAX_RUN_SPAN // int(stride_x)))
    run = -(-out_width // -(-out_width // longest)) if isinstance(out_width, int) else longest
    inner_end = image.shape[2] + pad_left - (ceil_div(out_width, run) - 1) * run * stride_x
    is_fixed = isinstance(inner_end, int) and isinstance(pad_left, int)
    cycles = batch * lines * out_width * ceil_div(channels, LANES) * (taps_y * taps_x // 2 + 3)
    with k.tasks([batch, lines], cycles) as (n, line):
        top = line * stride_y - pad_top
        k.fields(
            "window w",
            **_window_kind(k, layer, *rest[:1]),
            image=k.pointer(image, [n]),
            height=image.shape[1],
            width=image.shape[2],
            channels=channels,
            y_step=image.strides[1],
            x_step=image.strides[2],
            top=top,
            pad_left=pad_left,
            out_width=out_width,
            taps_y=taps_y,
            taps_x=taps_x,
            dilation_y=dilation_y,
            dilation_x=dilation_x,
            stride_x=stride_x,
            run=run,
            inner_start=pad_left if is_fixed else 0,
            inner_end=inner_end if is_fixed else 0,
        )
        with k.macro("SLIDE(w"):
            column, channel = k.known_index("x"), k.known_index("channel")
            at = [n, line, column] if len(x.shape) == 4 else [n, column]
            if isinstance(layer, layers.AveragePool):
                cells = k.from_index(_counted_cells(layer, image, top, column * stride_x - pad_left), x.dtype)
                finish(k, step, [*at, channel], k.apply("div", Value("sum", x.dtype), cells))
            else:
                store_sum(k, step, at, 0, channel)


def _window_kind(k: VectorWriter, layer: object, weights: Operand | None = None) -> dict[str, str]:
    if weights is None:
        return {"kind": "LARGEST" if isinstance(layer, layers.MaxPool) else "SUMMED"}
    filters, kind = value_of(weights)[None], "WEIGHTED"
    if weights.dtype == np.int16:  # a zero completes each pair
        filters, kind = np.stack([filters, np.zeros_like(filters)], -1), "WEIGHTED_SHORTS"
    return {"kind": kind, "weights": packed_weights(k, filters, -(-filters.shape[1] // PANEL))}


def _counted_cells(layer: layers.AveragePool, image: Operand, *starts: Dim) -> Dim:
    counted, pads = two_axes(layer.counted_pads or [(0, 0)], (0, 0)), two_axes(layer.pads, (0, 0))
    axes = zip(starts, two_axes(layer.kernel, 1), image.shape[1:3], counted, pads)
    return product(
        taps if extra == full else maximum(minimum(start + taps, size + extra[1]) - maximum(start, -extra[0]), 0)
        for start, taps, size, extra, full in axes
    )


def write_resize(k: VectorWriter, step: Compute, layer: layers.Resize, x: Operand) -> None:
    k.headers.add("resize.h")
    (batch, height, width, channels), (y_step, x_step) = step.outputs[0].shape, map(k.index, x.strides[1:3])
    with k.tasks([batch, ceil_div(height, _RESIZE_BAND)], product(step.outputs[0].shape) // 4) as (n, band):
        lines = minimum(height - band * _RESIZE_BAND, _RESIZE_BAND)
        k.line(f"resize_tap down[{_RESIZE_BAND}];")
        with k.loops([lines]) as (line,):
            k.line(f"down[{k.index(line)}] = {_resize_tap(k, layer, x, 0, band * _RESIZE_BAND + line)};")
        with k.loops([width]) as (column,):
            k.line(f"const resize_tap across = {_resize_tap(k, layer, x, 1, column)};")
            with k.loops([lines]) as (line,), k.lanes(channels) as lane:
                down = f"down[{k.index(line)}]"

                def corner(vertical: str, horizontal: str) -> str:
                    offset = f"{down}.{vertical} * ({y_step}) + across.{horizontal} * ({x_step})"
                    return k.let(f"load({k.pointer(x, [n, 0, 0, lane])} + {offset}, count)", x.dtype).text

                if layer.mode == "nearest":
                    text = corner("low", "low")
                else:
                    sides = [
                        f"blend({corner('low', side)}, {corner('high', side)}, {down}.weight)"
                        for side in ("low", "high")
                    ]
                    text = f"blend({', '.join(sides)}, across.weight)"
                finish(k, step, [n, band * _RESIZE_BAND + line, column, lane], k.let(text, x.dtype))


def _resize_tap(k: VectorWriter, layer: layers.Resize, x: Operand, index: int, cell: Dim) -> str:
    old, new = x.shape[1 + index], layer.sizes[index]
    if layer.coordinates == "align_corners":
        ratio = f"(float)({k.index(old - 1)}) / (float)({k.index(maximum(new - 1, 1))})"
    elif layer.ratios:
        ratio = DIALECT.literal(np.array(layer.ratios[index], np.float32))
    else:
        ratio = f"(float)({k.index(old)}) / (float)({k.index(new)})"
    position = f"resize_position({k.index(cell)}, {ratio}, {'0.5f' if layer.coordinates == 'half_pixel' else 0})"
    whole = _NEAREST[layer.rounding].format(position) if layer.mode == "nearest" else position
    return f"linear_tap({whole}, {k.index(old)})"


def write_winograd_spread(k: VectorWriter, step: Compute, layer: WinogradSpread, x: Operand) -> None:
    k.headers.add("winograd.h")
    (tiles,) = step.outputs
    with k.tasks(tiles.shape[:3], product(tiles.shape) // 4) as (n, down, across):
        sizes = ", ".join(map(k.index, (*x.shape[1:], 4 * down - layer.top, 4 * across - layer.left)))
        k.line(f"spread_tile({k.pointer(x, [n])}, {sizes}, {k.pointer(tiles, [n, down, across], written=True)});")


def write_winograd_gather(k: VectorWriter, step: Compute, layer: WinogradGather, tiles: Operand) -> None:
    k.headers.add("winograd.h")
    channels = step.outputs[0].shape[3]
    with k.tasks(tiles.shape[:3], product(tiles.shape) // 4) as (n, down, across), k.lanes(channels) as lane:
        k.line("vec pixels[16];")
        k.line(f"gather_tile({k.pointer(tiles, [n, down, across, lane])}, {k.index(channels)}, count, pixels);")
        with k.loops([minimum(layer.height - 4 * down, 4), minimum(layer.width - 4 * across, 4)]) as (y, x):
            pixel = Value(f"pixels[{k.index(4 * y + x)}]", tiles.dtype)
            finish(k, step, [n, 4 * down + y, 4 * across + x, lane], pixel)
