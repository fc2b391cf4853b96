"""The passes that serve every target."""

from converter.ir import Graph
from converter.passes.fold_affine import fold_affine_backward, fold_affine_forward
from converter.passes.fold_pads import fold_pads
from converter.passes.merge_affine import merge_affine
from converter.passes.merge_movement import merge_movement
from converter.passes.move_quantized_weights import move_quantized_weights
from converter.passes.pipeline import Pass, run_passes
from converter.passes.recognize_fully_connected import recognize_fully_connected
from converter.passes.recognize_functions import recognize_functions
from converter.passes.remove_duplicates import remove_duplicates
from converter.passes.remove_no_ops import remove_no_ops


def simplify(graph: Graph, *, rounds_weights: bool = False) -> Graph:
    """The same answers from fewer layers, some of which may be composites that the graph did not have.

    Folding constants and dropping dead layers need no pass: the builder does both whenever a graph is written.
    """
    return run_passes(graph, simplifying_passes(rounds_weights=rounds_weights))


def simplifying_passes(*, rounds_weights: bool = False) -> list[Pass]:
    """`rounds_weights` says that the weights will be stored in a narrower type."""
    functions = [
        remove_no_ops,
        merge_movement,
        move_quantized_weights,
        remove_duplicates,
        recognize_functions,
        recognize_fully_connected,
        merge_affine,  # before the folding, so that weights are copied once for a whole chain
        fold_affine_backward,
        fold_pads,
    ]
    # Rounding would wipe out the weights of large inputs, and spoil the cancelling of a mean.
    if not rounds_weights:
        functions.append(fold_affine_forward)
    return [Pass(function.__name__, function) for function in functions]
