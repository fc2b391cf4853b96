"""The base of the layers that only this backend has."""

from dataclasses import dataclass
from typing import Any

from converter.ir import Dim, Layer, TensorType
from converter.memory import View


@dataclass(frozen=True, eq=False, repr=False)
class TunedKernel(Layer):
    """A layer with code of its own. Its operands are dense, unless it says that they need not be."""

    folds = False

    def write(self, *writer_and_inputs: Any, **_: Any) -> None:
        """`write(k: KernelWriter, *inputs: Operand)` writes the body of its function."""
        raise NotImplementedError

    @property
    def uses_vectors(self) -> bool:
        """Whether `write` gets a `VectorWriter`."""
        return True

    @property
    def takes_epilogue(self) -> bool:
        """Whether its results are float32, and pass through `k.finish`, which applies the functions fused to it."""
        return False

    @property
    def writes_strided(self) -> bool:
        """Whether its output needs to be dense along the last axis alone."""
        return self.takes_epilogue

    @property
    def works_in_place(self) -> bool:
        """Whether its output may take the place of an input of the same type and shape."""
        return False

    def reads_strided(self, position: int, view: View) -> bool:
        return False

    def scratch_bytes(self, *inputs: TensorType) -> Dim:
        return 0


def has_dense_rows(view: View) -> bool:
    return len(view.shape) <= 4 and view.strides[-1] == 1
