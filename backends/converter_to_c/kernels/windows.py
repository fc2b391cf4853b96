"""Depthwise convolutions and pooling, through window.h."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from converter.codegen import Operand, Value
from converter.ir import Checks, Dim, Shape, Tensor, TensorType, layers
from converter.ir.dims import ceil_div, maximum, minimum, product
from converter.memory import View
from converter_to_c.kernels.integer_sums import IntegerSums
from converter_to_c.kernels.packing import PANEL, as_image, in_whole_panels, packed_weights, two_axes
from converter_to_c.kernels.tuned import TunedKernel, has_dense_rows
from converter_to_c.kernels.writer import LANES, Packing, VectorWriter, value_of

Pooling: TypeAlias = layers.MaxPool | layers.AveragePool

_MAX_TAPS, _MAX_SPAN = 16, 64  # These limit a window along a line, since its code is unrolled.
_MAX_RUN, _MAX_RUN_SPAN = 8, 24
_CELL_KINDS = {"float32": "FLOAT_CELLS", "uint8": "UINT8_CELLS", "int8": "INT8_CELLS"}
_SUM = Value("sum", np.dtype(np.float32))


def fits_window(layer: layers.Conv | Pooling, kernel: Shape) -> bool:
    if len(kernel) > 2 or not all(isinstance(size, int) for size in (*kernel, *layer.strides)):
        return False
    return int(kernel[-1]) <= _MAX_TAPS and int(layer.strides[-1] + kernel[-1] * layer.dilations[-1]) <= _MAX_SPAN


@dataclass(frozen=True, eq=False, repr=False)
class _Window(TunedKernel):
    @property
    def writes_strided(self) -> bool:
        return True

    def reads_strided(self, position: int, view: View) -> bool:
        return has_dense_rows(view)


@dataclass(frozen=True, eq=False, repr=False)
class Depthwise(_Window):
    """With constant weights, and without its bias."""

    layer: layers.Conv

    @property
    def takes_epilogue(self) -> bool:
        return True

    def infer(self, check: Checks, x: TensorType, weights: TensorType) -> TensorType:
        return self.layer.infer(check, x, weights)

    def title(self, *inputs: Tensor) -> str:
        return self.layer.title(*inputs)

    def write(self, k: VectorWriter, x: Operand, weights: Operand) -> None:
        packed = packed_weights(k, value_of(weights)[None], -(-int(x.shape[-1]) // PANEL))
        with _slid(k, self.layer, x, weights.shape[2:], kind="WEIGHTED", weights=packed) as at:
            k.finish(at, _SUM)


@dataclass(frozen=True, eq=False, repr=False)
class ByteDepthwise(_Window, IntegerSums):
    """The sums of an 8-bit `IntegerProduct`, whose weights and bias are constant."""

    layer: layers.Conv
    zero_points: tuple[int, int]

    def infer(self, check: Checks, x: TensorType, weights: TensorType, *constants: TensorType) -> TensorType:
        operands = (TensorType(np.int32, operand.shape) for operand in (x, weights))
        return self.output_type(self.layer.infer(check, *operands).shape)

    def title(self, *inputs: Tensor) -> str:
        return f"{self.layer.title(*inputs[:2])}, {inputs[0].dtype}"

    def write(self, k: VectorWriter, x: Operand, weights: Operand, bias: Operand, *scaling: Operand) -> None:
        zero_point, filters = self.zero_points[0], value_of(weights).astype(np.int16) - np.int16(self.zero_points[1])
        biases = value_of(bias) - zero_point * filters.reshape(len(filters), -1).sum(1, np.int64)
        pairs = np.stack([filters, np.zeros_like(filters)], -1)
        packed = packed_weights(k, pairs[None], -(-len(filters) // PANEL))
        table = k.packed("bias", Packing(in_whole_panels(biases.astype(np.int32), len(filters), 1)))
        fields: dict[str, Dim | str] = {"weights": packed, "biases": table, "zero_point": zero_point}
        with _slid(k, self.layer, x, filters.shape[2:], kind="WEIGHTED", **fields) as at:
            k.line("const int_vec total = (int_vec)sum;")
            self.store_sums(k, at)


@dataclass(frozen=True, eq=False, repr=False)
class _Pool(_Window):
    layer: Pooling

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return TensorType(x.dtype, self.layer.infer(check, TensorType(np.float32, x.shape)).shape)

    def title(self, *inputs: Tensor) -> str:
        return self.layer.title(*inputs)


@dataclass(frozen=True, eq=False, repr=False)
class FloatPool(_Pool):
    @property
    def takes_epilogue(self) -> bool:
        return True

    def write(self, k: VectorWriter, x: Operand) -> None:
        if isinstance(self.layer, layers.MaxPool):
            with _slid(k, self.layer, x, self.layer.kernel, kind="LARGEST") as at:
                k.finish(at, _SUM)
        else:
            with _slid(k, self.layer, x, self.layer.kernel, kind="SUMMED") as at:
                k.finish(at, k.apply("div", _SUM, k.from_index(_counted_cells(self.layer, x, at), x.dtype)))


@dataclass(frozen=True, eq=False, repr=False)
class BytePool(_Pool):
    """An average is rounded with halves away from zero."""

    limits: tuple[int, int]

    def write(self, k: VectorWriter, x: Operand) -> None:
        k.headers.add("integers.h")
        low, high = self.limits
        kind = "LARGEST" if isinstance(self.layer, layers.MaxPool) else "SUMMED"
        with _slid(k, self.layer, x, self.layer.kernel, kind=kind) as at:
            if isinstance(self.layer, layers.MaxPool):
                result = f"truncated(at_most(at_least(sum, splat({low})), splat({high})))"
            else:
                cells = k.index(_counted_cells(self.layer, x, at))
                result = f"clamp_integers(rounded_mean(sum, {cells}), {low}, {high})"
            k.line(f"store_bytes({k.pointer(k.output, at, written=True)}, count, {result});")


@contextmanager
def _slid(
    k: VectorWriter, layer: layers.Conv | Pooling, x: Operand, kernel: Shape, **fields: Dim | str
) -> Iterator[Shape]:
    """Runs the block for each window's `sum`, with the coordinates in the output."""
    k.headers.add("window.h")
    image, (batch, lines, out_width, channels) = as_image(x), as_image(k.output).shape
    taps_y, taps_x = two_axes(kernel, 1)
    (stride_y, stride_x), (dilation_y, dilation_x) = two_axes(layer.strides, 1), two_axes(layer.dilations, 1)
    (pad_top, _), (pad_left, _) = two_axes(layer.pads, (0, 0))
    longest = max(1, min(_MAX_RUN, _MAX_RUN_SPAN // int(stride_x)))
    run = ceil_div(out_width, ceil_div(out_width, longest)) if isinstance(out_width, int) else longest
    inner_end = image.shape[2] + pad_left - (ceil_div(out_width, run) - 1) * run * stride_x
    is_fixed = isinstance(inner_end, int) and isinstance(pad_left, int)
    cycles = batch * lines * out_width * ceil_div(channels, LANES) * (taps_y * taps_x // 2 + 3)
    with k.tasks([batch, lines], cycles) as (n, line):
        k.fields(
            "window w",
            **fields,
            cells=_CELL_KINDS[x.dtype.name],
            image=k.pointer(image, [n]),
            height=image.shape[1],
            width=image.shape[2],
            channels=channels,
            y_step=image.strides[1],
            x_step=image.strides[2],
            top=line * stride_y - pad_top,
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
            column, channel = k.named_index("x"), k.named_index("channel")
            yield (n, line, column, channel) if len(x.shape) == 4 else (n, column, channel)


def _counted_cells(layer: layers.AveragePool, x: Operand, at: Shape) -> Dim:
    """What the sum of the window at these coordinates of the output is divided by."""
    counts = []
    for axis, (taps, stride, pads) in enumerate(zip(layer.kernel, layer.strides, layer.pads)):
        counted = layer.counted_pads[axis] if layer.counted_pads else (0, 0)
        start, size = at[1 + axis] * stride - pads[0], x.shape[1 + axis]
        inside = minimum(start + taps, size + counted[1]) - maximum(start, -counted[0])
        counts.append(taps if counted == pads else maximum(inside, 0))
    return product(counts)
