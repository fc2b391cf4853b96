"""The inputs and outputs, as model.h declares them and example.c uses them."""

from collections.abc import Iterator

import numpy as np

from converter.ir import Graph, Tensor
from converter.ir.dims import product
from converter_to_c.kernels.dialects import DIALECT
from converter_to_c.spelling import identifiers, string


class Interface:
    """Every field is as wide as a pointer, so Python sees both structures as arrays."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.inputs = dict(zip(identifiers("in", (x.name for x in graph.inputs)), graph.inputs))
        self.outputs = dict(zip(identifiers("out", graph.outputs), graph.outputs.items()))
        self.sizes = dict(zip(graph.symbols, identifiers("dim", (symbol.name for symbol in graph.symbols))))

    def fields(self) -> dict[str, object]:
        """The parts of model.h and example.c."""
        return {"inputs": list(self._declare_inputs()), "outputs": list(self._declare_outputs()), **self._example()}

    def _declare_inputs(self) -> Iterator[str]:
        for field, x in self.inputs.items():
            yield f"const {DIALECT.stored_type(x.dtype)} *{field}; /* {self._describe(x.name, x)} */"
        yield from (f"ptrdiff_t {field};" for field in self.sizes.values())
        if not self.inputs:
            yield "const void *unused;"

    def _declare_outputs(self) -> Iterator[str]:
        for field, (name, y) in self.outputs.items():
            members = f"const {DIALECT.stored_type(y.dtype)} *data; ptrdiff_t shape[{max(y.rank, 1)}];"
            yield f"struct {{ {members} }} {field}; /* {self._describe(name, y)} */"

    def _example(self) -> dict[str, object]:
        """The example's arguments are the sizes, and then a file for each input."""
        fields = [*self.sizes.values(), *self.inputs]
        argument = {field: f"argv[{number}]" for number, field in enumerate(fields, 1)}

        def nbytes(x: Tensor) -> str:
            return DIALECT.index(product(x.shape) * x.dtype.itemsize, lambda symbol: f"inputs.{self.sizes[symbol]}")

        return {
            "argument_count": len(fields) + 1,
            "usage": "".join(f" {field}.bin" if field in self.inputs else f" {field}" for field in fields) or " none",
            "read_sizes": [f"inputs.{field} = atol({argument[field]});" for field in self.sizes.values()],
            "read_inputs": [f"inputs.{f} = read_input({argument[f]}, {nbytes(x)});" for f, x in self.inputs.items()],
            "free_inputs": [f"system_free(inputs.{field});" for field in self.inputs],
            "write_outputs": [
                f'write_output("{f}.bin", outputs.{f}.data, {y.dtype.itemsize}, outputs.{f}.shape, {y.rank});'
                for f, (_, y) in self.outputs.items()
            ],
        }

    def _describe(self, name: str, tensor: Tensor) -> str:
        sizes = [str(size) if isinstance(size, int) else self.sizes.get(size, "dynamic") for size in tensor.shape]  # type: ignore[call-overload]
        text = f"{string(name)}: {tensor.dtype.name}[{', '.join(sizes)}]"
        if (quantization := tensor.quantization) and quantization.axis is None:
            text += f", scale {np.float32(quantization.scales[0])}, zero point {quantization.zero_points[0]}"
        return text
