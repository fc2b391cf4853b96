"""Whole graphs: control flow, state, sizes that are known late, and guards."""

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from converter.ir import Builder, Interpreter, Origin, dims, layers
from tests.backends.onnx.support import Exported, check, named, trace
from tests.core.ir.support import floats
from tests.support.graphs import assert_same_answers, random_case


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs(seed):
    case, optimize = random_case(seed, 12), seed % 4 > 0
    opset = 26 if any(isinstance(node.layer, layers.Bitcast) for node in case.graph.walk()) else None
    assert_same_answers(case, Exported(case.graph, opset=opset, optimize=optimize))


@pytest.mark.parametrize("opset", [11, 18])
def test_branches_that_differ_in_size(opset):
    def function(b, condition, x):
        y, same, fixed = b.branch(
            condition,
            lambda: [b.concat([x, x], 0), x, b.tensor([1], np.int32)],
            lambda: [b.reshape(b.add(x, x.size), [x.shape[1], -1]), x, b.tensor([2], np.int32)],
        )
        return b.reshape(y, [y.shape[1], y.shape[0]]), same, fixed

    check(function, np.True_, floats(2, 3), dynamic=True, also=[[np.False_, floats(4, 5)]], opset=opset)


@pytest.mark.parametrize("opset", [11, 18])
def test_a_loop_that_grows_and_collects(opset):
    def function(b, limit, x):
        def body(count, grown):
            count = b.add(count, 1)
            return [b.elementwise("less", count, limit), count, b.concat([grown, b.arange(grown.size)], 0), x, x]

        return b.loop(b.elementwise("greater", limit, 0), [b.tensor(0, np.int64), b.arange(1)], body)

    check(function, np.int64(3), floats(2), dynamic=True, also=[[np.int64(0), floats(4)]], opset=opset)


@pytest.mark.parametrize("opset", [11, 18])
def test_sizes_that_are_data(opset):
    def function(b, x, shape):
        rows, columns = b.sizes(shape)
        found = b.nonzero(b.elementwise("greater", x, 0))
        return b.reshape(x, [rows, columns]), b.tensor([rows // 4, found.shape[0] % 3], np.int32)

    check(function, floats(12), np.int32([3, 4]), also=[[-floats(12), np.int32([-1, 2])]], opset=opset)


def test_a_resize_in_a_loop_to_sizes_that_are_data():
    def function(b, x, sizes):
        def step(total, items):
            height, width = b.as_sizes(dims.maximum(size, 1) for size in b.sizes(items[0]))
            y = b.apply(layers.Resize((2, 3), (height, width), "linear", "half_pixel"), x)
            return [b.add(total[0], b.reduce("sum", y, range(4)))], []

        return b.scan(step, [b.tensor(0, np.float32)], [sizes])[0][0]

    assert "Loop" in check(function, floats(1, 1, 4, 4), np.int64([[3, 5], [6, 2]])).operators


def test_state_is_an_input_with_a_default():
    b = Builder()
    x = b.input("total", np.float32, [2])
    total = b.add(b.read_state("total", np.float32([1, 2])), x)
    b.write_state("total", total)
    graph = b.finish({"y": total})
    exported, reference = Exported(graph), Interpreter(graph)
    assert [value.name for value in exported.model.graph.output] == ["y", "total_.next"]
    for _ in range(3):
        np.testing.assert_equal(exported.run({"total": floats(2)}), reference.run({"total": floats(2)}))


def test_a_broken_guard_fails_by_name():
    def function(b, x):
        with b.source(Origin("Add", "pyramid")):
            b.check.equal(x.shape[0] % 2, 0, "the length must be even")
        return b.reduce("sum", x, [0]), b.tensor(1, np.int32)

    exported = check(function, floats(4), dynamic=True, also=[[floats(0)]])
    with pytest.raises(Fail, match="Add 'pyramid': the length must be even"):
        exported.run(named([floats(5)]))


def test_the_least_image_size_is_checked_once():
    def function(b, x):
        for _ in range(3):
            x = b.apply(layers.MaxPool((3,), (2,), (1,), ((0, 0),)), x)
        return x

    exported = check(function, floats(1, 1, 15), dynamic=True)
    assert exported.operators.count("Less") == 1
    with pytest.raises(Fail, match=r"smaller than the window \(needs d15 >= 15"):
        exported.run(named([floats(1, 1, 14)]))


def test_a_pyramid_takes_the_sizes_that_the_interpreter_takes():
    def pyramid(b, x):
        half = b.slice(x, 0, step=2)
        quarter = b.slice(half, 0, step=2)
        return b.add(b.repeat(b.slice(quarter, 0, step=2), 2, 0), quarter), b.add(b.repeat(quarter, 2, 0), half)

    exported = check(pyramid, floats(8), dynamic=True, also=[[floats(7)], [floats(15)], [floats(16)]])
    for size in (1, 2, 3, 4, 5, 6, 9, 12):
        with pytest.raises(Fail):  # at the first sizes, ONNX's Add alone would broadcast
            exported.run(named([floats(size)]))


def test_dimensions_of_one_name_must_be_equal():
    exported = Exported(trace(lambda b, x, y: b.concat([x, y], 0), floats(3), floats(3), dynamic=True))
    with pytest.raises(Fail, match="must be equal"):
        exported.run(named([floats(3), floats(1)]))
