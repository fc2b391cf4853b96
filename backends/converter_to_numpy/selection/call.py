"""What the choice of a kernel comes to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from converter.ir import Array, Dim, Tensor
from converter_to_numpy.kernels.steps import Steps


@dataclass(frozen=True)
class Packed:
    """Weights with their axes in another order. Constant ones are stored in that order, after `transform`."""

    tensor: Tensor
    order: tuple[int, ...]
    transform: Callable[[Array], Array] | None = None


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
