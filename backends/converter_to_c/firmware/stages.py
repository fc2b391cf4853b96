"""Which layers can run a row at a time, and on which rows of their inputs."""

from converter.ir import Graph, Node, layers
from converter.memory import Stage
from converter_to_c.firmware.kernels import ElementKernel, RowKernel
from converter_to_c.firmware.windows import has_fixed_sizes

_TO_CHANNELS_LAST = (0, 2, 3, 1)


def as_stage(graph: Graph, node: Node) -> Stage | None:
    layer = node.layer
    if len(node.outputs) != 1 or not node.inputs or not has_fixed_sizes(*node.inputs, *node.outputs):
        return None
    x, y = node.inputs[0], node.outputs[0]
    if y.rank < 3 or y.shape[0] != 1 or 0 in y.shape:
        return None
    if isinstance(layer, RowKernel):
        w = layer.window
        extent = (w.kernel_height - 1) * w.dilation_y + 1
        return Stage(node, layer.steps, (x,), w.stride_y, w.pad_top, extent, layer.gives_rows, layer.scratch)
    if isinstance(layer, layers.Transpose) and layer.order[0] == 0:
        # A change of layout goes by the rows of the side that has its channels last.
        if x not in graph.producers or layer.order == _TO_CHANNELS_LAST:
            return Stage(node, int(y.shape[1]), ())
        return Stage(node, int(x.shape[1]), (x,), gives_rows=False)
    if not _keeps_rows_apart(node):
        return None
    by_rows = tuple(x for x in node.inputs if x.rank == y.rank and x.shape[1] == y.shape[1])
    return Stage(node, int(y.shape[1]), by_rows)


def _keeps_rows_apart(node: Node) -> bool:
    layer = node.layer.head if isinstance(node.layer, layers.Fused) else node.layer
    match layer:
        case layers.Concat(axis):
            return axis > 1
        case layers.Pad(pads):
            return set(pads[:2]) == {(0, 0)}
    return isinstance(layer, ElementKernel) or layer.is_pointwise
