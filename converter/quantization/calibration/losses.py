"""Finds the layers that lose most by running in integers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from converter.ir import Array, Node
from converter.quantization.calibration.fitting import Simulation
from converter.quantization.calibration.ranges import rounded
from converter.quantization.calibration.running import Samples, start_runs
from converter.quantization.calibration.settings import name_of
from converter.quantization.calibration.weights import round_to_nearest
from converter.quantization.qdq.support import clamp_of, selects_values


def layer_losses(simulation: Simulation, samples: Samples, chosen: Sequence[int]) -> list[dict[str, Any]]:
    """For each integer layer that computes, in order: its relative error where all earlier layers are exact."""
    plan, encodings = simulation.plan, simulation.encodings
    sums = {node: np.zeros(2) for node in plan.graph.nodes if node in plan.integer and _computes(node)}
    constants = {node: _constants(simulation, node) for node in sums}
    for run in start_runs(plan.graph, samples, chosen):
        for node in plan.graph.nodes:
            exact = run.evaluate(node)
            if node in sums:
                inputs = [rounded(run.read(x), encodings[x]) if x in encodings else run.read(x) for x in node.inputs]
                (got,) = run.evaluate(node, list((dict(enumerate(inputs)) | constants[node]).values()))
                sums[node] += np.square(got - exact[0]).sum(), np.square(exact[0]).sum()
            run.advance(node, exact)
    return [
        {"name": name_of(node), "title": node.layer.title(*node.inputs), "error": math.sqrt(error / max(size, 1e-30))}
        for node, (error, size) in sums.items()
    ]


def _constants(simulation: Simulation, node: Node) -> dict[int, Array]:
    """Fitted weights make up for the errors of earlier layers, and on exact inputs that would count as an error."""
    if node not in simulation.weights:
        return simulation.constants(node)
    fitted, input_scale = simulation.weights[node], simulation.input_scale(node)
    weights = np.asarray(node.inputs[1].value)
    return {1: round_to_nearest(weights, fitted.bias, input_scale, fitted.quantization.axis).real}


def _computes(node: Node) -> bool:
    return node.outputs[0].dtype == np.float32 and not selects_values(node.layer) and clamp_of(node) is None
