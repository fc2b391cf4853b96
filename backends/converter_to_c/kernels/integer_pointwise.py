"""Any pointwise integer operator, as one loop over its exact arithmetic. For 8 bits that is mostly one table."""

from dataclasses import dataclass

import numpy as np

from converter.codegen import Operand, Value, collapsed
from converter.ir import Builder, Checks, Graph, Node, Tensor, TensorType, layers
from converter.ir.dims import product
from converter_to_c.kernels.tuned import TunedKernel
from converter_to_c.kernels.writer import KernelWriter, Packing


@dataclass(frozen=True, eq=False, repr=False)
class IntegerPointwise(TunedKernel):
    operator: layers.IntegerOperator

    @property
    def uses_vectors(self) -> bool:
        return False

    @property
    def works_in_place(self) -> bool:
        return True

    def infer(self, check: Checks, *inputs: TensorType) -> TensorType:
        return self.operator.infer(check, *inputs)

    def title(self, *inputs: Tensor) -> str:
        return self.operator.title(*inputs)

    def fits(self, *inputs: Tensor) -> bool:
        """Whether the arithmetic has nothing but pointwise layers and tables."""
        nodes = self._on_one_element(*inputs).nodes
        return all(node.outputs[0].rank == 0 and (node.layer.is_pointwise or _is_look_up(node)) for node in nodes)

    def write(self, k: KernelWriter, *inputs: Operand) -> None:
        k.step, arithmetic = collapsed(k.step), self._on_one_element(*inputs)
        shape = k.output.shape

        def value_of(tensor: Tensor) -> Value:
            return values[tensor] if tensor.value is None else k.constant(tensor.value, tensor.dtype)

        with k.tasks(shape[:-1], product(shape)) as outer, k.loops(shape[-1:]) as inner:
            at = (*outer, *inner)
            values = {tensor: k.load(x, at) for tensor, x in zip(arithmetic.inputs, k.step.inputs)}
            for node in arithmetic.nodes:
                if node.layer.is_pointwise:
                    values[node.outputs[0]] = k.pointwise(node.layer, list(map(value_of, node.inputs)))
                    continue
                table, index = node.inputs
                assert table.value is not None
                place = k.dialect.cast(values[index], np.dtype(f"u{index.dtype.itemsize}"))
                values[node.outputs[0]] = k.let(f"{k.packed('table', Packing(table.value))}[{place}]", table.dtype)
            k.store(k.output, at, value_of(arithmetic.results[0]))

    def _on_one_element(self, *inputs: Tensor | Operand) -> Graph:
        b = Builder()
        encoded = enumerate(zip(inputs, self.operator.encodings))
        scalars = [b.input(str(number), x.dtype, (), encoding) for number, (x, encoding) in encoded]
        return b.finish({"": self.operator.decompose(b, *scalars)})


def _is_look_up(node: Node) -> bool:
    """Whether it reads a constant table that has an entry for every value of the index's type."""
    if not isinstance(node.layer, layers.Gather):
        return False
    table, index = node.inputs
    return table.value is not None and table.shape == (256**index.dtype.itemsize,)
