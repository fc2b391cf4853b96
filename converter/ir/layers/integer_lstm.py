"""The plain LSTM of integer models."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Dim
from converter.ir.layer import FixedAxes
from converter.ir.types import DType, Quantization, TensorType

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor


@dataclass(frozen=True, eq=False, repr=False)
class IntegerLstm(FixedAxes):
    """An int8 LSTM with 16-bit gates and cells, over a sequence [steps, batch, inputs].

    After the sequence come the first hidden state and cell, and then four input weights, four recurrent weights and
    four biases, each for the input, forget, cell and output gates. It gives the outputs and the last two states.
    """

    DTYPES: ClassVar[tuple[DType, ...]] = tuple(map(np.dtype, ["int8", "int8", "int16", *["int8"] * 8, *["int32"] * 4]))

    weight_scales: tuple[float, ...]
    input: Quantization
    hidden: Quantization
    """As the recurrent weights read it."""
    cell: Quantization
    output: Quantization
    cell_clip: float = 0.0

    def infer(self, check: Checks, *inputs: TensorType) -> tuple[TensorType, ...]:
        has_types = tuple(x.dtype for x in inputs) == self.DTYPES
        check.that(has_types and len(self.weight_scales) == 8, "its inputs are not those of an int8 LSTM")
        x, hidden, cell, *parts = inputs
        check.that(x.rank == 3 and hidden.rank == 2, f"cannot run on {x} with the state {hidden}")
        (steps, batch, size), units = x.shape, hidden.shape[1]
        shapes = [*[(batch, units)] * 2, *[(units, size)] * 4, *[(units, units)] * 4, *[(units,)] * 4]
        for part, shape in zip([hidden, cell, *parts], shapes):
            check.same_shape(part.shape, shape, "a state, a weight or a bias")
        return (
            TensorType(np.int8, (steps, batch, units)),
            TensorType(np.int8, hidden.shape),
            TensorType(np.int16, cell.shape),
        )

    def decompose(self, b: Builder, x: Tensor, hidden: Tensor, cell: Tensor, *parts: Tensor) -> tuple[Tensor, ...]:
        from converter.quantization import recurrent  # The arithmetic is written with the builder.

        with np.errstate(all="ignore"):  # What overflows in a table saturates.
            lstm = recurrent.described_lstm(b, self, parts)
            y, last = recurrent.lstm_steps(b, lstm, x, b.concat(parts[:4], 0), [hidden, cell])
        return y, *last

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return 8 * outputs[0].size * (inputs[0].shape[2] + inputs[1].shape[1])

    def title(self, *inputs: Tensor) -> str:
        return "LSTM, int8"
