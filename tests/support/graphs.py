"""Random graphs over all layers, with inputs for them: `@given(cases())`, or `random_case(seed, steps)`.

Values stay near 1, and layers that jump (floor, ArgReduce, a comparison) read only values that no arithmetic has
rounded, so two correct implementations agree to `assert_same_answers`.
"""

import random
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from converter.ir import Builder, Graph, Interpreter, Origin, Symbol, format_graph
from tests.support.random_layers import EXACT_STEPS, JUMPING_STEPS, ROUNDING_STEPS, Draw

ALL_STEPS = (*EXACT_STEPS, *ROUNDING_STEPS, *JUMPING_STEPS)


@dataclass(frozen=True, repr=False)
class Case:
    graph: Graph
    sizes: list[dict[Symbol, int]]
    runs: list[dict[str, np.ndarray]]
    """Inputs at each of `sizes`, to be run in order through one model."""

    def __repr__(self):
        return f"sizes {self.sizes}\n{format_graph(self.graph)}"


def cases(max_steps=12, steps=ALL_STEPS, dynamic=True):
    """A case with fewer steps is the start of one with more, so failures shrink."""
    seeds, counts = st.integers(0, 2**32), st.integers(1, max_steps)
    return st.builds(random_case, seeds, counts, st.just(steps), st.just(dynamic))


def random_case(seed, count, steps=ALL_STEPS, dynamic=True):
    d = Draw(Builder(), random.Random(seed), np.random.default_rng(seed))
    b, shape = d.b, _input_shape(d, dynamic and d.chance(0.4))
    d.tensors += [b.input(f"x{index}", np.float32, shape) for index in range(d.pick(1, 1, 2))]
    exact = list(d.tensors)
    sizes = [{dim: d.between(*_RANGES[dim.name]) for dim in exact[0].shape if isinstance(dim, Symbol)} for _ in "12"]
    d.sizes = sizes
    unread = {}
    for index in range(count):
        step = d.pick(*steps)
        pool = exact if step in JUMPING_STEPS else d.tensors
        x = pool[-1] if d.chance(0.75) else d.pick(*pool)
        with b.source(Origin(step.__name__, f"{step.__name__}{index}")):
            y = step(d, x)
        if y is not None and y.value is None and y not in d.tensors:
            y.name = f"t{index}"
            unread.pop(x, None)
            unread[y] = None
            d.tensors.append(y)
            if x in exact and step in EXACT_STEPS:
                exact.append(y)
    outputs = [*unread, d.pick(*d.tensors)] if d.chance(0.3) or not unread else unread
    graph = b.finish({f"y{index}": tensor for index, tensor in enumerate(outputs)})
    return Case(graph, sizes, [{x.name: d.floats(d.shape_at(x, at)) for x in graph.inputs} for at in sizes])


_RANGES = {"n": (1, 3), "h": (4, 9), "w": (4, 9)}


def _input_shape(d, dynamic):
    names = ["h", "w", "h"][: d.pick(1, 2, 2, 2, 2, 2, 3)]
    batch, *sizes = (name if dynamic and d.chance(0.7) else d.between(*_RANGES[name]) for name in ["n", *names])
    channels = d.pick(1, 2, 3, 4, 6)
    return [batch, channels, *sizes] if d.channel_axis == 1 else [batch, *sizes, channels]


def assert_same_answers(case, model, tolerance=2e-4):
    """`model`, a graph or anything with `run`, gives the answers that the interpreter gives for the case's graph."""
    reference, model = Interpreter(case.graph), Interpreter(model) if isinstance(model, Graph) else model
    for inputs in case.runs:
        expected, actual = reference.run(inputs), model.run(inputs)
        assert list(actual) == list(expected)
        for name, value in expected.items():
            assert (actual[name].dtype, actual[name].shape) == (value.dtype, value.shape), name
            scale = np.abs(value[np.isfinite(value)]).max(initial=1)
            np.testing.assert_allclose(actual[name], value, rtol=0, atol=tolerance * scale, err_msg=name)
