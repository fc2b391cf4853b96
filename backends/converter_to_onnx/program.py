"""An ONNX graph in the making. Its values get their final names only when it is saved."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from converter.ir import Array, DType, Expr, TensorType

_LONGEST_FORMULA = 100  # characters; with longer names, a chain of strided layers would grow quadratically


@dataclass(eq=False)
class Value:
    dtype: DType
    name: str = ""
    """The name that it would like."""
    type: TensorType | None = None
    """Known for the values that stand for tensors of the layer graph."""
    data: Array | None = None
    """The contents of a constant."""
    default: Array | None = None
    """What an input holds if the caller leaves it out."""


@dataclass(frozen=True, eq=False)
class Operation:
    op_type: str
    inputs: Sequence[Value | None]
    outputs: Sequence[Value]
    attributes: Mapping[str, object] = field(default_factory=dict)
    name: str = ""


@dataclass(frozen=True, eq=False)
class Block:
    """A graph or subgraph. Each output is a value of its own, which one of the operations produces."""

    inputs: Sequence[Value]
    operations: Sequence[Operation]
    outputs: Sequence[Value]


def size_name(dim: Expr) -> str:
    """Its formula, or a digest of a long one. Runtimes take sizes of equal names to be equal."""
    text = str(dim)
    return text if len(text) <= _LONGEST_FORMULA else f"size_{hashlib.sha256(ascii(text).encode()).hexdigest()[:16]}"
