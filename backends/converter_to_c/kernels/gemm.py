"""Convolutions and matrix products, through gemm.h."""

from dataclasses import dataclass, replace

import numpy as np

from converter.codegen import Operand, Value
from converter.ir import Array, Checks, Dim, Shape, Tensor, TensorType, layers
from converter.ir.dims import ceil_div, product
from converter.ir.windows import Pads
from converter.memory import View, contiguous_strides
from converter_to_c.kernels.gemm_loops import Weighted, input_steps, multiplied, padding_fields
from converter_to_c.kernels.integer_sums import IntegerSums
from converter_to_c.kernels.packing import PANEL, WORD
from converter_to_c.kernels.rows import write_padded_copy
from converter_to_c.kernels.tiling import GemmSizes, choose_tiling
from converter_to_c.kernels.tuned import TunedKernel, has_dense_rows
from converter_to_c.kernels.writer import VectorWriter, value_of

FEW_CHANNELS = 4
"""An image with so few is read where it lies, even if its channels come first or it has padding."""
_SUM = Value("sum", np.dtype(np.float32))


@dataclass(frozen=True, eq=False, repr=False)
class _FloatGemm(TunedKernel):
    @property
    def takes_epilogue(self) -> bool:
        return True

    def reads_strided(self, position: int, view: View) -> bool:
        is_thin = position == 0 and len(view.shape) <= 4 and view.shape[-1] in range(FEW_CHANNELS + 1)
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
    """A layer with constant weights, without its bias. Only a 2-D convolution may have padding."""

    layer: Weighted
    is_sparse: bool = False
    """Whether the input is likely to have many zeros, which are then skipped. It cannot have padding."""

    def infer(self, check: Checks, x: TensorType, weights: TensorType) -> TensorType:
        return self.layer.infer(check, x, weights)

    def title(self, *inputs: Tensor) -> str:
        return self.layer.title(*inputs)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return self.layer.flops(inputs, outputs)

    def write(self, k: VectorWriter, x: Operand, weights: Operand) -> None:
        filters, groups = value_of(weights), _groups(self.layer)
        fields: dict[str, Dim | str] = {**input_steps(self.layer, x, k.output, filters.shape)}
        fields["depth_step"], runs = x.strides[-1] * WORD, _channels_last(filters)
        if isinstance(self.layer, layers.Conv) and _is_padded(self.layer):
            fields |= padding_fields(k, self.layer, x)
        elif x.strides[-1] == 1 and fields.get("tap_x_step") == runs.shape[-1] * WORD:
            fields |= {"taps_x": 1, "tap_x_step": 0}  # The taps along a line read neighbouring numbers.
            runs = runs.reshape(*runs.shape[:-2], -1)
        with multiplied(k, x, runs, groups, fields, is_sparse=self.is_sparse) as (group, (*at, column)):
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
        steps = input_steps(self.layer, x, k.output, filters.shape) | {"depth_step": WORD}
        if self._merges_taps:
            steps |= {"taps_x": 1, "tap_x_step": 0}
        runs, steps["weight_zero_point"] = self._signed_runs(filters)
        weight_sums = filters.reshape(len(filters), -1).sum(1, np.int64) - self.zero_points[1] * filters[0].size
        # The second row is for the processors that take each byte of the input as 128 less.
        biases = [(value_of(bias) - zero * weight_sums) for zero in (input_zero_point, input_zero_point - 128)]
        with multiplied(k, x, runs, groups, steps, biases=np.stack(biases).astype(np.int32)) as (group, at):
            total = "(int_vec)sum"
            if self.is_corrected:
                place = [*[0] * len(rest[0].shape[1:]), group * (len(filters) // groups) + at[-1]]
                total = f"subtract_wrapping({total}, {k.load_integers(rest[0], place)})"
            k.line(f"const int_vec total = {total};")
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
        return _is_padded(self.layer) or self._run_length(filters) % WORD != 0

    def _pads(self, rank: int) -> Pads:
        return ((0, 0), *self.layer.pads, (0, 0)) if isinstance(self.layer, layers.Conv) else ((0, 0),) * rank

    def _padded_shape(self, shape: Shape) -> Shape:
        return tuple(size + before + after for size, (before, after) in zip(shape, self._pads(len(shape))))


def _groups(layer: Weighted) -> int:
    return layer.groups if isinstance(layer, layers.Conv) else 1


def _is_padded(layer: Weighted) -> bool:
    return isinstance(layer, layers.Conv) and set(layer.pads) != {(0, 0)}


def _channels_last(filters: Array) -> Array:
    return np.moveaxis(filters, 1, -1)
