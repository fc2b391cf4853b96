"""Names and values as Python source."""

import dataclasses
import keyword
import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable
from types import EllipsisType

import numpy as np

from converter.ir import Dim, Expr, Guard, Layer, Symbol
from converter.ir.dims import format_dim
from converter.packaging.named_sizes import NamedSizes

_MAX_NAME_LENGTH = 32
_RESERVED = (*keyword.kwlist, "derived_sizes", "float", "max", "min", "np", "require", "sizes")


class Code(str):
    """Text that is Python source already."""


class UniqueNames:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._repeats: Counter[str] = Counter()

    def take(self, wish: str) -> str:
        """`wish`, with a number after it if it is taken."""
        name = wish
        while name in self._taken:
            self._repeats[wish] += 1
            name = f"{wish}_{self._repeats[wish]}"
        self._taken.add(name)
        return name


def identifier(name: str, longest: int = _MAX_NAME_LENGTH) -> str:
    """The letters and digits of `name`, joined by underscores. Of a long name the last words stay, which say most."""
    first, _, _ = name.partition(";")  # TFLite joins the names of operators that it has fused
    words = "_".join(re.findall("[A-Za-z0-9]+", first))
    return words[-longest - 1 :].split("_", 1)[-1][-longest:] if len(words) > longest else words


def string_literal(text: str) -> str:
    """In double quotes, unless that needs more escapes."""
    literal = repr(text)
    return literal if '"' in text else f'"{literal[1:-1]}"'


class Spelling:
    def __init__(self, reserved: Iterable[str] = (), input_sizes: Iterable[Symbol] = ()) -> None:
        """No variable is given one of the `reserved` names."""
        self.named_sizes = NamedSizes(input_sizes)
        self._names: dict[Hashable, Code] = {}
        self._variables = UniqueNames([*_RESERVED, *reserved])

    def name(self, thing: Hashable, wish: str) -> Code:
        """The variable for `thing`, which is as near to `wish` as Python allows."""
        if thing not in self._names:
            stem = identifier(wish) or "t"
            self._names[thing] = Code(self._variables.take(f"t{stem}" if stem[0].isdigit() else stem))
        return self._names[thing]

    def call(self, function: str, /, *arguments: object, **keywords: object) -> Code:
        parts = [*map(self.literal, arguments), *(f"{key}={self.literal(value)}" for key, value in keywords.items())]
        return Code(f"{function}({', '.join(parts)})")

    def guard(self, guard: Guard) -> Code:
        """A call of the runtime's `require`."""
        holds = Code(f"{self.literal(guard.left)} {guard.relation} {self.literal(guard.right)}")
        sizes = {symbol.name: symbol for symbol in sorted(guard.symbols, key=repr)}
        return self.call("require", holds, guard.demand, sizes)

    def layer(self, layer: Layer, module: str) -> Code:
        """The layer as an instance of the class that `Excerpt.add_layer` copied into `module`."""
        fields = {}
        for field in dataclasses.fields(layer):
            value = getattr(layer, field.name)
            if type(value) is not type(field.default) or value != field.default:
                fields[field.name] = None if isinstance(value, Symbol) and value in layer.defines else value
        return self.call(f"{module}.{type(layer).__name__}", **fields)

    def formula(self, dim: Dim) -> str:
        numbers = self.named_sizes.numbers
        return format_dim(
            dim, lambda size: f"sizes[{numbers[size]}]" if size in numbers else self.name(size, size.name)
        )

    def literal(self, value: object) -> str:
        match value:
            case Code():
                return value
            case EllipsisType():
                return "..."
            case np.generic():
                return self.literal(value.item())
            case float() if not math.isfinite(value):
                return f'float("{value}")'
            case str():
                return string_literal(value)
            case None | int() | float():
                return repr(value)
            case Expr():
                return self.formula(self.named_sizes.shorten(value))
            case np.dtype():
                return f"np.dtype(np.{value.name})"
            case tuple([only]):
                return f"({self.literal(only)},)"
            case tuple():
                return f"({', '.join(map(self.literal, value))})"
            case list():
                return f"[{', '.join(map(self.literal, value))}]"
            case dict():
                return (
                    "{" + ", ".join(f"{self.literal(key)}: {self.literal(item)}" for key, item in value.items()) + "}"
                )
        raise TypeError(f"{type(value).__name__} cannot be written as Python source")
