"""Chooses the kernel for each layer."""

from collections.abc import Sequence

from converter.ir import Graph, Node, Tensor, TensorType, layers
from converter_to_numpy.kernels import elementwise
from converter_to_numpy.kernels.chain import Operation
from converter_to_numpy.selection.call import KernelCall, Packed
from converter_to_numpy.selection.functions import is_chainable, operations_of, spare_bytes
from converter_to_numpy.selection.heads import choose_head, ends_in_chain
from converter_to_numpy.selection.integers import choose_integer
from converter_to_numpy.selection.others import choose_other

__all__ = ["KernelCall", "Packed", "accepts_fusion", "choose_call", "evaluation_inputs", "is_chainable"]

_WEIGHT_POSITIONS: dict[type, tuple[int, ...]] = {
    layers.Conv: (1,),
    layers.GRU: (1, 2),
    layers.LSTM: (1, 2),
    layers.RNN: (1, 2),
}


def choose_call(node: Node, graph: Graph, winograd: bool) -> KernelCall | None:
    """None for a layer without a tuned kernel, which runs through its own evaluation."""
    if len(node.outputs) != 1:
        return None
    (out,) = node.outputs
    if isinstance(node.layer, layers.IntegerOperator):
        return choose_integer(node.layer, node.inputs, out)
    fused = node.layer if isinstance(node.layer, layers.Fused) else layers.Fused(node.layer, len(node.inputs), ())
    head, inputs = fused.head, node.inputs[: fused.head_inputs]
    then = _epilogue(fused, node.inputs, out.type)
    assert then is not None
    if ends_in_chain(head, [x.type for x in inputs]):
        in_concat = any(isinstance(reader.layer, layers.Concat) for reader in graph.readers[out])
        return choose_head(head, inputs, then, out.type, in_concat=in_concat, may_use_winograd=winograd)
    if isinstance(head, layers.Elementwise) and (first := operations_of(head.function, inputs[0].dtype, inputs)):
        return _chain([*first, *then], out)
    return choose_other(head, inputs, out)


def evaluation_inputs(node: Node) -> list[Tensor | Packed]:
    """The inputs of a layer without a tuned kernel, with the weights that may be stored narrow marked as such."""
    positions = _WEIGHT_POSITIONS.get(type(node.layer), ())
    return [Packed(x, tuple(range(x.rank)), 0) if index in positions else x for index, x in enumerate(node.inputs)]


def accepts_fusion(fused: layers.Fused, types: Sequence[TensorType]) -> bool:
    inputs = [Tensor(type) for type in types]
    head, head_inputs = fused.head, inputs[: fused.head_inputs]
    if isinstance(head, layers.Elementwise):
        if layers.FUNCTIONS[head.function].gives_bool or not operations_of(head.function, types[0].dtype, head_inputs):
            return False
    elif not ends_in_chain(head, types[: fused.head_inputs]):
        return False
    return _epilogue(fused, inputs, types[0]) is not None


def _epilogue(fused: layers.Fused, inputs: Sequence[Tensor], out: TensorType) -> list[Operation] | None:
    chain = []
    for step in fused.epilogue:
        operands = [... if position is None else inputs[position] for position in step.operands]
        if (operations := operations_of(step.function, out.dtype, operands)) is None:
            return None
        chain += operations
    return chain


def _chain(operations: Sequence[Operation], out: Tensor) -> KernelCall:
    # The first operation has written the output by the time that the others read their operands.
    read_later = [x for operation in operations[1:] for x in operation[1:] if isinstance(x, Tensor) and x.value is None]
    overwrites = [x for x in operations[0][1:] if isinstance(x, Tensor) and x.dtype == out.dtype]
    return KernelCall(
        elementwise.elementwise,
        inputs=[],
        options={"chain": list(operations)},
        scratch_bytes=spare_bytes(operations, out.type),
        overwrites=() if any(x.shape == out.shape for x in read_later) else overwrites,
        reads_strided=True,
        writes_strided=True,
    )
