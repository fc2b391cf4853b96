"""The processors that the backend writes for."""

from dataclasses import replace

from converter.ir import layers
from converter_to_c.processor import Processor, Registers
from converter_to_c.selection import convolutions, floats, integer_operators, integers

PLAIN = Processor()
"""Standard C for any compiler, an element at a time."""

VECTORS = Processor(
    composite_kernels={
        layers.IntegerOperator: integer_operators.integer_operator,
        layers.LocalResponseNorm: floats.local_response,
        layers.Resize: floats.resize,
        layers.Softmax: floats.softmax,
    },
    kernels={
        layers.AveragePool: floats.average_pool,
        layers.Cast: integers.cast_sums,
        layers.Conv: convolutions.convolution,
        layers.ConvTranspose: convolutions.transposed_convolution,
        layers.Elementwise: integers.corrected_sums,
        layers.FullyConnected: floats.fully_connected,
        layers.IntegerProduct: integers.integer_product,
        layers.MatMul: floats.matrix_product,
        layers.MaxPool: floats.max_pool,
        layers.Pad: floats.pad,
        layers.Reduce: floats.reduce,
        layers.Requantize: integers.requantize,
    },
    has_vectors=True,
    has_threads=True,
)
"""Desktops, servers and phones. One package serves them all: the C compiler's flags choose the instruction set."""

_V8_ON_X86 = Registers(15, 4, loads_come_first=True)

WEBASSEMBLY = replace(VECTORS, has_threads=False, has_clock=False, max_lanes=4, narrow_registers=_V8_ON_X86)
"""WebAssembly with 128-bit SIMD, on one thread. It needs nothing from its host."""
