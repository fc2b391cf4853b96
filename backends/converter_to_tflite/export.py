"""From a layer graph to a file."""

from functools import partial

from converter.formats.tflite.saving import save_model
from converter.ir import Graph
from converter.passes import Pass, run_passes, set_layout, simplifying_passes
from converter.plugins import EmitRequest

from . import operators  # noqa: F401 (fills the tables)
from .activations import fuse_activations, hoist_activations
from .delegates import remarks_on_delegates
from .doubles import recognize_floor_division
from .integer_models import inline_subgraph_forms, quantize_by_one_operator
from .interface import write_model
from .narrowing import narrow_weights
from .selection import apply_rules, select_operators

_TIDYING_PASSES = ("merge_movement", "move_quantized_weights", "remove_duplicates")


def export(graph: Graph, request: EmitRequest) -> list[str]:
    """Returns remarks for the user."""
    selected = run_passes(graph, _pipeline(request))
    encodings = {name: y.quantization for name, y in graph.outputs.items()}
    save_model(write_model(selected, encodings), graph.metadata, request.path)
    return remarks_on_delegates(selected, graph)


def _pipeline(request: EmitRequest) -> list[Pass]:
    simplifying = simplifying_passes(rounds_weights=bool(request.weights_dtype)) if request.optimize else []
    passes = [
        Pass("inline_subgraph_forms", inline_subgraph_forms),
        Pass("quantize_by_one_operator", quantize_by_one_operator),
        Pass("recognize_floor_division", recognize_floor_division),
        *simplifying,
        Pass("set_layout", partial(set_layout, channel_axis=-1)),
        Pass("apply_rules", apply_rules),
        Pass("hoist_activations", hoist_activations),
        # The rules leave reshapes and transposes that cancel each other.
        *(step for step in simplifying if step.name in _TIDYING_PASSES),
        Pass("select_operators", select_operators),
        Pass("fuse_activations", fuse_activations),
    ]
    if request.weights_dtype:
        passes.append(Pass("narrow_weights", partial(narrow_weights, dtype=request.weights_dtype)))
    return passes
