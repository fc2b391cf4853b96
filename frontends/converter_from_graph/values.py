"""From plain data to the values in a layer, led by the annotations of its dataclass fields."""

import operator
import reprlib
from collections.abc import Callable, Collection
from dataclasses import MISSING, fields
from functools import cache, reduce
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError, explained, unknown_name
from converter.ir import Dim, Expr, Graph, Layer, Symbol, TensorType, dims, layers

LAYERS: dict[str, type[Layer]] = {
    name: kind
    for name, kind in vars(layers).items()
    if isinstance(kind, type) and issubclass(kind, Layer) and kind is not layers.Fused  # only backends fuse
}
_DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
_FUNCTIONS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "min": dims.minimum,
    "max": dims.maximum,
}


def expect(is_met: bool, what: str, data: object) -> None:
    if not is_met:
        raise InvalidModelError(f"expected {what}, but found {reprlib.repr(data)}")


def check_keys(data: Any, required: Collection[str], optional: Collection[str] = ()) -> None:
    """An unknown key is refused: it may be a misspelt one, or say something that changes the answer."""
    expect(isinstance(data, dict), "an object", data)
    if unknown := [key for key in data if key not in required and key not in optional]:
        raise InvalidModelError(unknown_name("key", unknown[0], [*required, *optional]))
    if missing := [key for key in required if key not in data]:
        raise InvalidModelError(f"{missing[0]!r} is missing")


class ValueReader:
    def __init__(self, read_subgraph: Callable[[Any], Graph]) -> None:
        self._read_subgraph = read_subgraph
        self.sizes: dict[str, Dim] = {}
        """What the user has put in the place of symbols."""

    def read(self, hint: Any, data: Any) -> Any:
        """`data` as a value of the type `hint`."""
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if origin in (Union, UnionType):
            if data is None and NoneType in arguments:
                return None
            return self.dimension(data) if Expr in arguments else self._either(arguments, data)
        if origin is tuple:
            expect(isinstance(data, list), "a list", data)
            hints = arguments[:1] * len(data) if arguments[-1] is ... else arguments
            expect(len(hints) == len(data), f"{len(hints)} items", data)
            return tuple(map(self.read, hints, data))
        if origin is Literal:
            expect(data in arguments, " or ".join(map(repr, arguments)), data)
            return data
        return self._instance(origin, data)

    def dimension(self, data: Any) -> Dim:
        match data:
            case str(name):
                return self.sizes.get(name, Symbol(name))
            case ["signed", str(name)]:
                return Symbol(name, signed=True)
            case [str(function), first, *others] if function in _FUNCTIONS and others:
                return reduce(_FUNCTIONS[function], map(self.dimension, [first, *others]))
        expect(type(data) is int, "a dimension", data)
        return int(data)

    def layer(self, data: Any) -> Layer:
        if data["layer"] not in LAYERS:
            raise UnsupportedError(unknown_name("layer", data["layer"], LAYERS))
        layer: Layer = self._dataclass(LAYERS[data["layer"]], data.get("fields", {}))
        return layer

    def _either(self, kinds: tuple[Any, ...], data: Any) -> Any:
        """An optional value, or one of several layers."""
        if kinds[0] not in LAYERS.values():
            return self.read(kinds[0], data)
        check_keys(data, ["layer"], ["fields"])
        expect(isinstance(layer := self.layer(data), kinds), " or ".join(kind.__name__ for kind in kinds), data)
        return layer

    def _instance(self, kind: Any, data: Any) -> Any:
        if kind in (bool, int, str):
            expect(type(data) is kind, f"a value of type {kind.__name__}", data)
            return data
        if kind is float:
            expect(type(data) in (int, float) or data in ("inf", "-inf", "nan"), "a number", data)
            return float(data)
        if kind is np.dtype:
            expect(data in _DTYPES.split(), "an element type", data)
            return np.dtype(data)
        if kind is Symbol:
            expect(isinstance(symbol := self.dimension(data), Symbol), "a symbol", data)
            return symbol
        if kind is Layer:
            check_keys(data, ["layer"], ["fields"])
            return self.layer(data)
        if kind in LAYERS.values():
            return self._either((kind,), data)
        if kind is TensorType:
            data = {"quantization": None, **data}
        return self._read_subgraph(data) if kind is Graph else self._dataclass(kind, data)

    def _dataclass(self, kind: Any, data: Any) -> Any:
        hints, values = _hints(kind), {}
        check_keys(data, [field.name for field in fields(kind) if field.default is MISSING], hints)
        for name, item in data.items():
            with explained(name):
                values[name] = self.read(hints[name], item)
        return kind(**values)


@cache
def _hints(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind, localns={"Graph": Graph})
    return {field.name: hints[field.name] for field in fields(kind)}
