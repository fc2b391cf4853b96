"""The base of all layers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from converter.ir.dims import Dim, Expr, Symbol, substitute, symbols_of
from converter.ir.types import Array, TensorType

if TYPE_CHECKING:
    from converter.ir.graph import Graph, Tensor

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """What a layer means: its fields, its shape rule and its evaluation.

    Each method takes one argument for each input, and returns one result or a tuple of them.
    """

    folds: ClassVar[bool] = True
    """Whether the layer is replaced by its result when all of its inputs are constants."""

    # These three serve every layer: generating them for each class would take a twentieth of a short conversion.
    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((type(self), *vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    def infer(self, *check_and_inputs: Any, **_: Any) -> TensorType | tuple[TensorType, ...]:
        """The shape rule: `infer(check: Checks, *inputs: TensorType)`."""
        raise NotImplementedError

    def evaluate(self, *inputs: Any, **_: Any) -> Array | tuple[Array, ...]:
        """The specification, in plain NumPy, with every dimension among the fields an integer.

        Emitted packages hold a copy, so it uses only fields, NumPy and helpers that do likewise.
        A composite may leave it out, and is then specified by its decomposition.
        """
        from converter.ir.interpreter import evaluate_decomposition  # the interpreter is built on layers

        return evaluate_decomposition(self, inputs)

    def decompose(self, *builder_and_inputs: Any, **_: Any) -> Tensor | tuple[Tensor, ...] | None:
        """`decompose(b: Builder, *inputs: Tensor)`: the same from simpler layers, or None for a primitive."""
        return None

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        """Arithmetic operations in one run; a multiply-add is two."""
        return 0

    @property
    def defines(self) -> tuple[Symbol, ...]:
        """Symbols that depend on data, and are bound when this layer has run."""
        return ()

    @property
    def symbols(self) -> frozenset[Symbol]:
        """The symbols in the fields."""
        return symbols_of(_expressions(tuple(vars(self).values())))

    def substitute(self, values: Mapping[Symbol, Dim]) -> Self:
        if not values or not self.symbols:
            return self
        return replace(self, **{f.name: _substitute(getattr(self, f.name), values) for f in fields(self)})


class Nested(Layer):
    """A layer that holds subgraphs. Its `evaluate` takes first `run(graph, *arrays)`, which evaluates one."""

    folds = False

    @property
    def subgraphs(self) -> tuple[Graph, ...]:
        raise NotImplementedError

    def rebuild(self, b: Any, replay: Callable[..., tuple[Tensor, ...]], *inputs: Tensor) -> tuple[Tensor, ...]:
        """Adds the layer anew to the Builder `b`; `replay(graph, *tensors)` adds the layers of a subgraph."""
        raise NotImplementedError


def as_tuple(results: T | tuple[T, ...]) -> tuple[T, ...]:
    return results if isinstance(results, tuple) else (results,)


def _expressions(value: object) -> Iterator[Expr]:
    if isinstance(value, Expr):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _expressions(item)
    elif isinstance(value, TensorType):
        yield from _expressions(value.shape)
    elif isinstance(value, Layer):
        yield from value.symbols


def _substitute(value: object, values: Mapping[Symbol, Dim]) -> Any:
    if isinstance(value, Expr):
        return substitute(value, values)
    if isinstance(value, tuple):
        return tuple(_substitute(item, values) for item in value)
    if isinstance(value, TensorType):
        return TensorType(value.dtype, _substitute(value.shape, values), value.quantization)
    return value.substitute(values) if isinstance(value, Layer) else value
