"""What kernels.h holds for the library's kernels: each layer's parameters, and copies of the code for the busiest."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from converter.ir import Graph, Node
from converter.memory import Streamed
from converter_to_c.firmware.cpus import Cpu
from converter_to_c.firmware.kernels import LibraryKernel
from converter_to_c.kernels.dialects import DIALECT
from converter_to_c.spelling import indented

_Key: TypeAlias = tuple[str, tuple[Any, ...] | None]

_LEAST_BYTES_FOR_COPIES, _SHARE_OF_WEIGHTS = 5000, 0.12
_LEAST_SHARE_OF_TIME = 0.005
_OPERATIONS_PER_OUTPUT = 40  # Requantizing one output takes about as long as so many operations of its sum.

_LAYERS_PER_SHARED_KERNEL = 2  # The shared kernel is larger than copies for so many layers.

_ROW_PARAMETERS = "const void *constants, image input, void *output, int32_t first, int32_t last, void *scratch"
_PARAMETERS = {
    "conv_s8": _ROW_PARAMETERS,
    "depthwise_s8": _ROW_PARAMETERS,
    "binary_s8": "const void *tables, const void *first, const void *second, void *output, int32_t count",
    "lstm_s8": "const void *constants, const void *input, const void *first_hidden, const void *first_cells, "
    "void *output, void *hidden, void *cells, void *scratch",
}
"""Of the kernels whose headers have their bodies as `<function>_inline`."""


class LibraryFunctions:
    def __init__(self, graph: Graph, cpu: Cpu) -> None:
        self.headers: set[str] = set()
        self._specialized = _busiest(graph, cpu)
        self._names: dict[_Key, str] = {}
        self._counts: Counter[str] = Counter()
        self.lines: list[str] = []

    def call(self, kernel: LibraryKernel, arguments: Sequence[str]) -> str:
        """The arguments are those after the parameters."""
        self.headers.add(kernel.header)
        key = kernel.function, kernel.params
        if kernel.params is None:
            return f"{kernel.function}({', '.join(arguments)})"
        if key not in self._names:
            self._counts[kernel.function] += 1
            self._names[key] = f"{kernel.function}_{self._counts[kernel.function]}"
            self.lines += self._define(self._names[key], kernel, kernel.params)
        if key in self._specialized:
            return f"{self._names[key]}({', '.join(arguments)})"
        return f"{kernel.function}(&{self._names[key]}_params, {', '.join(arguments)})"

    def _define(self, name: str, kernel: LibraryKernel, params: tuple[Any, ...]) -> Iterator[str]:
        yield ""
        yield f"static const {kernel.function}_params {name}_params = {{"
        yield from indented(f"{field}," for field in _fields(params))
        yield "};"
        if (kernel.function, params) in self._specialized:
            parameters = _PARAMETERS[kernel.function]
            arguments = re.findall(r"\w+(?=,|$)", parameters)
            yield ""
            yield f"KERNEL void {name}({parameters}) {{"
            yield f"    {kernel.function}_inline(&{name}_params, {', '.join(arguments)});"
            yield "}"


def every_node(graph: Graph) -> Iterator[Node]:
    """With those inside subgraphs and streams."""
    for node in graph.walk():
        yield from (stage.node for stage in node.layer.stream.stages) if isinstance(node.layer, Streamed) else [node]


def _busiest(graph: Graph, cpu: Cpu) -> set[_Key]:
    """The layers that get a copy of their kernel. The more flash the weights take, the more is spent on copies."""
    costs: Counter[_Key] = Counter()
    constants = {x: int(x.type.nbytes) for node in every_node(graph) for x in node.inputs if x.value is not None}
    for node in every_node(graph):
        if isinstance(kernel := node.layer, LibraryKernel) and kernel.function in _PARAMETERS:
            costs[kernel.function, kernel.params] += kernel.operations + _OPERATIONS_PER_OUTPUT * int(
                kernel.results[0].size
            )
    count = int(max(_LEAST_BYTES_FOR_COPIES, _SHARE_OF_WEIGHTS * sum(constants.values())) / cpu.kernel_bytes)
    busiest = {key for key, cost in costs.most_common(count) if cost >= _LEAST_SHARE_OF_TIME * costs.total()}
    others = Counter(function for function, _ in costs.keys() - busiest)
    return busiest | {key for key in costs if others[key[0]] <= _LAYERS_PER_SHARED_KERNEL}


def _fields(structure: Any) -> list[str]:
    """C sets the fields that are left out to zero."""
    return [f".{name} = {_literal(value)}" for name, value in structure._asdict().items() if _literal(value) != "0"]


def _literal(value: Any) -> str:
    if hasattr(value, "_asdict"):
        return f"{{{', '.join(_fields(value)) or 0}}}"
    if isinstance(value, tuple):
        return f"{{{', '.join(map(_literal, value))}}}"
    if isinstance(value, float):
        return DIALECT.literal(np.array(value, np.float32))
    return value if isinstance(value, str) else str(math.trunc(value))
