"""Axes, shapes and counts that are inputs: one converted model serves every valid value, and refuses the others."""

import numpy as np
import pytest

from tests.frontends.onnx.oracle import assert_agrees, floats, load, one_node

X = floats(2, 1, 3, 1, 4)
CASES = [  # the operator, its options, valid values of its second input, invalid ones
    ("ReduceMean", {"keepdims": 0}, [[0, 2], [-1, 1]], [[0, 5], [2, -3]]),
    ("ReduceLogSumExp", {}, [[0], [-1]], [[-6]]),
    ("Squeeze", {}, [[1], [-2]], [[0], [7]]),
    ("Unsqueeze", {}, [[0, 1], [-1, 3]], [[2, 2], [0, 7]]),
    ("Reshape", {}, [[0, -1, 2, 0], [4, 3, 2, 1], [-1, 0, 0, 2]], [[5, -1, 1, 1], [-2, -12, 1, 1], [-1, -1, 1, 2]]),
    ("Expand", {}, [[1, 5, 1, 2, 4], [2, 1, 3, 0, 1]], [[3, 1, 1, 1, 1]]),
    ("Tile", {}, [[1, 2, 1, 0, 1], [2, 1, 1, 1, 3]], [[1, 1, 1, 1, -1]]),
    ("Pad", {}, [[1, 0, -1, 0, 0, 0, 2, 0, 0, -2]], [[-3, *[0] * 9]]),
    ("CumSum", {"reverse": 1}, [0, 2, -1], [5]),
    ("TopK", {"outputs": 2}, [[1], [4]], [[5], [-1]]),
]


@pytest.mark.parametrize(("operator", "options", "valid", "invalid"), CASES, ids=[case[0] for case in CASES])
def test_second_input_varies(operator, options, valid, invalid):
    model, _ = one_node(operator, [X, valid[0]], opset=18, fed=2, **options)
    assert_agrees(model, *({"x0": X, "x1": np.array(value)} for value in valid))
    converted = load(model)
    for value in invalid:
        with pytest.raises(ValueError, match=f"{operator} 'y0'"):
            converted.run({"x0": X, "x1": np.array(value)})


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_range(dtype):
    runs = [one_node("Range", np.array(bounds, dtype), fed=3) for bounds in ([1, 8, 3], [9, -2, -4], [5, 2, 1])]
    assert_agrees(runs[0][0], *(inputs for _, inputs in runs))
