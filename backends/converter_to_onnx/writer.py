"""Adds ONNX operators to a graph, in the form and the element types that the opset wants."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from onnx import defs

from converter.ir import Array, Dim, Expr, Symbol, Tensor, TensorType
from converter.ir.dims import Call, is_at_least, terms_of

from .opsets import computing_type, element_type, find_schema
from .program import Operation, Value, size_name

NodeInput: TypeAlias = Tensor | Value | Array | np.generic | float | Sequence[Dim]
"""A plain number takes the type of its neighbours, and a sequence of dimensions is a vector of int64."""

_SHARED_SIZE = 64
"""Constants of up to this many elements are stored once, however often they occur."""


class Writer:
    def __init__(self, opset: int, weights_dtype: str | None) -> None:
        self.opset, self.weights_dtype = opset, weights_dtype
        self.name = ""
        """The source's name for the layer that is being written."""
        self.operations: list[Operation] = []
        self.tensors: dict[Tensor, Value] = {}
        self.narrowed: dict[Value, list[Value]] = {}
        self._constants: dict[Hashable, Value] = {}
        self._sizes: ChainMap[Hashable, Value] = ChainMap()

    def op(self, op_type: str, *inputs: NodeInput | None, gives: DTypeLike | None = None, **options: object) -> Value:
        """Adds an operator with one output, which has the type of its data unless `gives` says otherwise."""
        return self.op_all(op_type, *inputs, gives=[gives], **options)[0]

    def op_all(
        self, op_type: str, *inputs: NodeInput | None, gives: Sequence[DTypeLike | None], **options: object
    ) -> list[Value]:
        """Adds an operator with an output for each of `gives`, and casts around it where its kernels lack the type.

        An option is an attribute or an input, as the opset has it; one that is None is left out.
        """
        attributes = {name: value for name, value in options.items() if value is not None}
        schema = find_schema(op_type, tuple(attributes), self.opset)
        operands = _place_options(schema, inputs, attributes)
        formals = [schema.inputs[min(index, len(schema.inputs) - 1)].type_str for index in range(len(operands))]
        first = 1 if op_type == "Where" else 0  # the first input that is data
        data = [x for x, formal in zip(operands, formals) if formal == formals[first]]
        dtype = self.value(next(x for x in data if not isinstance(x, int | float | None))).dtype
        wide = computing_type(op_type, first, dtype, self.opset)
        values = [None if x is None else self.value(x, dtype) for x in operands]
        values = [self.cast(x, wide) if x and formal == formals[first] else x for x, formal in zip(values, formals)]
        outputs = [Value(wide if given is None else np.dtype(given)) for given in gives]
        self.operations.append(Operation(op_type, values, outputs, attributes, self.name))
        return [self.cast(y, dtype) if given is None else y for y, given in zip(outputs, gives)]

    def cast(self, x: NodeInput, dtype: DTypeLike) -> Value:
        x, dtype = self.value(x), np.dtype(dtype)
        if x.dtype == dtype:
            return x
        if x.data is not None and x.data.size <= _SHARED_SIZE:
            return self.constant(x.data.astype(dtype), x.name)
        return self.op("Cast", x, to=element_type(dtype), gives=dtype)

    def value(self, x: NodeInput, number_type: DTypeLike = np.int64) -> Value:
        if isinstance(x, Value):
            return x
        if isinstance(x, Tensor):
            if x.value is not None and x not in self.tensors:
                self.tensors[x] = self.constant(x.value, x.name)
            return self.tensors[x]
        if isinstance(x, np.ndarray | np.generic):
            return self.constant(np.asarray(x))
        return self._vector(tuple(x)) if isinstance(x, Sequence) else self.constant(np.array(x, number_type))

    def constant(self, data: Array, name: str = "") -> Value:
        if data.size > _SHARED_SIZE:
            return Value(data.dtype, name or f"{self.name}/weights", data=data)
        spelled = "_".join(map(str, data.flat)) if 0 < data.size <= 8 else "values"
        value = Value(data.dtype, name or f"{data.dtype}_{spelled}", data=data)
        return self._constants.setdefault((data.dtype, data.shape, data.tobytes()), value)

    @contextmanager
    def subgraph(self) -> Iterator[None]:
        """Operations of this block go to a new list, and the sizes that it computes are forgotten after it."""
        outer = self.operations, self._sizes, self.name
        self.operations, self._sizes = [], self._sizes.new_child()
        yield
        self.operations, self._sizes, self.name = outer

    def bind(self, symbol: Symbol, value: Value) -> None:
        self._sizes[symbol] = value

    def scalar(self, dim: Dim) -> Value:
        return self.op("Squeeze", [dim], axes=[0]) if isinstance(dim, Expr) else self.value(dim)

    def size(self, dim: Dim) -> Value:
        """A dimension as an int64 vector of one element, computed at its first use."""
        if not isinstance(dim, Expr):
            return self.constant(np.array([dim], np.int64))
        if dim not in self._sizes:
            self._sizes[dim] = self._call(dim) if isinstance(dim, Call) else self._polynomial(dim)
            self._sizes[dim].name = size_name(dim)
        return self._sizes[dim]

    def _vector(self, dims: tuple[Dim, ...]) -> Value:
        if not any(isinstance(dim, Expr) for dim in dims):
            return self.constant(np.array(dims, np.int64))
        if dims not in self._sizes:
            parts = [self.size(dim) for dim in dims]
            self._sizes[dims] = parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=0)
            # In a subgraph ONNX's checker cannot infer this length, and then takes it for 0.
            if len(parts) > 1 and len(self._sizes.maps) > 1:
                self._sizes[dims].type = TensorType(np.int64, [len(parts)])
        return self._sizes[dims]

    def _polynomial(self, dim: Expr) -> Value:
        terms = []
        for atoms, factor in terms_of(dim).items():
            factors = [self.size(atom) for atom in atoms] + ([] if atoms and factor == 1 else [self.size(factor)])
            terms.append(functools.reduce(functools.partial(self.op, "Mul"), factors))
        return functools.reduce(functools.partial(self.op, "Add"), terms)

    def _call(self, call: Call) -> Value:
        left, right = self.size(call.left), self.size(call.right)
        if call.function == "//":
            if not (is_at_least(call.left, 0) and is_at_least(call.right, 0)):  # Div rounds towards zero
                left = self.op("Sub", left, self.op("Mod", left, right))
            return self.op("Div", left, right)
        return self.extreme(call.function, left, right)

    def extreme(self, function: str, x: NodeInput, y: NodeInput) -> Value:
        """The "min" or "max" of two operands."""
        if self.value(x).dtype.kind == "f" or self.opset >= 12:
            return self.op(function.title(), x, y)
        return self.op("Where", self.op("Less" if function == "min" else "Greater", x, y, gives=bool), x, y)


def _place_options(
    schema: defs.OpSchema, inputs: Sequence[NodeInput | None], options: dict[str, object]
) -> list[NodeInput | None]:
    """The inputs, joined by the options that have become inputs in this opset."""
    placed = list(inputs)
    for index, formal in enumerate(schema.inputs):
        if formal.name in options:
            placed += [None] * (index - len(placed)) + [np.array(options.pop(formal.name), np.int64)]
    return placed
