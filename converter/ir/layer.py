"""The base of all layers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, TypeVar

from converter.ir.dims import Dim, Expr, Symbol, substitute, symbols_of
from converter.ir.types import Array, TensorType

if TYPE_CHECKING:
    from converter.ir.graph import Graph, Tensor

T = TypeVar("T")
L = TypeVar("L", bound="Layer")
Order: TypeAlias = tuple[int, ...]
"""Of a Transpose."""


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """What a layer means: its fields, its shape rule and its evaluation.

    Each method takes one argument for each input, and returns one result or a tuple of them.
    """

    folds: ClassVar[bool] = True
    """Whether the layer is replaced by its result when all of its inputs are constants."""
    is_pointwise: ClassVar[bool] = False
    """Whether each element of the output depends only on those at the same place in the inputs, which broadcast."""
    sums_products: ClassVar[bool] = False
    """Whether it is a convolution or a matrix product of its first two inputs, with perhaps a bias as the third."""
    prefers_own_axes: ClassVar[bool] = False
    """Whether targets are quickest along the axes that the source chose, so that it should not be permuted idly."""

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

    def title(self, *inputs: Tensor) -> str:
        """What reports and comments call it, as in "Conv 3x3, stride 2"."""
        return type(self).__name__

    def is_identity(self, *inputs: Tensor) -> bool:
        """Whether the output is sure to equal the first input."""
        return False

    def permuted(self, order: Order, *inputs: Tensor) -> Self | None:
        """The same layer for tensors on which a Transpose by `order` has been undone, or None if there is none.

        What this layer calls axis `a` is axis `order[a]` there. Every built-in layer must answer this for itself,
        since one that does not leaves transposes around it.
        """
        return None

    def permuted_inputs(self, *inputs: Tensor) -> Sequence[int]:
        """The positions of the inputs whose axes are those of the output. The others are options or weights."""
        return [0] if inputs else []

    @property
    def image_channel_axis(self) -> int | None:
        """Where a layer that works on images has their channels, 1 or -1; None for any other layer."""
        return None

    def with_channel_axis(self, axis: int) -> Self:
        """A layer that works on images, for images in another layout."""
        return self

    @property
    def innermost(self) -> Layer:
        """The plain layer that an integer or fused one is built around; any other layer is its own."""
        return self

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


class FixedAxes(Layer):
    """A layer whose axes have fixed meanings, so that no Transpose can pass through it."""

    def permuted(self, order: Order, *inputs: Tensor) -> None:
        return None


class Pointwise(Layer):
    is_pointwise = True

    def permuted(self, order: Order, *inputs: Tensor) -> Self:
        return self

    def permuted_inputs(self, *inputs: Tensor) -> Sequence[int]:
        return [position for position, x in enumerate(inputs) if x.rank]


class AlongAxis(Layer):
    """A layer with a field `axis`, that treats all other axes alike. Any further inputs must be vectors along it."""

    def permuted(self, order: Order, *inputs: Tensor) -> Self | None:
        return _with_fields(self, axis=order[vars(self)["axis"]]) if all(x.rank == 1 for x in inputs[1:]) else None


class OverAxes(Layer):
    """A layer with a field `axes`, that treats all other axes alike."""

    def permuted(self, order: Order, *inputs: Tensor) -> Self:
        return _with_fields(self, axes=tuple(sorted(order[axis] for axis in vars(self)["axes"])))


class Spatial(FixedAxes):
    """A layer that works on images, with a field `channel_axis`."""

    @property
    def image_channel_axis(self) -> int:
        return int(vars(self)["channel_axis"])

    def with_channel_axis(self, axis: int) -> Self:
        return _with_fields(self, channel_axis=axis)


class Nested(FixedAxes):
    """A layer that holds subgraphs. Its `evaluate` takes first `run(graph, *arrays)`, which evaluates one."""

    folds = False

    @property
    def subgraphs(self) -> tuple[Graph, ...]:
        raise NotImplementedError

    def rebuild(self, b: Any, replay: Callable[..., tuple[Tensor, ...]], *inputs: Tensor) -> tuple[Tensor, ...]:
        """Adds the layer anew to the Builder `b`; `replay(graph, *tensors)` adds the layers of a subgraph."""
        raise NotImplementedError


def inverse(order: Sequence[int]) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def by_inner_axis(values: Sequence[T], order: Order) -> tuple[T, ...]:
    """One value for each axis, in the order that the axes have where a Transpose by `order` has been undone."""
    return tuple(values[axis] for axis in inverse(order))


def _with_fields(layer: L, **values: Any) -> L:
    return replace(layer, **values)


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
