"""Whole graphs: random ones, control flow, state, sizes that are known late, and guards."""

import numpy as np
import pytest

from converter.ir import Builder, Interpreter
from tests.backends.tflite.support import Exported, LiteRt, check, named, trace
from tests.core.ir.support import floats
from tests.support.graphs import assert_same_answers, random_case


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_survive_a_round_trip(seed):
    case = random_case(seed, 10)
    assert_same_answers(case, Exported(case.graph, optimize=seed % 4 > 0).read_back())


@pytest.mark.parametrize("seed", range(100, 140))
def test_random_graphs_in_litert(seed):
    case = random_case(seed, 10)
    data = Exported(case.graph, optimize=seed % 4 > 0).data
    for kernels in ("AUTO", "BUILTIN_REF"):
        assert_same_answers(case, LiteRt(data, kernels))


def test_branches_that_differ_in_size():
    def function(b, condition, x):
        y, same, fixed = b.branch(
            condition,
            lambda: [b.concat([x, x], 0), x, b.tensor([1], np.int32)],
            lambda: [b.reshape(b.add(x, x.size), [x.shape[1], -1]), x, b.tensor([2], np.int32)],
        )
        return b.reshape(y, [y.shape[1], y.shape[0]]), same, fixed

    assert "IF" in check(function, np.True_, floats(2, 3), dynamic=True, also=[[np.False_, floats(4, 5)]]).operators


@pytest.mark.parametrize("start", [0, 1])
def test_a_loop_that_grows_and_collects(start):
    def function(b, limit, x):
        def body(count, grown):
            count = b.add(count, 1)
            return [b.elementwise("less", count, limit), count, b.concat([grown, b.unsqueeze(count, [0])], 0), x, x]

        return b.loop(b.elementwise("greater", limit, 0), [b.tensor(0, np.int64), b.arange(start)], body)

    also = [[np.int64(0), floats(4)], [np.int64(1), floats(3)]]
    assert "WHILE" in check(function, np.int64(3), floats(2), dynamic=True, also=also).operators


def test_a_loop_that_swaps_its_values():
    def function(b, x, y):
        def body(count, first, second):
            return [b.elementwise("less", count, 2), b.add(count, 1), second, first]

        return b.loop(b.tensor(True, bool), [b.tensor(0, np.int32), x, y], body)

    check(function, floats(3), floats(3, seed=1))


def test_sizes_that_are_data():
    def function(b, x, shape):
        rows, columns = b.sizes(shape)
        found = b.nonzero(b.elementwise("greater", x, 0))
        return b.reshape(x, [rows, columns]), b.tensor([rows // 4, found.shape[0] % 3], np.int32)

    check(function, floats(12), np.int32([3, 4]), also=[[-floats(12), np.int32([-1, 2])]])


def test_a_slice_whose_end_is_the_largest_int64():
    def function(b, x, ends):
        return b.slice(x, 0, *b.sizes(ends))

    check(function, floats(5), np.int64([2, 2**63 - 1]), also=[[floats(5), np.int64([-(2**63), -1])]])


def test_state_is_a_variable_in_the_file():
    b = Builder()
    x = b.input("total", np.float32, [2])
    before = b.read_state("total", np.float32([1, 2]))
    b.write_state("total", b.add(before, x))
    graph = b.finish({"before": before})
    exported = Exported(graph)
    assert exported.operators == ["CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ADD", "ASSIGN_VARIABLE"]
    for model in (Interpreter(exported.read_back()), LiteRt(exported.data), LiteRt(exported.data, "BUILTIN_REF")):
        answers = [model.run({"total": np.float32([10, 20])})["before"].tolist() for _ in range(3)]
        assert answers == [[1, 2], [11, 22], [21, 42]]


def test_a_pyramid_takes_only_the_sizes_that_line_up():
    def pyramid(b, x):
        half = b.slice(x, 0, step=2)
        quarter = b.slice(half, 0, step=2)
        return b.add(b.repeat(b.slice(quarter, 0, step=2), 2, 0), quarter), b.add(b.repeat(quarter, 2, 0), half)

    exported = check(pyramid, floats(8), dynamic=True, also=[[floats(7)], [floats(15)], [floats(16)]])
    for size in (1, 2, 3, 4, 5, 6, 9, 12):  # at the first ones, ADD alone would broadcast
        with pytest.raises(RuntimeError):
            LiteRt(exported.data).run(named([floats(size)]))


def test_dimensions_of_one_name_must_be_equal():
    exported = Exported(trace(lambda b, x, y: b.add(x, y), floats(3), floats(3), dynamic=True))
    with pytest.raises(RuntimeError, match="out of bounds"):
        LiteRt(exported.data).run(named([floats(3), floats(1)]))


def test_arithmetic_on_a_reshape_leaves_the_reshaped_tensor_alone():
    def function(b, x):
        shared = b.mul(b.elementwise("sin", x), x)
        return b.elementwise("cos", b.add(b.reshape(shared, [6]), 1)), b.elementwise("cos", shared)

    check(function, floats(2, 3))


def test_sizes_that_rest_on_values_past_32_bits():
    def function(b, bounds):
        start, stop = b.sizes(bounds)
        return b.add(b.arange(stop - start), start)

    exported = check(function, np.int64([2**40, 2**40 + 3]))
    with pytest.raises(RuntimeError, match="out of bounds"):
        LiteRt(exported.data).run(named([np.int64([0, 2**32 + 3])]))


def test_arithmetic_on_a_scalar_leaves_the_size_that_it_came_from_alone():
    def function(b, x, number):
        size = x.shape[0] * 3
        return b.elementwise("neg", b.add(number, size)), b.elementwise("neg", b.tensor([size], np.int64))

    check(function, floats(2), np.int64(5), dynamic=True)
