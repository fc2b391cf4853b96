"""Writes the nodes of one subgraph as records, and those of its branches and loops as further subgraphs."""

from collections.abc import Sequence

import numpy as np

from converter.errors import explained
from converter.formats.tflite.model_records import TensorRecord
from converter.ir import Graph, Node, Symbol, TensorType, layers

from .builtin import Builtin
from .sizes import SIZE, SizeWriter, type_of_symbol
from .writer import ModelWriter, Writer

_KEEP_THE_SCALE = {
    "BROADCAST_TO", "CONCATENATION", "GATHER", "MAXIMUM", "MAX_POOL_2D", "MINIMUM", "MIRROR_PAD", "PADV2", "REDUCE_MAX",
    "REDUCE_MIN", "RESHAPE", "RESIZE_NEAREST_NEIGHBOR", "REVERSE_V2", "SELECT_V2", "SLICE", "STRIDED_SLICE", "TOPK_V2",
    "TRANSPOSE",
}  # fmt: skip
"""Operators that only move or choose stored values. Kernels demand one scale on all of their data."""
_UPDATED_IN_PLACE = ("float32", "int32", "int64", "int8", "bool")


class Block:
    """One subgraph in the making."""

    def __init__(self, model: ModelWriter, name: str) -> None:
        self.w = Writer(model, name)
        self.sizes = SizeWriter(self.w)

    def write(self, graph: Graph) -> list[TensorRecord]:
        """Adds the nodes of `graph`, whose inputs have their records, and returns its results."""
        self.sizes.check([*self.sizes.bind_to_shapes(graph.symbols, graph.inputs), *graph.guards_after[None]])
        for node in graph.nodes:
            self.w.layer_name = node.name
            with explained(str(node.origins[0]) if node.origins else ""):
                self.w.records.update(zip(node.outputs, self._write_node(node), strict=True))
                self.sizes.bind_to_shapes(node.layer.defines, node.outputs)
                self.sizes.check(graph.guards_after[node])
        return [self.w.record_of(y) for y in graph.results]

    def own(self, result: TensorRecord) -> TensorRecord:
        """`result` as a tensor that can be one more output: no constant, no input and no other output."""
        subgraph = self.w.subgraph
        is_taken = result.data is not None or result in subgraph.inputs or result in subgraph.outputs
        return self.w.copy(result, result.quantization) if is_taken else result

    def take(self, type: TensorType, name: str) -> TensorRecord:
        """One more input."""
        self.w.subgraph.inputs.append(self.w.declare(type, name))
        return self.w.subgraph.inputs[-1]

    def take_inputs(self, graph: Graph, outer_symbols: Sequence[Symbol]) -> None:
        """A subgraph sees nothing of the one around it, so the sizes that it needs are inputs too."""
        for x in graph.inputs:
            self.w.records[x] = self.take(x.type, x.name)
        for symbol in outer_symbols:
            self.sizes.bind(symbol, self.take(type_of_symbol(symbol), symbol.name))

    def _write_node(self, node: Node) -> Sequence[TensorRecord]:
        w, inputs = self.w, [self.w.record_of(x) for x in node.inputs]
        match node.layer:
            case layers.Sizes() as layer:
                return [self.sizes.tensor(layer)]
            case layers.ReadSizes(names):
                self.sizes.bind_to_elements(names, inputs[0])
                return []
            case layers.Dequantize(quantization):
                return [w.op("DEQUANTIZE", w.encoded(inputs[0], quantization), gives=node.outputs[0].type)]
        outputs = [w.declare(y.type, y.name) for y in node.outputs]
        match node.layer:
            case Builtin() as operator:
                self._write_builtin(operator, inputs, outputs)
            case layers.If() as branch:
                self._write_branch(branch, inputs, outputs)
            case layers.While() as loop:
                self._write_loop(loop, inputs, outputs)
        return outputs

    def _write_builtin(self, layer: Builtin, inputs: list[TensorRecord], outputs: list[TensorRecord]) -> None:
        result = outputs[0]
        if layer.encodings:
            result.quantization = layer.results[0].quantization
            inputs = [self.w.encoded(x, encoding) if encoding else x for x, encoding in zip(inputs, layer.encodings)]
        elif layer.code in _KEEP_THE_SCALE and result.dtype in (np.int8, np.uint8, np.int16):
            computed = [x for x in inputs if x.dtype == result.dtype and x.data is None]
            scale = computed[0].quantization if computed else result.quantization
            result.quantization = scale if scale and scale.axis is None else None
            inputs = [self.w.encoded(x, result.quantization) if x.dtype == result.dtype else x for x in inputs]
        self.w.add(layer.code, inputs, outputs, **dict(layer.options))

    def _write_branch(self, layer: layers.If, inputs: list[TensorRecord], outputs: list[TensorRecord]) -> None:
        symbols = sorted(layer.then.outer_symbols | layer.otherwise.outer_symbols, key=repr)
        options = {}
        for name, graph in ("then", layer.then), ("else", layer.otherwise):
            block = Block(self.w.model, f"{self.w.layer_name}/{name}")
            block.take_inputs(graph, symbols)
            for result in block.write(graph):
                block.w.subgraph.outputs.append(block.own(result))
            options[f"{name}_subgraph_index"] = block.w.index
        self.w.add("IF", [*inputs, *map(self.sizes.value_of, symbols)], outputs, **options)

    def _write_loop(self, layer: layers.While, inputs: list[TensorRecord], outputs: list[TensorRecord]) -> None:
        """WHILE carries everything, in this order: the condition, the body's inputs, outer sizes, what is collected."""
        w, name = self.w, self.w.layer_name
        symbols = sorted(layer.body.outer_symbols, key=repr)
        collected = layer.outputs[layer.carried :]
        fills_in = layer.rounds not in (None, 0) and all(type.dtype.name in _UPDATED_IN_PLACE for type in collected)

        body = Block(w.model, f"{name}/body")
        body.take(TensorType(bool, ()), "condition")
        body.take_inputs(layer.body, symbols)
        unchanged = body.w.subgraph.inputs[1 + layer.carried :]
        results = body.write(layer.body)
        following, items = results[: 1 + layer.carried], results[1 + layer.carried :]
        first = [*inputs, *map(self.sizes.value_of, symbols)]
        stacks = []
        if collected:
            first += [self._empty_stack(type, fills_in) for type in collected]
            stacks = body.collect(items, collected, fills_in)
            if fills_in:
                first.append(w.integers([0]))
        if layer.body.symbols or (collected and not fills_in):
            # LiteRT takes a value that grows from 0 to 1 for one of fixed size, unless the body has a dynamic tensor.
            flag = body.w.op("RESHAPE", following[0], body.w.integers([1]), gives=TensorType(bool, [1]))
            body.w.op("WHERE", flag, gives=TensorType(np.int64, [Symbol("count"), 1]))
        for parameter, result in zip(body.w.subgraph.inputs, [*following, *unchanged, *stacks], strict=True):
            body.w.subgraph.outputs.append(result if result is parameter else body.own(result))

        test = Writer(w.model, f"{name}/condition")
        test.subgraph.inputs = [_like(x, x.name) for x in body.w.subgraph.inputs]
        test.subgraph.outputs = [test.copy(test.subgraph.inputs[0], None)]

        last = [_like(x, "") for x in body.w.subgraph.inputs]
        start = len(following) + len(unchanged)
        last[1 : len(following)] = outputs[: layer.carried]
        last[start : start + len(collected)] = outputs[layer.carried :]
        w.add("WHILE", first, last, cond_subgraph_index=test.index, body_subgraph_index=body.w.index)

    def _empty_stack(self, type: TensorType, fills_in: bool) -> TensorRecord:
        """Zeros for all rounds if their number is known, and otherwise for none."""
        shape = type.shape if fills_in else (0, *type.shape[1:])
        zero = self.w.constant(np.zeros([1] * type.rank, type.dtype), quantization=type.quantization)
        return self.w.op("BROADCAST_TO", zero, self.sizes.vector(shape), gives=type.with_shape(shape))

    def collect(self, items: Sequence[TensorRecord], types: Sequence[TensorType], fills_in: bool) -> list[TensorRecord]:
        """In a loop's body: takes the stacks so far and perhaps the round's number, and returns their next values."""
        w = self.w
        stacks = [self.take(type, "collected") for type in types]
        number = self.take(SIZE, "round") if fills_in else None
        following = []
        for item, stack, type in zip(items, stacks, types):
            row_type = type.with_shape((1, *type.shape[1:]))
            row = w.op("EXPAND_DIMS", w.encoded(item, type.quantization), w.integers(0), gives=row_type)
            if number is None:
                following.append(w.op("CONCATENATION", stack, row, gives=type, axis=0))
            else:
                place = w.op(
                    "PAD",
                    number,
                    w.constant(np.array([[0, type.rank - 1]], np.int32)),
                    gives=SIZE.with_shape([type.rank]),
                )
                following.append(w.op("DYNAMIC_UPDATE_SLICE", stack, row, place, gives=type))
        if number is not None:
            following.append(w.op("ADD", number, w.integers([1]), gives=SIZE, fused_activation_function="NONE"))
        return following


def _like(x: TensorRecord, name: str) -> TensorRecord:
    return TensorRecord(name, x.dtype, x.shape, x.dynamic_axes, x.quantization)
