"""Branches, loops and resource variables."""

import numpy as np

from tests.frontends.tflite.writer import Graph

from .draw import generator


def small_graph(d, shape):
    graph = Graph()
    return graph.returning(
        graph.op(d.choice(["ADD", "MUL"]), graph.op("TANH", graph.input(shape)), d.values(shape[-1:]))
    )


@generator
def branch(d):
    x, shape = d.operand((1, 2, 3), fixed_axes=range(3))
    condition = d.input(np.array([True]).reshape(d.choice([[], [1]])))
    d.further_runs.append({condition.name: np.zeros(condition.shape, bool)})
    branches = {"then_subgraph_index": small_graph(d, shape), "else_subgraph_index": small_graph(d, shape)}
    return d.op("IF", condition, x, out="float32", **branches)


@generator
def loop(d):
    x, shape = d.operand((1, 2, 3), fixed_axes=range(3))
    grows = d.chance(0.3)
    test, body = Graph(), Graph()
    count, _ = test.input([], "int32"), test.input([-1, *shape[1:]] if grows else shape)
    test.returning(test.op("GREATER", count, 0, out="bool"))
    count, value = body.input([], "int32"), body.input(test.inputs[1].shape)
    changed = body.op("TANH", body.op("ADD", value, body.op("CAST", count, out="float32")))
    body.returning(body.op("SUB", count, 1), body.op("CONCATENATION", value, changed, axis=0) if grows else changed)
    trips = d.either(d.randint(0, 3), computed=0.7)
    return d.op("WHILE", trips, x, cond_subgraph_index=test, body_subgraph_index=body, out=["int32", "float32"])


@generator
def composite(d):
    x, shape = d.operand((1, 2, 3), fixed_axes=range(3))
    attributes = np.zeros(4, np.uint8)
    meaning = small_graph(d, shape)
    return d.op(
        "STABLEHLO_COMPOSITE", x, name="any", decomposition_subgraph_index=meaning, composite_attributes=attributes
    )


@generator
def resource_variable(d):
    shape, name = d.ints(d.randint(0, 2), 1, 3), f"total{len(d.inputs)}"
    x = d.input(d.values(shape))
    d.repeat_runs()

    def handle(graph):
        return graph.op("VAR_HANDLE", out="resource", container="", shared_name=name)

    def add_to_total(graph, variable, value):
        total = graph.op("ADD", graph.op("READ_VARIABLE", variable, out="float32"), value)
        graph.op("ASSIGN_VARIABLE", variable, total, out=[])
        return total

    start = Graph()
    start.op("ASSIGN_VARIABLE", handle(start), d.values(shape), out=[])
    d.op("CALL_ONCE", init_subgraph_index=start, out=[])
    variable = handle(d.graph)
    outputs = [add_to_total(d.graph, variable, x)]
    if d.chance():
        adding, idle = Graph(), Graph()
        adding.returning(add_to_total(adding, adding.input([], "resource"), adding.input(shape)))
        idle.input([], "resource")
        idle.returning(idle.op("NEG", idle.input(shape)))
        is_positive = d.op("GREATER", d.op("SUM", d.op("RESHAPE", x, [-1]), [0], keep_dims=False), 0.0, out="bool")
        branches = {"then_subgraph_index": adding, "else_subgraph_index": idle}
        outputs.append(d.op("IF", is_positive, variable, x, out="float32", **branches))
    return [*outputs, d.op("READ_VARIABLE", variable, out="float32")]
