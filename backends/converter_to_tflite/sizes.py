"""Computes dynamic sizes when the model runs, as vectors of one element, and checks its guards.

Sizes are int32, as operators take them. What rests on a tensor's values may be larger on the way, and is int64.
"""

import functools
from collections.abc import Hashable, Sequence

import numpy as np

from converter.errors import UnsupportedError
from converter.formats.tflite.model_records import TensorRecord
from converter.ir import Dim, DType, Expr, Guard, Symbol, Tensor, TensorType, layers
from converter.ir.dims import Call, is_read_at_run_time, maximum, terms_of

from .writer import Writer

INT32, INT64 = np.dtype(np.int32), np.dtype(np.int64)
SIZE = TensorType(INT32, [1])
_LARGEST = {INT32: 2**31 - 1, INT64: 2**61}
"""A larger value stands for "no limit" in the source. It is cut to this, which leaves int64 room for sums."""


def type_of_symbol(symbol: Symbol) -> TensorType:
    return TensorType(INT64 if symbol.signed else INT32, [1])


class SizeWriter:
    def __init__(self, w: Writer) -> None:
        self.w = w
        self._known: dict[Hashable, TensorRecord] = {}
        self._places: dict[Symbol, tuple[TensorRecord, int]] = {}  # a tensor and its axis

    def bind(self, symbol: Symbol, value: TensorRecord) -> None:
        self._known[symbol, value.dtype] = value

    def value_of(self, symbol: Symbol) -> TensorRecord:
        return self._size(symbol, type_of_symbol(symbol).dtype)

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
        w, type = self.w, TensorType(INT64, [len(symbols)])
        vector = self._cast(w.op("RESHAPE", x, w.integers([len(symbols)]), gives=_like(x, len(symbols))), INT64)
        if x.dtype == INT64:
            vector = w.op("MINIMUM", vector, self._size(_LARGEST[INT64], INT64), gives=type)
            vector = w.op("MAXIMUM", vector, self._size(-_LARGEST[INT64], INT64), gives=type)
        for index, symbol in enumerate(symbols):
            value = vector if len(symbols) == 1 else self._element(vector, index)
            self.bind(symbol, value if symbol.signed else self._narrowed(value))

    def vector(self, dims: Sequence[Dim], dtype: DType = INT32) -> TensorRecord:
        if not any(isinstance(dim, Expr) for dim in dims):
            return self.w.constant(np.array(dims, dtype))
        key = tuple(dims), dtype
        if key not in self._known:
            parts, type = [self._size(dim, dtype) for dim in dims], TensorType(dtype, [len(dims)])
            self._known[key] = parts[0] if len(parts) == 1 else self.w.op("CONCATENATION", *parts, gives=type, axis=0)
        return self._known[key]

    def tensor(self, layer: layers.Sizes) -> TensorRecord:
        y = self.vector(layer.values, INT32 if layer.dtype == INT32 else INT64)
        if y.shape != layer.shape:
            y = self.w.op("RESHAPE", y, self.w.integers(layer.shape), gives=_like(y, *layer.shape))
        return self._cast(y, layer.dtype)

    def check(self, guards: Sequence[Guard]) -> None:
        if guards:
            self._demand_zeros(self.vector(list(dict.fromkeys(map(_violation, guards)))))

    def _demand_zeros(self, vector: TensorRecord) -> None:
        """TFLite has no assertion, so this adds a GATHER whose index is out of bounds unless it is 0."""
        result = self.w.declare(TensorType(INT32, vector.shape), "size_check")
        self.w.add("GATHER", [self.w.integers([0]), vector], [result], axis=0)

    def _size(self, dim: Dim, dtype: DType) -> TensorRecord:
        """Each expression is computed once, where it is first needed."""
        if not isinstance(dim, Expr):
            if abs(dim) > np.iinfo(dtype).max:
                raise UnsupportedError(f"sizes in TFLite cannot reach {dim}", hint="fix the sizes with --input-shape")
            return self.w.constant(np.array([dim], dtype))
        if (dim, dtype) not in self._known:
            self._known[dim, dtype] = self._compute(dim, dtype)
        return self._known[dim, dtype]

    def _compute(self, dim: Expr, dtype: DType) -> TensorRecord:
        if isinstance(dim, Call) and dim.function == "//":  # FLOOR_DIV has no kernel for int64
            quotient = self._combine("FLOOR_DIV", self._size(dim.left, INT32), self._size(dim.right, INT32))
            return self._cast(quotient, dtype)
        if dtype == INT32 and is_read_at_run_time(dim):
            return self._narrowed(self._size(dim, INT64))
        if isinstance(dim, Symbol):
            return self._read_shape(dim) if dtype == INT32 else self._cast(self._size(dim, INT32), dtype)
        if isinstance(dim, Call):
            largest = _LARGEST[dtype]
            sides = [x if isinstance(x, Expr) else max(-largest, min(x, largest)) for x in (dim.left, dim.right)]
            code = "MINIMUM" if dim.function == "min" else "MAXIMUM"
            return self._combine(code, *(self._size(side, dtype) for side in sides))
        terms = []
        for atoms, factor in terms_of(dim).items():
            factors = [self._size(atom, dtype) for atom in atoms]
            if factor != 1 or not atoms:
                factors.append(self._size(factor, dtype))
            terms.append(functools.reduce(functools.partial(self._combine, "MUL"), factors))
        return functools.reduce(functools.partial(self._combine, "ADD"), terms)

    def _read_shape(self, symbol: Symbol) -> TensorRecord:
        tensor, axis = self._places[symbol]
        if tensor not in self._known:
            self._known[tensor] = self.w.shape_of(tensor)
        return self._element(self._known[tensor], axis)

    def _narrowed(self, wide: TensorRecord) -> TensorRecord:
        """As int32. The run fails if that cannot hold it."""
        narrow = self._cast(wide, INT32)
        self._demand_zeros(self._combine("SUB", wide, self._cast(narrow, INT64)))
        return narrow

    def _cast(self, x: TensorRecord, dtype: DType) -> TensorRecord:
        return x if x.dtype == dtype else self.w.op("CAST", x, gives=TensorType(dtype, x.shape))

    def _combine(self, code: str, left: TensorRecord, right: TensorRecord) -> TensorRecord:
        options = {"fused_activation_function": "NONE"} if code in ("ADD", "MUL", "SUB") else {}
        if (code, left, right) not in self._known:
            self._known[code, left, right] = self.w.op(code, left, right, gives=_like(left, 1), **options)
        return self._known[code, left, right]

    def _element(self, vector: TensorRecord, index: int) -> TensorRecord:
        return self.w.op("GATHER", vector, self.w.integers([index]), gives=_like(vector, 1), axis=0)


def _like(x: TensorRecord, *shape: int) -> TensorType:
    assert x.dtype is not None
    return TensorType(x.dtype, shape)


def _violation(guard: Guard) -> Dim:
    """0 where the guard holds."""
    if guard.relation == "==":
        return guard.left - guard.right
    return maximum(guard.right - guard.left, 0)
