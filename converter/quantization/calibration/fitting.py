"""Walks the float graph and its quantized twin side by side, and fits each layer's weights on the way."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from converter.ir import Array, Graph, Node, Tensor, layers
from converter.quantization.calibration.planning import Plan
from converter.quantization.calibration.ranges import encoding_for, rounded
from converter.quantization.calibration.running import Progress, Run, Samples, evenly_spaced, start_runs, windows_of
from converter.quantization.calibration.weights import Weights, round_to_fit, round_to_nearest
from converter.quantization.encodings import Encoding
from converter.quantization.qdq.support import encoded_inputs

_MOST_SAMPLES = 64
_MOST_BYTES = 768 << 20  # of the activations of all samples, in both graphs
_ROWS_PER_WEIGHT = 64  # of one output; more would tell nothing new
_FEWEST_ROWS = 2048
_MOST_ROW_VALUES = 1 << 23


class Simulation:
    """The quantized graph, computed in floats."""

    def __init__(self, plan: Plan, encodings: Mapping[Tensor, Encoding]) -> None:
        self.plan, self.encodings = plan, encodings
        self.weights: dict[Node, Weights] = {}

    def constants(self, node: Node) -> dict[int, Array]:
        """What takes the place of the layer's constant inputs, by position."""
        if node in self.weights:
            return {1: self.weights[node].real, 2: self.weights[node].bias.astype(np.float32)}
        operands = enumerate(encoded_inputs(node) if node in self.plan.integer else ())
        return {i: rounded(x.value, constant_encoding(self.plan, x.value)) for i, x in operands if x.value is not None}

    def input_scale(self, node: Node) -> float:
        x = node.inputs[0]
        return float((self.encodings[x] if x.value is None else constant_encoding(self.plan, x.value)).scale)

    def read(self, run: Run, node: Node, x: Tensor) -> Array:
        is_rounded_here = node in self.plan.integer and x in self.encodings and x not in self.plan.stored
        return rounded(run.read(x), self.encodings[x]) if is_rounded_here else run.read(x)

    def evaluate(self, run: Run, node: Node, constants: Mapping[int, Array]) -> list[Array]:
        inputs = {i: self.read(run, node, x) for i, x in enumerate(node.inputs)} | dict(constants)
        outputs = zip(node.outputs, run.evaluate(node, list(inputs.values())))
        return [rounded(values, self.encodings[y]) if y in self.plan.stored else values for y, values in outputs]


def constant_encoding(plan: Plan, values: Array) -> Encoding:
    return encoding_for(float(values.min()), float(values.max()), plan.settings.activations)


def fit_weights(simulation: Simulation, samples: Samples, chosen: Sequence[int], progress: Progress) -> None:
    """Fills in the weights of the simulation. All samples move through a layer together, so their number is capped."""
    graph = simulation.plan.graph
    room = _MOST_BYTES // (2 * _peak_bytes(graph, samples, chosen))
    exact_runs = list(start_runs(graph, samples, evenly_spaced(chosen, max(min(room, _MOST_SAMPLES), 1))))
    runs = [Run(graph, run.values) for run in exact_runs]
    for done, node in enumerate(graph.nodes):
        progress("fitting the weights", done, len(graph.nodes))
        if simulation.plan.has_weights(node):
            simulation.weights[node] = _fit(simulation, node, exact_runs, runs)
        constants = simulation.constants(node)
        for exact_run, run in zip(exact_runs, runs):
            exact_run.advance(node, exact_run.evaluate(node))
            run.advance(node, simulation.evaluate(run, node, constants))


def _peak_bytes(graph: Graph, samples: Samples, chosen: Sequence[int]) -> int:
    """What a run on the largest sample holds at most."""
    largest = max(chosen, key=lambda i: sum(x.size for x in samples[i].values())) if graph.symbols else chosen[0]
    (run,) = start_runs(graph, samples, [largest])
    return max(1, *(sum(values.nbytes for values in run.values.values()) for _ in run.tensors()))


def _fit(simulation: Simulation, node: Node, exact_runs: Sequence[Run], runs: Sequence[Run]) -> Weights:
    x, layer = node.inputs[0], node.layer
    weights, *given = (np.asarray(constant.value) for constant in node.inputs[1:])
    input_scale = simulation.input_scale(node)
    if isinstance(layer, layers.ConvTranspose):
        bias = given[0] if given else np.zeros(weights.shape[1] * layer.groups, np.float32)
        return round_to_nearest(weights, bias, input_scale, 1 if layer.groups == 1 else None)
    bias = given[0] if given else np.zeros(len(weights), np.float32)
    groups = layer.groups if isinstance(layer, layers.Conv) else 1
    width = max(groups * weights[0].size, len(weights))
    wanted = max(_ROWS_PER_WEIGHT * weights[0].size, _FEWEST_ROWS)
    count = math.ceil(min(wanted, _MOST_ROW_VALUES / width) / len(runs))
    exact, actual = [], []
    for seed, (exact_run, run) in enumerate(zip(exact_runs, runs)):
        exact.append(_rows(node, exact_run, exact_run.read(x), count, seed))
        actual.append(_rows(node, run, simulation.read(run, node, x), count, seed))
    # Sizes that depend on data may differ between the two graphs, and then the rows do not pair up.
    pairs = [(one, other) for one, other in zip(exact, actual) if len(one) == len(other) > 0]
    if not pairs:
        return round_to_nearest(weights, bias, input_scale, 0)
    grouped = (np.concatenate(rows).reshape(-1, groups, weights[0].size).swapaxes(0, 1) for rows in zip(*pairs))
    return round_to_fit(weights, bias, input_scale, *map(np.ascontiguousarray, grouped))


def _rows(node: Node, run: Run, x: Array, count: int, seed: int) -> Array:
    """What the product reads for up to `count` positions of its output, which the seed picks."""
    if isinstance(node.layer, layers.Conv):
        kernel = [int(size) for size in node.inputs[1].shape[2:]]
        windows = windows_of(node.layer.substitute(run.sizes), x, kernel)
        positions = windows.shape[: x.ndim - 1]
    else:
        windows = x.reshape(-1, x.shape[-1])
        positions = windows.shape[:1]
    picked = np.random.default_rng(seed).permutation(math.prod(positions))[:count]
    return np.asarray(windows[np.unravel_index(np.sort(picked), positions)])
