"""Control flow, state, the validator and the text form."""

from dataclasses import replace

import numpy as np
import pytest

from converter import ConverterError
from converter.ir import Builder, Interpreter, Origin, TensorType, format_graph, layers, rewrite, validate
from tests.core.ir.support import assert_close, floats, layer_names, run, trace


def test_branches_may_differ_in_size():
    def choose(b, flag, x):
        (y,) = b.branch(flag, lambda: [b.concat([x, x], 0)], lambda: [b.mul(x, 3)])
        return b.reshape(y, [1, -1])

    x = floats(3)
    graph = trace(choose, np.True_, x, dynamic=True)
    assert_close(run(graph, np.True_, x), [[*x, *x]])
    assert_close(run(graph, np.False_, x), [x * 3])


def test_a_constant_condition_leaves_only_its_branch():
    graph = trace(lambda b, x: b.branch(b.tensor(False, bool), lambda: [x], lambda: [b.mul(x, 3)]), floats(3))
    assert layer_names(graph) == ["Elementwise"]


@pytest.mark.parametrize("rounds", [0, 1, 3])
def test_a_loop_grows_a_value_and_collects_another(rounds):
    def grow(b, limit, x):
        def body(count, grown):
            count = b.add(count, 1)
            return b.elementwise("less", count, limit), count, b.concat([grown, x], 0), b.mul(count, count)

        zero = b.tensor(0, np.int64)
        return b.loop(b.elementwise("less", zero, limit), [zero, x], body)[1:]

    arrays = np.int64(rounds), floats(2)
    grown, squares = run(trace(grow, *arrays), *arrays)
    assert_close(grown, np.tile(floats(2), rounds + 1))
    np.testing.assert_equal(squares, [1, 4, 9][:rounds])


def test_nested_loops_read_tensors_and_sizes_from_outside():
    def total(b, x, weight):
        def add_cell(states, cells):
            return [b.add(states[0], b.div(b.mul(cells[0], weight), x.shape[1]))], []

        def add_row(states, rows):
            (subtotal,), _ = b.scan(add_cell, states, rows)
            return [subtotal], [subtotal]

        return b.scan(add_row, [b.tensor(0, np.float32)], [x], reverse=True)[1][0]

    x = floats(4, 5)
    graph = trace(total, floats(2, 3), np.float32(2), dynamic=True)
    assert_close(run(graph, x, np.float32(2)), 2 * x.mean(1)[::-1].cumsum()[::-1])


def test_state_persists_until_reset():
    def accumulate(b, x):
        before = b.read_state("total", np.ones(1, np.float32))
        b.write_state("total", b.add(before, x))
        return before

    model, inputs = Interpreter(rewrite(trace(accumulate, floats(1)))), {"0": np.float32([2])}
    assert [model.run(inputs)["0"].item() for _ in range(3)] == [1, 3, 5]
    model.reset()
    assert model.run(inputs)["0"].item() == 1


def test_a_size_from_data_becomes_a_number_once_the_data_is_constant():
    graph = trace(lambda b, x: b.reshape(b.nonzero(b.elementwise("relu", x)), [-1]), floats(3))

    def freeze(b, node, inputs):
        return b.constant(np.float32([1, 0, 1])) if isinstance(node.layer, layers.Elementwise) else None

    np.testing.assert_equal(rewrite(graph, freeze).outputs["0"].value, [0, 2])


@pytest.fixture
def named_graph():
    b = Builder()
    x = b.input("data", np.float32, ["n", 3])
    with b.source(Origin("InnerProduct", "fc", ("scores",))):
        y = b.apply(layers.FullyConnected(), x, b.constant(floats(2, 3)))
    with b.source(Origin("Softmax", "last\none")):
        return b.finish({"prob": b.apply(layers.Softmax(1), y)})


def test_the_text_form_keeps_the_sources_names_through_a_rewrite(named_graph):
    assert format_graph(rewrite(named_graph)).splitlines() == [
        "input %data: float32[n, 3]",
        "%fc: float32[n, 2] = FullyConnected() %data <float32[2, 3]>  # InnerProduct 'fc'",
        "%prob: float32[n, 2] = Softmax(axis=1) %fc  # Softmax 'last\\none'",
        "output 'prob' = %prob",
    ]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda graph: replace(graph, nodes=graph.nodes[::-1]), "read before"),
        (lambda graph: replace(graph, nodes=graph.nodes * 2), "assigned twice"),
        (lambda graph: replace(graph, symbols=()), "nothing binds"),
        (lambda graph: setattr(graph.results[0], "type", TensorType(np.int8, [2])) or graph, "shape rule"),
    ],
)
def test_the_validator_finds_damage(named_graph, damage, message):
    with pytest.raises(ConverterError, match=message):
        validate(damage(named_graph))


def test_a_recurrent_layer_decomposes_when_only_a_guard_ties_its_batch_sizes():
    arrays = [floats(*shape) for shape in [(5, 2, 3), (4, 3), (4, 4), (4,), (4,), (2, 4)]]
    b = Builder()
    x, state = b.input("0", np.float32, [5, "n", 3]), b.input("1", np.float32, ["m", 4])
    sequence, _ = layers.RNN().decompose(b, x, *map(b.constant, arrays[1:-1]), state)
    assert_close(run(b.finish({"y": sequence}), arrays[0], arrays[-1]), layers.RNN().evaluate(*arrays)[0])
