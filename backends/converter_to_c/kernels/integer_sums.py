"""Kernels that compute vectors of 32-bit sums, and the ways in which those reach the output."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from converter.codegen import Operand, Value, collapsed, head_of
from converter.ir import Array, Checks, Dim, DType, Shape, Tensor, TensorType, broadcasting, layers
from converter.ir.dims import ceil_div, minimum, product
from converter_to_c.kernels.lanes import vector_loops
from converter_to_c.kernels.packing import in_whole_panels
from converter_to_c.kernels.tuned import TunedKernel
from converter_to_c.kernels.writer import LANES, Packing, VectorWriter, value_of

BITS_ROUNDED_UP = {"half_up": 63, "twice": 31, "half_away": 0}
"""For each rounding in integers, the bits of the shift after which halves go up."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IntegerSums(TunedKernel):
    """Its output is the sums as int32, unless one of these two fields says otherwise."""

    requantize: layers.Requantize | None = None
    """Narrows the sums. Its multiplier and shift are then the kernel's last two inputs."""
    gives_floats: bool = False

    @property
    def knows_channels(self) -> bool:
        """Whether each position along the last axis can be requantized by a factor of its own."""
        return True

    @property
    def takes_epilogue(self) -> bool:
        return self.gives_floats

    def output_type(self, shape: Shape) -> TensorType:
        if self.requantize:
            return TensorType(self.requantize.dtype, shape)
        return TensorType(np.float32 if self.gives_floats else np.int32, shape)

    def store_sums(self, k: VectorWriter, at: Shape, group: Dim = 0, groups: int = 1) -> None:
        """Stores the kernel's variable `total`. The last coordinate of `at` counts within the group."""
        *leading, column = at
        at = (*leading, group * (k.output.shape[-1] // groups) + column)
        if self.gives_floats:
            k.finish(at, Value("to_floats(total)", np.dtype(np.float32)))
            return
        address = k.pointer(k.output, at, written=True)
        if not self.requantize:
            k.line(f"store_integers({address}, count, total);")
            return
        k.headers.add("integers.h")
        result = _requantized(k, self.requantize, ChannelTables(k, group, column, groups))
        limits = f"{self.requantize.low}, {self.requantize.high}"
        if self.requantize.dtype.itemsize == 1:
            k.line(f"store_bytes_within({address}, count, {result}, {limits});")
        else:
            k.line(f"store_shorts({address}, count, clamp_integers({result}, {limits}));")


class ChannelTables(NamedTuple):
    """Reads constants that have a value for each output channel, at the channels of the current vector."""

    k: VectorWriter
    group: Dim
    column: Dim
    groups: int

    def padded(self, values: Array) -> Array:
        return in_whole_panels(values, int(self.k.output.shape[-1]), self.groups)

    def pointer(self, name: str, table: Array) -> str:
        return self.k.advanced(self.k.packed(name, Packing(table)), self.group * table.shape[-1] + self.column)

    def integers(self, name: str, values: Array) -> str:
        if values.size == 1:
            return f"splat_integer({values.item()})"
        return f"load_integers({self.pointer(name, self.padded(values.astype(np.int32)))}, LANES)"


def _requantized(k: VectorWriter, layer: layers.Requantize, tables: ChannelTables) -> str:
    """The result may not be clamped yet."""
    multiplier, shift = map(value_of, head_of(k.step)[1][-2:])
    limits = f"{layer.zero_point}, {layer.low}, {layer.high}"
    if layer.rounding == "float64":
        factors = np.ldexp(multiplier.astype(np.float64), -shift.astype(np.int64))
        if factors.size == 1:
            table = k.packed("factors", Packing(np.full(LANES, factors.item())))
        else:
            table = tables.pointer("factors", tables.padded(factors))
        return f"requantize_in_doubles(total, {table}, {limits})"
    if layer.rounding == "half_up" and multiplier.size == shift.size == 1 and multiplier == 1 and 2 <= shift <= 31:
        return f"requantize_by_shift(total, {shift.item()}, {layer.zero_point})"
    k.line(f"const int_vec multiplier = {tables.integers('multipliers', multiplier)};")
    if layer.rounding == "twice" and is_below_half(multiplier, shift):
        k.line(f"const int_vec shift = {tables.integers('shifts', np.maximum(shift.astype(np.int32) - 32, 0))};")
        return f"requantize(total, multiplier, shift, {layer.zero_point}, {layer.low})"
    k.line(f"const int_vec shift = {tables.integers('shifts', shift)};")
    return f"requantize_by_lanes(total, multiplier, shift, {BITS_ROUNDED_UP[layer.rounding]}, {limits})"


def is_below_half(multiplier: Array, shift: Array) -> bool:
    """Nearly all factors are, and only those are rounded on whole vectors."""
    return bool(np.all((multiplier == 0) | ((multiplier > 0) & (shift > 31))))


@dataclass(frozen=True, eq=False, repr=False)
class _ElementwiseSums(IntegerSums):
    @property
    def knows_channels(self) -> bool:
        return False

    @property
    def works_in_place(self) -> bool:
        return True

    def write(self, k: VectorWriter, *inputs: Operand) -> None:
        k.step = collapsed(k.step, min_rank=1)
        with vector_loops(k, k.output.shape, product(k.output.shape) // 2) as at:
            self.write_total(k, at, *k.step.inputs)
            self.store_sums(k, at)

    def write_total(self, k: VectorWriter, at: Shape, *inputs: Operand) -> None:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class GivenSums(_ElementwiseSums):
    """Only requantizes its int32 input."""

    def infer(self, check: Checks, x: TensorType, *scaling: TensorType) -> TensorType:
        return self.output_type(x.shape)

    def title(self, *inputs: Tensor) -> str:
        return "Requantize"

    def write_total(self, k: VectorWriter, at: Shape, *inputs: Operand) -> None:
        k.line(f"const int_vec total = {k.load_integers(inputs[0], at)};")


class OperandScaling(NamedTuple):
    """(x - zero_point) * 2**gained_bits * multiplier / 2**shift, rounded twice, for a factor of at most a half."""

    zero_point: int
    gained_bits: int = 0
    multiplier: int = 2**30
    shift: int = 30


@dataclass(frozen=True, eq=False, repr=False)
class ByteArithmetic(_ElementwiseSums):
    """Adds, subtracts or multiplies two 8-bit tensors, after it has scaled each."""

    function: str
    scalings: tuple[OperandScaling, OperandScaling]

    def infer(self, check: Checks, x: TensorType, y: TensorType, *scaling: TensorType) -> TensorType:
        return self.output_type(broadcasting.combine(check, [x.shape, y.shape]))

    def title(self, *inputs: Tensor) -> str:
        return f"{layers.Elementwise(self.function).title(*inputs[:2])}, {inputs[0].dtype}"

    def write_total(self, k: VectorWriter, at: Shape, *inputs: Operand) -> None:
        k.headers.add("integers.h")
        for name, x, (zero_point, gained_bits, multiplier, shift) in zip(("left", "right"), inputs, self.scalings):
            k.line(f"int_vec {name} = {_less(k.load_integers(x, at), zero_point)};")
            if multiplier == 2**30 and shift - 30 <= gained_bits:  # This factor is a power of two, and nothing rounds.
                if shift - 30 < gained_bits:
                    k.line(f"{name} *= 1 << {gained_bits - (shift - 30)};")
            else:
                factor = f"splat_integer({multiplier}), splat_integer({max(shift - 32, 0)})"
                k.line(f"{name} = scale_rounding_twice({name} * (1 << {gained_bits}), {factor}, 1);")
        operator = {"add": "+", "sub": "-", "mul": "*"}[self.function]
        k.line(f"const int_vec total = left {operator} right;")


@dataclass(frozen=True, eq=False, repr=False)
class ByteLinearSum(_ElementwiseSums):
    """x * factors[0] + y * factors[1] + offset, of two 8-bit tensors. Only the whole sum needs to fit 32 bits."""

    factors: tuple[int, int]
    offset: int

    def infer(self, check: Checks, x: TensorType, y: TensorType, *scaling: TensorType) -> TensorType:
        return self.output_type(broadcasting.combine(check, [x.shape, y.shape]))

    def title(self, *inputs: Tensor) -> str:
        return f"{'Add' if self.factors[1] >= 0 else 'Sub'}, {inputs[0].dtype}"

    def write_total(self, k: VectorWriter, at: Shape, *inputs: Operand) -> None:
        for name, x, factor in zip(("left", "right"), inputs, self.factors):
            k.line(f"const bit_vec {name} = (bit_vec){k.load_integers(x, at)} * {factor % 2**32}u;")
        k.line(f"const int_vec total = (int_vec)(left + right + {self.offset % 2**32}u);")


@dataclass(frozen=True, eq=False, repr=False)
class ByteSum(IntegerSums):
    """Sums 8-bit values less their zero point, over neighbouring axes that come before the last."""

    axes: tuple[int, ...]
    zero_point: int

    def infer(self, check: Checks, x: TensorType, *scaling: TensorType) -> TensorType:
        return self.output_type(tuple(1 if axis in self.axes else size for axis, size in enumerate(x.shape)))

    def title(self, *inputs: Tensor) -> str:
        return f"Sum, {inputs[0].dtype}"

    def write(self, k: VectorWriter, x: Operand, *scaling: Operand) -> None:
        *outer, channels = k.output.shape
        with (
            k.tasks([*outer, ceil_div(channels, LANES)], product(x.shape) // LANES) as (*at, part),
            k.lanes(channels, part * LANES, minimum((part + 1) * LANES, channels)) as lane,
        ):
            k.line("int_vec total = {0};")
            with k.loops([x.shape[axis] for axis in self.axes]) as cell:
                summed = dict(zip(self.axes, cell))
                source = (*(summed.get(axis, index) for axis, index in enumerate(at)), lane)
                k.line(f"total = add_wrapping(total, {_less(k.load_integers(x, source), self.zero_point)});")
            self.store_sums(k, (*at, lane))


def _less(text: str, number: int) -> str:
    if number == 0:
        return text
    return f"{text} - {number}" if number > 0 else f"{text} + {-number}"


def is_byte(dtype: DType) -> bool:
    return dtype in (np.int8, np.uint8)
