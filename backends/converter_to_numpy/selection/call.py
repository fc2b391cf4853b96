"""What the choice of a kernel comes to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from converter.ir import Dim, Tensor
from converter_to_numpy.kernels.steps import Steps


@dataclass(frozen=True)
class Packed:
    """The weights of a product or an embedding, with their axes in the order that the kernel wants."""

    tensor: Tensor
    order: tuple[int, ...]
    channel_axis: int = -1
    """In that order: the axis along which each position has a scale of its own, if they are stored as int8."""


@dataclass(frozen=True)
class Call:
    """`kernel(*inputs, **options, out=..., scratch=...)`, and what the planner must know of it."""

    kernel: Callable[..., Steps]
    inputs: Sequence[Tensor | Packed]
    options: Mapping[str, object] = field(default_factory=dict)
    scratch_bytes: Dim = 0
    overwrites: Sequence[Tensor] = ()
    reads_strided: bool = False
    writes_strided: bool = False
