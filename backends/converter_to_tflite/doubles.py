"""The one computation in float64 that TFLite has an operator for."""

from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Graph, Node, Tensor, TensorType, layers, rewrite

from .builtin import builtin
from .operators.common import MAX_RANK

_FLOOR = layers.Elementwise("floor")


def recognize_floor_division(graph: Graph) -> Graph:
    """
    Given:  floor(x / y) in float64, where x and y are float32 values
    Result: FLOOR_DIV(x, y), whose kernel divides in float64
    """

    def recognize(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if node.layer != layers.Cast(np.dtype(np.float32)) or inputs[0].rank > MAX_RANK:
            return None
        floor = b.producer(inputs[0])
        division = b.producer(floor.inputs[0]) if floor and floor.layer == _FLOOR else None
        if division is None or division.layer != layers.Elementwise("div"):
            return None
        x, y = (_as_float32(b, operand) for operand in division.inputs)
        return builtin(b, "FLOOR_DIV", x, y, gives=TensorType(np.float32, inputs[0].shape)) if x and y else None

    has_candidates = any(node.layer == _FLOOR and node.inputs[0].dtype == np.float64 for node in graph.walk())
    return rewrite(graph, recognize) if has_candidates else graph


def _as_float32(b: Builder, wide: Tensor) -> Tensor | None:
    if wide.value is not None:
        narrow = wide.value.astype(np.float32)
        return b.constant(narrow) if np.array_equal(narrow, wide.value) else None
    node = b.producer(wide)
    return (
        node.inputs[0] if node and isinstance(node.layer, layers.Cast) and node.inputs[0].dtype == np.float32 else None
    )
