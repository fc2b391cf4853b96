"""The rule for the integer LSTM. Its other forms decompose into layers that have kernels of their own."""

import numpy as np

from converter.ir import Tensor, TensorType, layers
from converter.quantization.recurrent import LstmScales, described_lstm
from converter_to_c.firmware import packing
from converter_to_c.firmware.cpus import Cpu
from converter_to_c.firmware.integer_operators import as_factor
from converter_to_c.firmware.kernels import LibraryKernel
from converter_to_c.firmware.structures import Encoding, LstmS8
from converter_to_c.firmware.windows import has_fixed_sizes
from converter_to_c.processor import Site
from converter_to_c.selection.operands import are_constant, value_of


def lstm(
    cpu: Cpu, site: Site, layer: layers.IntegerLstm, x: Tensor, hidden: Tensor, cell: Tensor, *constants: Tensor
) -> tuple[Tensor, ...] | None:
    if not has_fixed_sizes(x) or not are_constant(*constants):
        return None
    described = described_lstm(site.b, layer, constants)
    scales = LstmScales(described)
    reals = [*scales.from_input(), *scales.from_hidden(), scales.to_unprojected()]
    factors = tuple(factor for real in reals if (factor := as_factor(float(real))))
    if len(factors) < len(reals):
        return None
    (steps, batch, inputs), units, out = map(int, x.shape), int(hidden.shape[-1]), described.unprojected
    encoding = Encoding(out.zero_point, out.low, out.high, factors[8].shift < 1)
    cell_range = scales.exponent, scales.state_range.low, scales.state_range.high

    # Each array is [units, gates, ...], so that one call of the innermost loop gives the four gates of a unit.
    weights, recurrence, bias = (
        np.stack([value_of(gate) for gate in constants[start : start + 4]], 1).astype(np.int64) for start in (0, 4, 8)
    )
    biases = np.hstack(
        [bias - described.input.zero_point * weights.sum(2), -described.hidden.zero_point * recurrence.sum(2)]
    )
    parts = (packing.in_chunks(matrix.reshape(4 * units, -1), cpu.chunk) for matrix in (weights, recurrence))
    chunks = np.concatenate(list(parts), 1)
    kernel = LibraryKernel(
        function="lstm_s8",
        header="lstm_s8.h",
        params=LstmS8(steps, batch, inputs, units, factors[:4], factors[4:8], *cell_range, factors[8], encoding),
        results=(TensorType(np.int8, (steps, batch, units)), hidden.type, cell.type),
        caption=layer.title(),
        operations=2 * steps * batch * (weights.size + recurrence.size),
        scratch=8 * units + chunks[0, :, 0].size,
    )
    return site.b.apply_all(kernel, x, hidden, cell, site.b.constant(packing.joined(biases.astype(np.int32), chunks)))
