"""The call of a kernel, as the planner and the writer of model.py see it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from converter.ir import Dim, Tensor
from converter_to_numpy.kernels.common import BoundCalls

Kernel: TypeAlias = Callable[..., BoundCalls]


@dataclass(frozen=True)
class Packed:
    """Weights that may be stored in a narrower type, with their axes in the order that the kernel wants."""

    tensor: Tensor
    order: tuple[int, ...]
    channel_axis: int = -1
    """In that order: the axis along which each position has a scale of its own, if they are stored as int8."""


@dataclass(frozen=True)
class KernelCall:
    """`kernel(*inputs, **options, out=..., scratch=...)`, and what the planner must know of it."""

    kernel: Kernel
    inputs: Sequence[Tensor | Packed]
    options: Mapping[str, object] = field(default_factory=dict)
    scratch_bytes: Dim = 0
    overwrites: Sequence[Tensor] = ()
    reads_strided: bool = False
    writes_strided: bool = False
