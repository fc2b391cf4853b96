"""Sequences and optionals inside a graph, and loops that collect values whose size is found in each round."""

import numpy as np
import pytest

from converter import ConverterError
from tests.frontends.onnx.oracle import assert_agrees, floats, load, parse

NUMBERS = {name: np.array(value) for name, value in {"zero": 0, "one": 1, "two": 2, "last": -1, "yes": True}.items()}


def runs(*lengths):
    return [{"x": floats(2, length, 3), "i": np.array(index)} for length in lengths for index in (0, -2)]


def model(body, outputs="y", **weights):
    return parse(f"(float[2, n, 3] x, int64 i) => ({outputs}) {{ {body} }}", **NUMBERS, **weights)


@pytest.mark.parametrize(
    "split",
    [
        "SplitToSequence<axis = 0>(x)",
        "SplitToSequence<axis = 1>(x)",
        "SplitToSequence<axis = 1, keepdims = 0>(x)",
        "SplitToSequence<axis = 1>(x, two)",
        "SplitToSequence<axis = 1, keepdims = 0>(x, one)",
        "SplitToSequence<axis = -1>(x, two)",
        "SplitToSequence<axis = 2, keepdims = 0>(x, one)",
        "SplitToSequence<axis = 2, keepdims = 0>(x, sizes)",
        "SequenceConstruct(x, x, x)",
    ],
)
def test_reading_and_editing(split):
    body = f"""s = {split}
        count = SequenceLength(s)
        item = SequenceAt(s, i)
        negated = Neg(item)
        longer = SequenceInsert(s, negated, one)
        shorter = SequenceErase(longer, i)
        first = SequenceAt(shorter, zero)
        rest = SequenceErase(shorter)
        y = SequenceAt(rest, last)"""
    assert_agrees(model(body, "y, count, item, first", sizes=np.array([1, 2])), *runs(3, 4))


def appending(item, join, start="SequenceEmpty<dtype = 1>()"):
    return f"""start = {start}
        shape = Shape(x)
        n = Gather(shape, one)
        all = Loop(n, yes, start) <body = body (int64 k, bool go, seq(float) list) => (bool again, seq(float) longer) {{
            again = Identity(go)
            {item}
            longer = SequenceInsert(list, item)
        }}>
        y = ConcatFromSequence<{join}>(all)"""


ROW = "item = Gather<axis = 1>(x, k)"
PREFIX = """axes = Constant<value_ints = [1]>() begin = Constant<value_ints = [0]>()
    end = Add(k, axes) item = Slice(x, begin, end, axes)"""


@pytest.mark.parametrize(
    "body",
    [
        appending(ROW, "axis = 0, new_axis = 1"),
        appending(ROW, "axis = -1, new_axis = 1"),
        appending(ROW, "axis = 1"),
        appending(PREFIX, "axis = 1"),
        appending(PREFIX.replace("item =", "part =") + " item = Transpose<perm = [1, 0, 2]>(part)", "axis = 0"),
        appending("before = SequenceAt(list, last) item = Add(before, x)", "axis = 1", "SequenceConstruct(x)"),
        appending("item = ReduceSum<keepdims = 0>(x)", "axis = 0, new_axis = 1"),
        """s = SplitToSequence<axis = 1>(x, two)
        t = SequenceMap(s, x) <body = body (float[2, ?, 3] a, float[2, n, 3] b) => (float[2, ?, 3] c) {
            c = Concat<axis = 1>(a, b) }>
        y = ConcatFromSequence<axis = 1>(t)""",
        """s = SequenceConstruct(x, x)
        t = SequenceMap(s, s) <body = body (float[2, n, 3] a, float[2, n, 3] b) => (float[2, n, 3] c) { c = Mul(a, b) }>
        y = ConcatFromSequence<axis = 2>(t)""",
        """c = Less(i, zero)
        s = If(c) <then_branch = one () => (seq(float) a) { a = SequenceEmpty() },
                   else_branch = other () => (seq(float) b) { b = SplitToSequence<axis = 1>(x) }>
        t = SequenceInsert(s, x)
        y = ConcatFromSequence<axis = 1>(t)""",
        "o = Optional(x) has = OptionalHasElement(o) got = OptionalGetElement(o) y = Where(has, got, x)",
    ],
)
def test_sequences_in_loops_and_branches(body):
    assert_agrees(model(body), *runs(1, 3))


def test_items_of_different_sizes_cannot_be_stacked():
    with pytest.raises(Exception, match="differ in size along axis 1"):
        load(model(appending(PREFIX, "axis = 0, new_axis = 1"))).run(runs(3)[0])


def test_a_sequence_is_no_output_and_no_operand_of_other_operators():
    with pytest.raises(ConverterError, match="only tensors, not sequences"):
        load(model("y = SequenceConstruct(x)"))
    with pytest.raises(ConverterError, match="cannot take the seq"):
        load(model("s = SequenceConstruct(x) y = Neg(s)"))


def test_a_loop_collects_values_whose_size_data_decides():
    graph = """(bool[n, 4] x) => (y) {
        shape = Shape(x)
        n = Gather(shape, zero)
        y = Loop(n, yes) <body = body (int64 k, bool go) => (bool again, int64[1, ?] places) {
            again = Identity(go)
            row = Gather(x, k)
            places = NonZero(row)
        }>
    }"""
    two_each = np.array([[1, 0, 1, 0], [0, 0, 1, 1], [1, 1, 0, 0]], bool)
    assert_agrees(parse(graph, **NUMBERS), {"x": two_each}, {"x": np.eye(4, dtype=bool)})
    with pytest.raises(Exception, match="changes its shape between rounds"):
        load(parse(graph, **NUMBERS)).run({"x": np.tri(4, dtype=bool)})
