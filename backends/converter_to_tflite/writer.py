"""Adds the records of tensors and operators to one subgraph."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from converter.formats.tflite.model_records import OperatorRecord, SubgraphRecord, TensorRecord
from converter.ir import Array, Expr, Quantization, Symbol, Tensor, TensorType
from converter.ir.dims import substitute

from .versions import lowest_version

_SHARED_SIZE = 64
"""Constants of up to this many elements are stored once, however often they occur."""


class ModelWriter:
    """What the subgraphs of one file share."""

    def __init__(self, example_sizes: Mapping[Symbol, int]) -> None:
        self.example_sizes = example_sizes
        self.writers: list[Writer] = []
        self._small_arrays: dict[Hashable, Array] = {}

    def shared(self, array: Array) -> Array:
        if array.size > _SHARED_SIZE:
            return array
        return self._small_arrays.setdefault((array.dtype, array.shape, array.tobytes()), array)


class Writer:
    def __init__(self, model: ModelWriter, name: str) -> None:
        self.model, self.index, self.subgraph = model, len(model.writers), SubgraphRecord(name)
        model.writers.append(self)
        self.layer_name = ""
        """The source's name for the layer that is being written."""
        self.records: dict[Tensor, TensorRecord] = {}
        self._constants: dict[Hashable, TensorRecord] = {}

    def declare(self, type: TensorType, name: str = "") -> TensorRecord:
        """A new tensor. Its dynamic axes get sizes with which the model runs as it is loaded."""
        shape = []
        for dim in type.shape:
            symbols = dim.symbols if isinstance(dim, Expr) else ()
            example = substitute(dim, {symbol: self.model.example_sizes.get(symbol, 1) for symbol in symbols})
            shape.append(min(max(int(example), 1), 2**31 - 1) if symbols else int(dim))
        dynamic_axes = tuple(axis for axis, dim in enumerate(type.shape) if isinstance(dim, Expr))
        return TensorRecord(name, type.dtype, tuple(shape), dynamic_axes, type.quantization)

    def constant(self, array: Array, name: str = "", quantization: Quantization | None = None) -> TensorRecord:
        array = self.model.shared(array)
        if not name:
            name = "_".join(map(str, [array.dtype, *array.flat])) if array.size <= 8 else f"{self.layer_name}/weights"
        record = TensorRecord(name, array.dtype, array.shape, (), quantization, array)
        return self._constants.setdefault((id(array), quantization), record)

    def integers(self, values: Sequence[int] | int) -> TensorRecord:
        return self.constant(np.array(values, np.int32))

    def record_of(self, tensor: Tensor) -> TensorRecord:
        return self.records[tensor] if tensor.value is None else self.constant(tensor.value, tensor.name)

    def add(self, code: str, inputs: Sequence[TensorRecord], outputs: Sequence[TensorRecord], **options: Any) -> None:
        operator = OperatorRecord(code, list(inputs), list(outputs), options)
        operator.version = lowest_version(operator)
        for y in outputs:
            y.name = y.name or f"{self.layer_name}/{code.lower()}".removeprefix("/")
        self.subgraph.operators.append(operator)

    def op(self, code: str, *inputs: TensorRecord, gives: TensorType, **options: Any) -> TensorRecord:
        result = self.declare(gives)
        self.add(code, inputs, [result], **options)
        return result

    def copy(self, x: TensorRecord, quantization: Quantization | None) -> TensorRecord:
        """The same elements in a new tensor. TFLite has no identity operator."""
        if len(x.dynamic_axes) > 1 or (x.dynamic_axes and 0 in x.shape):
            shape = self.shape_of(x)
        else:
            shape = self.integers([-1 if axis in x.dynamic_axes else size for axis, size in enumerate(x.shape)])
        result = replace(x, name="", data=None, quantization=quantization)
        self.add("RESHAPE", [x, shape], [result])
        return result

    def separate_copy(self, x: TensorRecord) -> TensorRecord:
        """A copy that is sure to have memory of its own."""
        sizes = [-1 if axis in x.dynamic_axes else size for axis, size in enumerate(x.shape)]
        result = replace(x, name="")
        if sizes:
            self.add("SLICE", [x, self.integers([0] * len(sizes)), self.integers(sizes)], [result])
        else:
            self.add("CAST", [x], [result])
        return result

    def encoded(self, x: TensorRecord, quantization: Quantization | None) -> TensorRecord:
        """The same integers, with the scales that an operator must find on them."""
        if x.quantization == quantization:
            return x
        return self.copy(x, quantization) if x.data is None else self.constant(x.data, x.name, quantization)

    def shape_of(self, x: TensorRecord) -> TensorRecord:
        return self.op("SHAPE", x, gives=TensorType(np.int32, [len(x.shape)]), out_type="INT32")
