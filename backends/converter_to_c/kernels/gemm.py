"""Convolutions and matrix products, through gemm.h."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from converter.codegen import Compute, Operand, Value, head_of
from converter.ir import Array, Checks, Dim, Shape, Tensor, TensorType, layers
from converter.ir.broadcasting import merge_axes
from converter.ir.dims import ceil_div, product
from converter.ir.windows import Pads
from converter.memory import View, contiguous_strides
from converter_to_c.kernels.integer_sums import ChannelTables, IntegerSums
from converter_to_c.kernels.packing import PANEL, WORD, as_image, packed_weights, two_axes
from converter_to_c.kernels.rows import write_padded_copy
from converter_to_c.kernels.tiling import GemmSizes, choose_tiling
from converter_to_c.kernels.tuned import TunedKernel, has_dense_rows
from converter_to_c.kernels.writer import VectorWriter, value_of

Weighted: TypeAlias = layers.Conv | layers.FullyConnected

_FEW_CHANNELS = 4  # An image with so few is read where it lies, even if its channels come first.
_WORD_KINDS = {"float32": "FLOAT_WORDS", "uint8": "UINT8_WORDS", "int8": "INT8_WORDS"}
_SUM = Value("sum", np.dtype(np.float32))


@dataclass(frozen=True, eq=False, repr=False)
class _FloatGemm(TunedKernel):
    @property
    def takes_epilogue(self) -> bool:
        return True

    def reads_strided(self, position: int, view: View) -> bool:
        is_thin = position == 0 and len(view.shape) <= 4 and view.shape[-1] in range(_FEW_CHANNELS + 1)
        return has_dense_rows(view) or is_thin


@dataclass(frozen=True, eq=False, repr=False)
class ComputedGemm(_FloatGemm):
    """A MatMul of two operands that the model computes."""

    def infer(self, check: Checks, left: TensorType, right: TensorType) -> TensorType:
        return layers.MatMul().infer(check, left, right)

    def title(self, *inputs: Tensor) -> str:
        return layers.MatMul().title(*inputs)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return layers.MatMul().flops(inputs, outputs)

    def write(self, k: VectorWriter, left: Operand, right: Operand) -> None:
        k.headers.add("gemm.h")
        *batch, rows, columns = k.output.shape
        depth = left.shape[-1]
        tiling = choose_tiling(k, GemmSizes(rows, columns, terms=depth, depth=depth))
        counts = [*batch, ceil_div(rows, tiling.chunk), ceil_div(columns, tiling.panels * PANEL)]
        with k.tasks(counts, product(k.output.shape) * depth // 32) as (*at, chunk, block):
            k.fields(
                "gemm p",
                input=k.pointer(left, [*at, 0, 0]),
                weights=k.pointer(right, [*at, 0, 0]),
                rows=rows,
                columns=columns,
                x_step=left.strides[-2] * WORD,
                taps_y=1,
                taps_x=1,
                depth=depth,
                depth_step=left.strides[-1] * WORD,
                panel_step=PANEL,
                term_step=right.strides[-2],
                **tiling.fields,
            )
            with k.macro(f"MULTIPLY(p, {k.index(chunk * tiling.chunk)}, {tiling.chunk}, {k.index(block)}"):
                k.finish([*at, k.named_index("row"), k.named_index("column")], _SUM)


@dataclass(frozen=True, eq=False, repr=False)
class PackedGemm(_FloatGemm):
    """A layer with constant weights, without its bias. A convolution has no padding."""

    layer: Weighted

    def infer(self, check: Checks, x: TensorType, weights: TensorType) -> TensorType:
        return self.layer.infer(check, x, weights)

    def title(self, *inputs: Tensor) -> str:
        return self.layer.title(*inputs)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return self.layer.flops(inputs, outputs)

    def write(self, k: VectorWriter, x: Operand, weights: Operand) -> None:
        filters, groups = value_of(weights), _groups(self.layer)
        steps = _steps(self.layer, x, k.output, filters.shape) | {"depth_step": x.strides[-1] * WORD}
        with _multiplied(k, x, _channels_last(filters), groups, steps) as (group, (*at, column)):
            k.finish([*at, group * (len(filters) // groups) + column], _SUM)


@dataclass(frozen=True, eq=False, repr=False)
class ByteGemm(IntegerSums):
    """The sums of an 8-bit `IntegerProduct`, whose weights and bias are constant.

    It multiplies four unsigned bytes of the input by four signed weights at a time. The bias makes up for the input's
    zero point, so padding must hold that: such an input is first copied into scratch memory.
    """

    layer: Weighted
    zero_points: tuple[int, int]
    is_corrected: bool = False
    """Whether a fourth input has a number for each column to subtract, as a zero point found at run time needs."""

    @property
    def writes_strided(self) -> bool:
        return True

    def infer(self, check: Checks, x: TensorType, weights: TensorType, *constants: TensorType) -> TensorType:
        operands = (TensorType(np.int32, operand.shape) for operand in (x, weights))
        return self.output_type(self.layer.infer(check, *operands).shape)

    def title(self, *inputs: Tensor) -> str:
        return f"{self.layer.title(*inputs[:2])}, {inputs[0].dtype}"

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return self.layer.flops(inputs[:2], outputs)

    def scratch_bytes(self, *inputs: TensorType) -> Dim:
        x, weights = inputs[:2]
        return product(self._padded_shape(x.shape)) + WORD if self._copies_input(weights.shape) else 0

    def write(self, k: VectorWriter, x: Operand, weights: Operand, bias: Operand, *rest: Operand) -> None:
        filters, groups = value_of(weights), _groups(self.layer)
        input_zero_point = self.zero_points[0] - int(np.iinfo(x.dtype).min)
        if self._copies_input(filters.shape):
            assert k.step.scratch
            shape = self._padded_shape(x.shape)
            copy = replace(k.step.scratch, shape=shape, strides=contiguous_strides(shape))
            write_padded_copy(k, x, copy, self._pads(len(shape)), input_zero_point)
            x = copy
        steps = _steps(self.layer, x, k.output, filters.shape) | {"depth_step": WORD}
        if self._merges_taps:
            steps |= {"taps_x": 1, "tap_x_step": 0}
        runs, steps["weight_zero_point"] = self._signed_runs(filters)
        weight_sums = filters.reshape(len(filters), -1).sum(1, np.int64) - self.zero_points[1] * filters[0].size
        # The second row is for the processors that take each byte of the input as 128 less.
        biases = [(value_of(bias) - zero * weight_sums) for zero in (input_zero_point, input_zero_point - 128)]
        with _multiplied(k, x, runs, groups, steps) as (group, at):
            tables = ChannelTables(k, group, at[-1], groups)
            table = np.stack([tables.padded(row.astype(np.int32)) for row in biases])
            address = f"{tables.pointer('bias', table)} + QUADS_ARE_SIGNED * {table[0].size}"
            offset = f"load_integers({address}, LANES)"
            if self.is_corrected:
                place = [*[0] * len(rest[0].shape[1:]), group * (len(filters) // groups) + at[-1]]
                offset = f"subtract_wrapping({offset}, {k.load_integers(rest[0], place)})"
            k.line(f"const int_vec offset = {offset};")
            k.line("const int_vec total = add_wrapping((int_vec)sum, offset);")
            self.store_sums(k, at, group, groups)

    @property
    def _merges_taps(self) -> bool:
        """Whether the taps along a line read neighbouring bytes, which then fill words together."""
        return isinstance(self.layer, layers.Conv) and self.layer.groups == 1 and self.layer.dilations[-1] == 1

    def _signed_runs(self, filters: Array) -> tuple[Array, int]:
        """The weights as int8 [output, run, byte], and their zero point. A run is padded to whole words."""
        zero_point = self.zero_points[1]
        if filters.dtype == np.uint8:
            filters, zero_point = (filters ^ np.uint8(128)).view(np.int8), zero_point - 128
        if zero_point and int(filters.min()) - zero_point >= -128 and int(filters.max()) - zero_point <= 127:
            filters, zero_point = filters - np.int8(zero_point), 0
        length = int(self._run_length(filters.shape))
        runs = _channels_last(filters).reshape(len(filters), -1, length)
        return np.pad(runs, [(0, 0), (0, 0), (0, -length % WORD)], constant_values=zero_point), zero_point

    def _run_length(self, filters: Shape) -> Dim:
        """How many neighbouring bytes of the input a filter reads."""
        return filters[1] * filters[-1] if self._merges_taps else filters[1]

    def _copies_input(self, filters: Shape) -> bool:
        """The last word of a run may reach past the input's end, which only the scratch memory has room for."""
        is_padded = isinstance(self.layer, layers.Conv) and set(self.layer.pads) != {(0, 0)}
        return is_padded or self._run_length(filters) % WORD != 0

    def _pads(self, rank: int) -> Pads:
        return ((0, 0), *self.layer.pads, (0, 0)) if isinstance(self.layer, layers.Conv) else ((0, 0),) * rank

    def _padded_shape(self, shape: Shape) -> Shape:
        return tuple(size + before + after for size, (before, after) in zip(shape, self._pads(len(shape))))


def _groups(layer: Weighted) -> int:
    return layer.groups if isinstance(layer, layers.Conv) else 1


def _channels_last(filters: Array) -> Array:
    return np.moveaxis(filters, 1, -1)


@contextmanager
def _multiplied(
    k: VectorWriter, x: Operand, filters: Array, groups: int, steps: dict[str, Dim]
) -> Iterator[tuple[Dim, Shape]]:
    """Runs the block for each `sum`, with its group and coordinates. The last coordinate counts within the group.

    The filters are [output, *taps, depth].
    """
    k.headers.add("gemm.h")
    per_word, channels = WORD // x.dtype.itemsize, x.shape[-1] // groups
    rows, columns, terms = product(k.output.shape[:-1]), len(filters) // groups, filters[0].size // per_word
    sizes = GemmSizes(rows, columns, terms, ceil_div(channels, per_word), groups)
    tiling = choose_tiling(k, sizes, sums_rows=steps.get("weight_zero_point", 0) != 0)
    blocks = -(-columns // (tiling.panels * PANEL))
    packed = packed_weights(k, filters.reshape(groups, columns, *filters.shape[1:]), blocks * tiling.panels)
    cycles = rows * groups * -(-columns // PANEL) * (terms // 2 + 4)
    with k.tasks([groups, ceil_div(rows, tiling.chunk), blocks], cycles) as (group, chunk, block):
        k.fields(
            "gemm p",
            words=_WORD_KINDS[x.dtype.name],
            input=k.pointer(x, [*[0] * len(x.shape[1:]), group * channels]),
            weights=k.advanced(packed, group * blocks * tiling.panels * terms * PANEL * per_word),
            rows=rows,
            columns=columns,
            depth=filters.shape[-1] // per_word,
            **steps,
            panel_step=terms * PANEL,
            term_step=PANEL,
            **tiling.fields,
            packed=1,
            prefetch=int(tiling.prefetch),
        )
        with k.macro(f"MULTIPLY(p, {k.index(chunk * tiling.chunk)}, {tiling.chunk}, {k.index(block)}"):
            k.step = _with_rows_merged(k.step)
            yield group, (*k.unravel(k.named_index("row"), k.output.shape[:-1]), k.named_index("column"))


def _steps(layer: Weighted, x: Operand, y: Operand, filters: Shape) -> dict[str, Dim]:
    """The fields of `gemm` that lead from row to row and from tap to tap, with steps in bytes."""
    fields: dict[str, Dim] = {"taps_y": 1, "taps_x": 1}
    sizes, strides = y.shape[:-1], x.strides[:-1]
    if isinstance(layer, layers.Conv):
        image, down, across, _ = as_image(x).strides
        (stride_y, stride_x), (gap_y, gap_x) = two_axes(layer.strides, 1), two_axes(layer.dilations, 1)
        sizes, strides = as_image(y).shape[:-1], (image, down * stride_y, across * stride_x)
        fields["taps_y"], fields["taps_x"] = two_axes(filters[2:], 1)
        fields |= {"tap_y_step": down * gap_y, "tap_x_step": across * gap_x} if product(filters[2:]) != 1 else {}
    sizes, (strides,) = merge_axes(sizes, [strides])
    if len(sizes) > 1:
        fields |= {"height": sizes[-2], "width": sizes[-1]}
    fields |= dict(zip(("x_step", "y_step", "image_step"), strides[::-1]))
    return {name: size * x.dtype.itemsize if name.endswith("step") else size for name, size in fields.items()}


def _with_rows_merged(step: Compute) -> Compute:
    """The same step, where the epilogue's operands and the output have as few axes before the last as they can."""
    count, shape = len(head_of(step)[1]), step.outputs[0].shape
    operands = (*step.inputs[count:], *step.outputs)
    strides = [operand.strides_within(len(shape)) for operand in operands]
    sizes, merged = merge_axes(shape[:-1], [each[:-1] for each in strides])
    *extras, output = (
        replace(operand, shape=(*sizes, shape[-1]), strides=(*leading, old[-1]))
        for operand, leading, old in zip(operands, merged, strides)
    )
    return replace(step, inputs=(*step.inputs[:count], *extras), outputs=(output,))
