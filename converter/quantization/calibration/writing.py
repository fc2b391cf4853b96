"""Writes the quantized graph in QDQ form."""

from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Graph, Node, Tensor, layers, rewrite
from converter.quantization.calibration.fitting import Simulation, constant_encoding
from converter.quantization.encodings import Encoding
from converter.quantization.qdq.support import encoded_inputs


def write_qdq(simulation: Simulation) -> Graph:
    plan, encodings = simulation.plan, simulation.encodings
    twins: dict[Tensor, Tensor] = {}  # of the floats that integer layers read

    def operand(b: Builder, old: Tensor, new: Tensor) -> Tensor:
        if old.value is not None:
            return _through(b, new, constant_encoding(plan, old.value))
        if old in plan.stored or old not in encodings:
            return new
        if old not in twins:
            twins[old] = _through(b, new, encodings[old])
        return twins[old]

    def write(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if node not in plan.integer:
            return None
        if weights := simulation.weights.get(node):
            steps = b.constant(weights.steps, node.inputs[1].name, weights.quantization)
            bias = b.constant(weights.bias.astype(np.float32), node.inputs[2].name if node.inputs[2:] else "")
            operands = [operand(b, node.inputs[0], inputs[0]), b.apply(layers.Dequantize(weights.quantization), steps)]
            operands.append(bias)
        else:
            operands = [operand(b, old, new) for old, new in zip(encoded_inputs(node), inputs)]
            operands += inputs[len(operands) :]
        (old,), y = node.outputs, b.apply(node.layer, *operands)
        y.name = old.name
        return _through(b, y, encodings[old]) if old in plan.stored else y

    return rewrite(plan.graph, write)


def _through(b: Builder, x: Tensor, encoding: Encoding) -> Tensor:
    stored = b.apply(layers.Quantize(encoding.quantization, encoding.dtype), x)
    return b.apply(layers.Dequantize(encoding.quantization), stored)
