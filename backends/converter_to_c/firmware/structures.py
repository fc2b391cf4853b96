"""The structures that the kernels in c/ take, field for field. The headers say what each field means."""

from typing import Literal, NamedTuple


class Window(NamedTuple):
    height: int
    width: int
    channels: int
    out_width: int
    kernel_height: int = 1
    kernel_width: int = 1
    stride_y: int = 1
    stride_x: int = 1
    dilation_y: int = 1
    dilation_x: int = 1
    pad_top: int = 0
    pad_left: int = 0


class Encoding(NamedTuple):
    zero_point: int = 0
    low: int = 0
    high: int = 0
    has_large_factor: bool = False


class Factor(NamedTuple):
    multiplier: int
    shift: int


class ConvS8(NamedTuple):
    w: Window
    outputs: int
    is_unsigned: bool
    input_zero_point: int
    weights_zero_point: int
    result: Literal["ROUNDS_TWICE", "ROUNDS_AS_FLOAT64", "KEEPS_SUMS"]
    has_tile: bool
    out: Encoding


class DepthwiseS8(NamedTuple):
    w: Window
    is_unsigned: bool
    input_zero_point: int
    out: Encoding


class PoolS8(NamedTuple):
    w: Window
    is_unsigned: bool
    is_average: bool
    low: int
    high: int


class SumPixelsS8(NamedTuple):
    width: int
    channels: int
    is_unsigned: bool
    start: int


class BinaryS8(NamedTuple):
    multiplies: bool
    period: int
    result: Factor
    out: Encoding


class CurveS16(NamedTuple):
    is_tanh: bool
    whole_bits: int


class RequantizeWide(NamedTuple):
    channels: int
    input_bytes: int
    output_bytes: int
    out: Encoding


class LstmS8(NamedTuple):
    steps: int
    batch: int
    inputs: int
    units: int
    from_input: tuple[Factor, ...]
    from_hidden: tuple[Factor, ...]
    cell_exponent: int
    cell_low: int
    cell_high: int
    to_hidden: Factor
    out: Encoding


class ConvF32(NamedTuple):
    w: Window
    outputs: int
    low: float
    high: float


class PoolF32(NamedTuple):
    w: Window
    is_average: bool
