"""Computes dynamic sizes when the model runs, as int32 vectors of one element, and checks its guards."""

import functools
from collections.abc import Hashable, Sequence

import numpy as np

from converter.errors import UnsupportedError
from converter.formats.tflite.model_records import TensorRecord
from converter.ir import Dim, Expr, Guard, Symbol, Tensor, TensorType, layers
from converter.ir.dims import Call, maximum, terms_of

from .writer import Writer

SIZE = TensorType(np.int32, [1])
_LARGEST = 2**30
"""A larger value stands for "no limit" in the source, and is cut to this so that sums of sizes fit 32 bits."""
_CALLS = {"//": "FLOOR_DIV", "min": "MINIMUM", "max": "MAXIMUM"}
_FUSING = {"ADD", "MUL", "SUB"}


class SizeWriter:
    def __init__(self, w: Writer) -> None:
        self.w = w
        self._known: dict[Hashable, TensorRecord] = {}
        self._places: dict[Symbol, tuple[TensorRecord, int]] = {}  # a tensor and its axis

    def bind(self, symbol: Symbol, value: TensorRecord) -> None:
        self._known[symbol] = value

    def bind_to_shapes(self, symbols: Sequence[Symbol], tensors: Sequence[Tensor]) -> list[Guard]:
        """Takes `symbols` from the tensors' shapes. Returns the guards that repeated ones call for."""
        guards = []
        for tensor in tensors:
            for axis, dim in enumerate(tensor.shape):
                if not (isinstance(dim, Symbol) and dim in symbols):
                    continue
                symbol = dim
                if dim in self._places:
                    symbol = Symbol(f"{tensor.name}.shape[{axis}] of {dim.name}")
                    guards.append(Guard(symbol, "==", dim, "dimensions of one name must be equal"))
                self._places[symbol] = self.w.records[tensor], axis
        return guards

    def bind_to_elements(self, symbols: Sequence[Symbol], x: TensorRecord) -> None:
        w, count = self.w, len(symbols)
        if x.dtype != np.int32:
            wide = TensorType(np.int64, x.shape)
            x = x if x.dtype == np.int64 else w.op("CAST", x, gives=wide)
            x = w.op("MINIMUM", x, w.constant(np.array(_LARGEST, np.int64)), gives=wide)
            x = w.op("MAXIMUM", x, w.constant(np.array(-_LARGEST, np.int64)), gives=wide)
            x = w.op("CAST", x, gives=TensorType(np.int32, x.shape))
        vector = w.op("RESHAPE", x, w.integers([count]), gives=TensorType(np.int32, [count]))
        for index, symbol in enumerate(symbols):
            self.bind(symbol, vector if count == 1 else self._element(vector, index))

    def size(self, dim: Dim) -> TensorRecord:
        """Each expression is computed once, where it is first needed."""
        if not isinstance(dim, Expr):
            if abs(dim) >= 2**31:
                raise UnsupportedError(f"sizes in TFLite cannot reach {dim}", hint="fix the sizes with --input-shape")
            return self.w.integers([dim])
        if dim not in self._known:
            self._known[dim] = self._compute(dim)
        return self._known[dim]

    def vector(self, dims: Sequence[Dim]) -> TensorRecord:
        if not any(isinstance(dim, Expr) for dim in dims):
            return self.w.integers([int(dim) for dim in dims])
        key = tuple(dims)
        if key not in self._known:
            parts, type = [self.size(dim) for dim in dims], TensorType(np.int32, [len(dims)])
            self._known[key] = parts[0] if len(parts) == 1 else self.w.op("CONCATENATION", *parts, gives=type, axis=0)
        return self._known[key]

    def tensor(self, layer: layers.Sizes) -> TensorRecord:
        w = self.w
        y = self.vector(layer.values)
        if y.shape != layer.shape:
            y = w.op("RESHAPE", y, w.integers(layer.shape), gives=TensorType(np.int32, layer.shape))
        return y if layer.dtype == np.int32 else w.op("CAST", y, gives=TensorType(layer.dtype, layer.shape))

    def check(self, guards: Sequence[Guard]) -> None:
        """TFLite has no assertion, so this adds a GATHER whose index is out of bounds unless every guard holds."""
        if not guards:
            return
        self.w.layer_name = "size_check"
        violations = self.vector(list(dict.fromkeys(map(_violation, guards))))
        type = TensorType(np.int32, violations.shape)
        self.w.op("GATHER", self.w.integers([0]), violations, gives=type, axis=0)

    def _compute(self, dim: Expr) -> TensorRecord:
        if isinstance(dim, Symbol):
            tensor, axis = self._places[dim]
            if tensor not in self._known:
                self._known[tensor] = self.w.shape_of(tensor)
            return self._element(self._known[tensor], axis)
        if isinstance(dim, Call):
            sides = [side if isinstance(side, Expr) else _limited(side) for side in (dim.left, dim.right)]
            return self._combine(_CALLS[dim.function], *map(self.size, sides))
        terms = []
        for atoms, factor in terms_of(dim).items():
            factors = [self.size(atom) for atom in atoms]
            if factor != 1 or not atoms:
                factors.append(self.size(factor))
            terms.append(functools.reduce(functools.partial(self._combine, "MUL"), factors))
        return functools.reduce(functools.partial(self._combine, "ADD"), terms)

    def _combine(self, code: str, left: TensorRecord, right: TensorRecord) -> TensorRecord:
        options = {"fused_activation_function": "NONE"} if code in _FUSING else {}
        if (code, left, right) not in self._known:
            self._known[code, left, right] = self.w.op(code, left, right, gives=SIZE, **options)
        return self._known[code, left, right]

    def _element(self, vector: TensorRecord, index: int) -> TensorRecord:
        return self.w.op("GATHER", vector, self.w.integers([index]), gives=SIZE, axis=0)


def _limited(size: int) -> int:
    return max(-_LARGEST, min(size, _LARGEST))


def _violation(guard: Guard) -> Dim:
    """0 where the guard holds."""
    if guard.relation == "==":
        return guard.left - guard.right
    return maximum(guard.right - guard.left, 0)
