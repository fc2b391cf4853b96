"""The two tables that say how each layer reaches TFLite.

An exporter writes a layer as built-in operators. A rule rewrites a layer as others that are nearer to what exporters
take. Both are called as `function(builder, op, *inputs)`, and return None where they do not apply.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeAlias, TypeVar

from converter.ir import Builder, Layer, Operand, Quantization, Tensor, TensorType, layers

from .builtin import builtin

Results: TypeAlias = Tensor | tuple[Tensor, ...]
Rewrite: TypeAlias = Callable[..., Results | None]
F = TypeVar("F", bound=Rewrite)
L = TypeVar("L", bound=Layer)


@dataclass(frozen=True)
class Op(Generic[L]):
    """A layer that is being rewritten. It lets one function serve both floats and integer operators."""

    layer: L
    results: tuple[TensorType, ...]
    integer: layers.IntegerOperator | None = None
    """The integer operator around `layer`. The inputs then carry their encodings."""
    stored: Quantization | None = None
    """What the first input's own tensor says, which the integer operator may overrule."""

    @property
    def result(self) -> TensorType:
        return self.results[0]

    def apply(self, b: Builder, layer: Layer, *inputs: Tensor) -> Tensor:
        """Adds another layer in this one's place: in floats, or with the same integer arithmetic."""
        if self.integer is None:
            return b.apply(layer, *inputs)
        encodings = tuple(x.quantization for x in inputs[: len(self.integer.encodings)])
        return b.apply(replace(self.integer, layer=layer, encodings=encodings), *inputs)

    def builtin(self, b: Builder, code: str, *inputs: Operand, **options: Any) -> Tensor:
        """Adds the one operator that gives the layer's result."""
        encodings = [x.quantization if isinstance(x, Tensor) else None for x in inputs] if self.integer else []
        return builtin(b, code, *inputs, gives=self.result, encodings=encodings, **options)


class Table:
    def __init__(self) -> None:
        self._entries: dict[tuple[type[Layer] | str, bool], list[Rewrite]] = defaultdict(list)

    def register(self, *kinds: type[Layer] | str, plain: bool = True, integer: bool = False) -> Callable[[F], F]:
        """A kind is a class of layers, or the name of an elementwise function.

        `integer` and `plain` say whether the function takes such a layer inside an integer operator, and by itself.
        """

        def add(function: F) -> F:
            for kind in kinds:
                if plain:
                    self._entries[kind, False].append(function)
                if integer:
                    self._entries[kind, True].append(function)
            return function

        return add

    def first_result(self, b: Builder, op: Op[Layer], *inputs: Tensor) -> Results | None:
        results = (function(b, op, *inputs) for function in self._candidates(op))
        return next((result for result in results if result is not None), None)

    def _candidates(self, op: Op[Layer]) -> Iterator[Rewrite]:
        """From the general to the particular, and then in the order of registration."""
        kinds: list[type[Layer] | str] = [Layer, type(op.layer)]
        if isinstance(op.layer, layers.Elementwise):
            kinds.append(op.layer.function)
        for kind in kinds:
            yield from self._entries.get((kind, op.integer is not None), ())


RULES, EXPORTERS = Table(), Table()
rule, exporter = RULES.register, EXPORTERS.register
