"""Applies the tables to a graph, round after round, until nothing is left to do."""

from collections.abc import Sequence

from converter.errors import UnsupportedError
from converter.ir import Builder, Graph, Layer, Node, Tensor, layers, rewrite
from converter.quantization.encodings import with_encoding

from .builtin import Builtin, is_dequantized_constant
from .table import EXPORTERS, RULES, Op, Results

_MAX_ROUNDS = 40


def apply_rules(graph: Graph) -> Graph:
    """Leaves only layers that an exporter takes as they are."""
    return _Selector(exports=False).run(graph)


def select_operators(graph: Graph) -> Graph:
    """Leaves only built-in operators, sizes, branches and loops."""
    return _Selector(exports=True).run(graph)


class _Selector:
    def __init__(self, exports: bool) -> None:
        self.exports = exports

    def run(self, graph: Graph) -> Graph:
        for _ in range(_MAX_ROUNDS):
            if not any(map(self._has_work, graph.walk())):
                return graph
            graph = rewrite(graph, self._rewrite)
        raise AssertionError("some rules undo each other")

    def _has_work(self, node: Node) -> bool:
        if _is_final(node):
            return False
        if self.exports:
            return True
        trial = Builder()
        with trial.source(*node.origins):
            return self._rewrite(trial, node, node.inputs) is not None

    def _rewrite(self, b: Builder, node: Node, inputs: Sequence[Tensor]) -> Results | None:
        if _is_final(node):
            return None
        op, operands = _as_op(b, node.layer, inputs)
        if (results := RULES.first_result(b, op, *operands)) is not None:
            return results
        if (results := EXPORTERS.first_result(b if self.exports else Builder(), op, *operands)) is not None:
            return results if self.exports else None
        if (results := node.layer.decompose(b, *inputs)) is not None:
            return results
        raise _refusal(node, inputs)


def _is_final(node: Node) -> bool:
    is_written_as_it_is = isinstance(node.layer, Builtin | layers.Sizes | layers.ReadSizes | layers.If | layers.While)
    return is_written_as_it_is or is_dequantized_constant(node)


def _as_op(b: Builder, layer: Layer, inputs: Sequence[Tensor]) -> tuple[Op[Layer], Sequence[Tensor]]:
    inferred = layer.infer(b.check, *(x.type for x in inputs))
    results = inferred if isinstance(inferred, tuple) else (inferred,)
    if not isinstance(layer, layers.IntegerOperator):
        return Op(layer, results), inputs
    encoded = [with_encoding(b, x, encoding) for x, encoding in zip(inputs, layer.encodings)]
    return Op(layer.layer, results, layer, inputs[0].quantization), [*encoded, *inputs[len(encoded) :]]


def _refusal(node: Node, inputs: Sequence[Tensor]) -> UnsupportedError:
    types = ", ".join(str(x.type) for x in inputs)
    has_doubles = any(x.dtype.name == "float64" for x in inputs)
    way_out = "export the model in float32" if has_doubles else "end the model before it with --output-name"
    return UnsupportedError(
        f"TFLite has no operator for {node.layer.title(*inputs)} on {types}", hint=f"{way_out}, or use --to c"
    )
