import numpy as np

from converter.ir import Builder, Interpreter, rewrite, validate
from converter.ir.layer import as_tuple


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def trace(function, *arrays, dynamic=False):
    """The graph of `function(b, *tensors)`, with inputs like `arrays`; `dynamic` frees every size above 1."""
    b = Builder()
    shapes = [[f"d{size}" if dynamic and size > 1 else size for size in array.shape] for array in arrays]
    results = function(b, *(b.input(str(i), array.dtype, shapes[i]) for i, array in enumerate(arrays)))
    return b.finish({str(i): result for i, result in enumerate(as_tuple(results))})


def run(graph, *arrays):
    """The graph's answer, which a rewritten copy must give too."""
    answers = []
    for version in (graph, rewrite(graph)):
        validate(version)
        answers.append(list(Interpreter(version).run({str(i): x for i, x in enumerate(arrays)}).values()))
    np.testing.assert_equal(*answers)
    return answers[0] if len(answers[0]) > 1 else answers[0][0]


def compute(function, *arrays, dynamic=False):
    return run(trace(function, *arrays, dynamic=dynamic), *arrays)


def layer_names(graph):
    return [type(node.layer).__name__ for node in graph.nodes]


def assert_close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)
