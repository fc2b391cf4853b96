"""The layers that stand for calls of the kernels in c/."""

from dataclasses import dataclass
from typing import Any

from converter.ir import Checks, Dim, Tensor, TensorType
from converter_to_c.firmware.structures import Window
from converter_to_c.kernels.tuned import TunedKernel

POINTER_BYTES = 8
"""What the kernels set aside for a pointer in their scratch memory, on any processor."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LibraryKernel(TunedKernel):
    """Calls `function(params, constants, inputs..., outputs..., scratch)`, without the parts that it lacks."""

    function: str
    header: str
    params: tuple[Any, ...] | None
    """One of structures.py."""
    results: tuple[TensorType, ...]
    caption: str
    operations: int = 0
    scratch: int = 0
    has_constants: bool = True
    """Whether its last input holds its packed constants."""

    def infer(self, check: Checks, *inputs: TensorType) -> tuple[TensorType, ...]:
        return self.results

    def title(self, *inputs: Tensor) -> str:
        return self.caption

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return self.operations

    def scratch_bytes(self, *inputs: TensorType) -> Dim:
        return self.scratch


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ElementKernel(LibraryKernel):
    """Works element by element, and is told how many there are after its output."""

    @property
    def works_in_place(self) -> bool:
        return True


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RowKernel(LibraryKernel):
    """Works on one image at a time, and is told the range of steps to take after its output. A step gives a row."""

    window: Window
    steps: int
    images: int = 1
    gives_rows: bool = True
    """False where each step takes in a row, and the output is ready after the last."""
