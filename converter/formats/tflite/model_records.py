"""A TFLite model that is to be written, as plain records."""

from dataclasses import dataclass, field
from typing import Any

from converter.ir import Array, DType, Quantization


@dataclass(eq=False)
class TensorRecord:
    name: str
    dtype: DType | None
    """None for the handle of a variable."""
    shape: tuple[int, ...]
    dynamic_axes: tuple[int, ...] = ()
    """Those along which `shape` is only an example."""
    quantization: Quantization | None = None
    data: Array | None = None
    """Of a constant. Tensors that hold the very same array share its bytes in the file."""


@dataclass(eq=False)
class OperatorRecord:
    code: str
    inputs: list[TensorRecord]
    outputs: list[TensorRecord]
    options: dict[str, Any] = field(default_factory=dict)
    version: int = 1


@dataclass(eq=False)
class SubgraphRecord:
    name: str
    inputs: list[TensorRecord] = field(default_factory=list)
    outputs: list[TensorRecord] = field(default_factory=list)
    operators: list[OperatorRecord] = field(default_factory=list)

    def tensors(self) -> list[TensorRecord]:
        """Each once, in the order of its first use."""
        used = [tensor for operator in self.operators for tensor in (*operator.inputs, *operator.outputs)]
        return list(dict.fromkeys([*self.inputs, *used, *self.outputs]))
