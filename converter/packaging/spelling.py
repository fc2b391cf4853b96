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


class Spelling:
    def __init__(self, reserved: Iterable[str] = (), input_sizes: Iterable[Symbol] = ()) -> None:
        """No variable is given one of the `reserved` names."""
        self.named_sizes = NamedSizes(input_sizes)
        self._names: dict[Hashable, Code] = {}
        self._taken = {*_RESERVED, *reserved}
        self._uses: Counter[str] = Counter()

    def name(self, thing: Hashable, wish: str) -> Code:
        """The variable for `thing`, which is as near to `wish` as Python allows."""
        if thing not in self._names:
            stem = "_".join(re.findall("[A-Za-z0-9]+", wish)) or "t"
            if len(stem) > _MAX_NAME_LENGTH:  # the last whole words say the most
                stem = stem[-_MAX_NAME_LENGTH:].split("_", 1)[-1]
            name = stem = f"t{stem}" if stem[0].isdigit() else stem
            while name in self._taken:
                self._uses[stem] += 1
                name = f"{stem}_{self._uses[stem]}"
            self._taken.add(name)
            self._names[thing] = Code(name)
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
                return f"float('{value}')"
            case None | str() | int() | float():
                return repr(value)
            case Expr():
                return self.formula(self.named_sizes.shorten(value))
            case np.dtype():
                return f"np.dtype(np.{value.name})"
            case tuple():
                return f"({', '.join(map(self.literal, value))}{',' * (len(value) == 1)})"
            case list():
                return f"[{', '.join(map(self.literal, value))}]"
            case dict():
                return "{" + ", ".join(f"{key!r}: {self.literal(item)}" for key, item in value.items()) + "}"
        raise TypeError(f"{type(value).__name__} cannot be written as Python source")
