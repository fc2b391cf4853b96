"""Chooses the kernel for each layer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from converter.ir import Dim, Node, Tensor, layers
from converter_to_numpy.kernels import movement
from converter_to_numpy.kernels.steps import Steps


@dataclass(frozen=True)
class Call:
    """`kernel(*inputs, out=..., **options)`, and what the planner must know of it."""

    kernel: Callable[..., Steps]
    inputs: Sequence[Tensor]
    options: Mapping[str, object] = field(default_factory=dict)
    scratch_bytes: Dim = 0
    overwrites: Sequence[Tensor] = ()
    reads_strided: bool = False
    writes_strided: bool = False


def choose_call(node: Node) -> Call | None:
    """None for a layer without a tuned kernel, which runs through its own evaluation."""
    if isinstance(node.layer, layers.Concat):
        return Call(movement.concat, node.inputs, {"axis": node.layer.axis}, reads_strided=True, writes_strided=True)
    return None
