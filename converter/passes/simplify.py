"""The passes that serve every target."""

from converter.ir import Graph
from converter.passes.fold_affine import fold_affine_backward, fold_affine_forward
from converter.passes.fold_pads import fold_pads
from converter.passes.merge_affine import merge_affine
from converter.passes.merge_movement import merge_movement
from converter.passes.move_quantized_weights import move_quantized_weights
from converter.passes.recognize_fully_connected import recognize_fully_connected
from converter.passes.recognize_functions import recognize_functions
from converter.passes.remove_duplicates import remove_duplicates
from converter.passes.remove_no_ops import remove_no_ops

PASSES = (
    remove_no_ops,
    merge_movement,
    move_quantized_weights,
    remove_duplicates,
    recognize_functions,
    recognize_fully_connected,
    merge_affine,  # first, so that weights are copied once for a whole chain
    fold_affine_backward,
    fold_pads,
    fold_affine_forward,
)


def simplify(graph: Graph, *, rounds_weights: bool = False) -> Graph:
    """The same answers from fewer layers, some of which may be composites that the graph did not have.

    Folding constants and dropping dead layers need no pass: the builder does both whenever a graph is written.

    With `rounds_weights`, for weights that will be stored in a narrower type, no scale or shift of a layer's input is
    folded into them. Rounding would wipe out the weights of large inputs, and spoil the cancelling of a mean.
    """
    for run in PASSES:
        if not (rounds_weights and run is fold_affine_forward):
            graph = run(graph)
    return graph
