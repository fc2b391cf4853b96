"""Branches and loops."""

import numpy as np

from converter.ir import Tensor, TensorType, layers

from ..blocks import write_subgraph
from ..program import Value
from ..table import EXPORTERS
from ..writer import Writer
from .movement import reshape_to


@EXPORTERS.register(layers.If)
def branch(w: Writer, layer: layers.If, condition: Tensor, *captured: Tensor) -> list[Value]:
    then, otherwise = (write_subgraph(w, graph, [], captured) for graph in layer.subgraphs)
    return w.op_all("If", condition, gives=[y.dtype for y in layer.outputs], then_branch=then, else_branch=otherwise)


@EXPORTERS.register(layers.While)
def loop(w: Writer, layer: layers.While, condition: Tensor, *inputs: Tensor) -> list[Value]:
    counters = Tensor(TensorType(np.int64, ()), "round"), Tensor(condition.type, "condition")
    parameters = [Value(x.dtype, x.name, x.type) for x in (*counters, *layer.body.inputs[: layer.carried])]
    body = write_subgraph(w, layer.body, parameters, inputs[layer.carried :])
    limit = w.scalar(np.iinfo(np.int64).max if layer.rounds is None else layer.rounds)
    gives = [y.dtype for y in layer.outputs]
    results = w.op_all("Loop", limit, condition, *inputs[: layer.carried], gives=gives, body=body)
    for index, item in enumerate(layer.body.results[1 + layer.carried :], layer.carried):
        if not item.type.is_static:  # after no rounds, a runtime cannot know the sizes of what it has collected
            rounds = w.op("Gather", w.op("Shape", results[index], gives=np.int64), [0])
            results[index] = reshape_to(w, results[index], w.op("Concat", rounds, item.shape, axis=0))
    return results
