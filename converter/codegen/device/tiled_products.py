"""Convolutions and matrix products in one form: batches of [rows, terms] times [terms, columns], never written out."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from converter.codegen.device.kernel import QUAD, stored_as
from converter.codegen.device.writer import DeviceWriter, computing_type
from converter.codegen.dialect import Value
from converter.codegen.generic import head_of
from converter.codegen.program import Compute, Operand
from converter.ir import Dim, Shape, layers
from converter.ir.dims import ceil_div, product

At: TypeAlias = Sequence[Dim]
Limits: TypeAlias = tuple[tuple[Dim, Dim], ...]
"""Pairs of a coordinate and the size that it must lie within."""


class Element(NamedTuple):
    at: Shape
    limits: Limits = ()
    """Outside them there is no element, and a factor counts as zero."""

    def within(self, limits: Limits) -> "Element":
        return Element(self.at, limits + self.limits)


class MatrixProduct(ABC):
    """A subclass says where the elements of the two factors and of the result lie in the layer's operands."""

    batches: Shape
    rows: Shape
    terms: Shape
    """The taps of the window, then the input channels."""
    columns: Dim
    input_padding = 0
    """What the left factor is outside its limits."""
    input_flips = 0
    """The bits that are flipped in each element of the left factor."""

    def __init__(self, step: Compute) -> None:
        head, (self.x, self.weights, *self.bias) = head_of(step)
        self.step, self.y = step, step.outputs[0]
        self.dtype = computing_type(self.y.dtype)
        self.zero_points = head.zero_points if isinstance(head, layers.IntegerProduct) else (0, 0)

    @abstractmethod
    def left(self, batch: At, row: At, term: At) -> Element: ...

    @abstractmethod
    def right(self, batch: At, term: At, column: Dim) -> Element: ...

    @abstractmethod
    def result(self, batch: At, row: At, column: Dim) -> Element: ...

    def load_left(self, k: DeviceWriter, elements: Sequence[Element]) -> list[Value]:
        return self._load(k, self.x, self.zero_points[0], elements, self.input_padding, self.input_flips)

    def load_right(self, k: DeviceWriter, elements: Sequence[Element]) -> list[Value]:
        return self._load(k, self.weights, self.zero_points[1], elements)

    def finish(self, k: DeviceWriter, elements: Sequence[Element], totals: Sequence[Value]) -> None:
        """Adds the bias to the sums, applies the epilogue and stores the results."""
        waiting = iter(totals)
        for limits, places in _by_limits(elements):
            values = [next(waiting) for _ in places]
            with k.within(*_unzip(limits)):
                for bias in self.bias:
                    addends = k.load_many(bias, [at[-1:] for at in places])
                    values = [k.apply("add", *pair) for pair in zip(values, addends)]
                finish_many(k, self.step, places, values)

    def _load(
        self,
        k: DeviceWriter,
        operand: Operand,
        zero_point: int,
        elements: Sequence[Element],
        padding: int = 0,
        flips: int = 0,
    ) -> list[Value]:
        def centred(places: Sequence[At]) -> list[Value]:
            values = [k.cast(value, self.dtype) for value in k.load_many(operand, places)]
            if flips:
                return [k.apply("xor", value, k.constant(flips, self.dtype)) for value in values]
            if zero_point:
                return [k.apply("sub", value, k.constant(zero_point, self.dtype)) for value in values]
            return values

        factors: list[Value] = []
        for limits, places in _by_limits(elements):
            if not limits:
                factors += centred(places)
                continue
            variables = [k.variable(k.constant(padding, self.dtype), "padded") for _ in places]
            with k.within(*_unzip(limits)):
                for variable, value in zip(variables, centred(places)):
                    k.assign(variable, value)
            factors += variables
        return factors


class _Dense(MatrixProduct):
    """A FullyConnected, or a MatMul whose right side is the same for all batches."""

    def __init__(self, step: Compute, *, transposed: bool) -> None:
        super().__init__(step)
        self.transposed = transposed
        self.weights = stored_as(self.weights, (1, 0)) if transposed else self.weights
        self.batches, self.rows, self.terms, self.columns = (), self.y.shape[:-1], self.x.shape[-1:], self.y.shape[-1]

    def left(self, batch: At, row: At, term: At) -> Element:
        return Element((*row, *term))

    def right(self, batch: At, term: At, column: Dim) -> Element:
        return Element((column, *term) if self.transposed else (*[0] * (len(self.weights.shape) - 2), *term, column))

    def result(self, batch: At, row: At, column: Dim) -> Element:
        return Element((*row, column))


class _Batched(MatrixProduct):
    def __init__(self, step: Compute) -> None:
        super().__init__(step)
        self.batches, self.rows = self.y.shape[:-2], self.y.shape[-2:-1]
        self.terms, self.columns = self.x.shape[-1:], self.y.shape[-1]

    def left(self, batch: At, row: At, term: At) -> Element:
        return Element((*batch, *row, *term))

    def right(self, batch: At, term: At, column: Dim) -> Element:
        return Element((*batch, *term, column))

    def result(self, batch: At, row: At, column: Dim) -> Element:
        return Element((*batch, *row, column))


class _Convolution(MatrixProduct):
    """A batch is a group, and a row is a cell of the output."""

    def __init__(self, step: Compute, layer: layers.Conv) -> None:
        super().__init__(step)
        self.layer, (outputs, self.depth, *kernel) = layer, self.weights.shape
        self.weights = stored_as(self.weights, (*range(2, 2 + len(kernel)), 1, 0))
        self.batches, self.rows = (layer.groups,), self.y.shape[:-1]
        self.terms, self.columns = (*kernel, self.depth), outputs // layer.groups

    def left(self, batch: At, row: At, term: At) -> Element:
        axes = zip(row[1:], self.layer.strides, term, self.layer.dilations, self.layer.pads)
        cell = [position * stride + tap * dilation - pads[0] for position, stride, tap, dilation, pads in axes]
        limits = tuple((at, size) for at, size, pads in zip(cell, self.x.shape[1:], self.layer.pads) if pads != (0, 0))
        return Element((row[0], *cell, batch[0] * self.depth + term[-1]), limits)

    def right(self, batch: At, term: At, column: Dim) -> Element:
        return Element((batch[0] * self.columns + column, term[-1], *term[:-1]))

    def result(self, batch: At, row: At, column: Dim) -> Element:
        return Element((*row, batch[0] * self.columns + column))


class _TransposedConvolution(MatrixProduct):
    """A batch is a phase and a group. The cells of one phase lie a stride apart, and meet every stride-th tap."""

    def __init__(self, step: Compute, layer: layers.ConvTranspose) -> None:
        super().__init__(step)
        self.layer, (inputs, self.columns, *self.kernel) = layer, self.weights.shape
        self.weights = stored_as(self.weights, (*range(2, 2 + len(self.kernel)), 0, 1))
        self.depth = inputs // layer.groups
        self.batches = (*layer.strides, layer.groups)
        self.rows = (self.y.shape[0], *map(ceil_div, self.y.shape[1:-1], layer.strides))
        self.terms = (*map(ceil_div, self.kernel, layer.strides), self.depth)

    def left(self, batch: At, row: At, term: At) -> Element:
        axes = zip(row[1:], batch, self.layer.crops, self.layer.strides, term, self.layer.dilations)
        cell = [at + (phase + crop[0]) // stride - tap * dilation for at, phase, crop, stride, tap, dilation in axes]
        limits = (*zip(cell, self.x.shape[1:]), *self.right(batch, term, 0).limits)
        return Element((row[0], *cell, batch[-1] * self.depth + term[-1]), limits)

    def right(self, batch: At, term: At, column: Dim) -> Element:
        axes = zip(batch, self.layer.crops, self.layer.strides, term)
        taps = [(phase + crop[0]) % stride + tap * stride for phase, crop, stride, tap in axes]
        limits = sum(map(overhang, taps, self.kernel, self.layer.strides), ())
        return Element((batch[-1] * self.depth + term[-1], column, *taps), limits)

    def result(self, batch: At, row: At, column: Dim) -> Element:
        cell = [at * stride + phase for at, stride, phase in zip(row[1:], self.layer.strides, batch)]
        limits = sum(map(overhang, cell, self.y.shape[1:], self.layer.strides), ())
        return Element((row[0], *cell, batch[-1] * self.columns + column), limits)


def as_product(step: Compute) -> MatrixProduct | None:
    head, inputs = head_of(step)
    match head.product if isinstance(head, layers.IntegerProduct) else head:
        case layers.FullyConnected():
            return _Dense(step, transposed=True)
        case layers.MatMul():
            return _Dense(step, transposed=False) if product(inputs[1].shape[:-2]) == 1 else _Batched(step)
        case layers.Conv(channel_axis=-1) as layer:
            return _Convolution(step, layer)
        case layers.ConvTranspose(channel_axis=-1) as layer if all(1 in x for x in zip(layer.strides, layer.dilations)):
            return _TransposedConvolution(step, layer)
    return None


def overhang(at: Dim, size: Dim, step: int) -> Limits:
    """The limit that is needed where `size` is covered in whole steps: none, if they fit."""
    return () if size % step == 0 else ((at, size),)


def quad_elements(quad: Dim, shape: Shape, step: int, unravel: Callable[[Dim, Shape], At]) -> list[Element]:
    """Positions 4 * quad to 4 * quad + 3 in `shape`, which is covered in whole steps of `step` elements.

    Where no quad reaches from one line into the next, the four share their limits and can move together.
    """
    size = product(shape)
    if shape[-1] % QUAD == 0:
        *outer, last = unravel(quad, (*shape[:-1], shape[-1] // QUAD))
        limits = overhang(quad, size // QUAD, step // QUAD)
        return [Element((*outer, last * QUAD + lane), limits) for lane in range(QUAD)]
    positions = [quad * QUAD + lane for lane in range(QUAD)]
    return [Element(tuple(unravel(position, shape)), overhang(position, size, step)) for position in positions]


def coordinates(flat: Dim, shape: Shape) -> Shape:
    """As `Writer.unravel`, but in expressions, which cancel where the operand is stored in this order."""
    if len(shape) <= 1:
        return (flat,) if shape else ()
    return (*coordinates(flat // shape[-1], shape[:-1]), flat % shape[-1])


def add_product(k: DeviceWriter, total: Value, left: Value, right: Value) -> None:
    if total.dtype.kind == "f":
        k.assign(total, Value(k.dialect.multiply_add(left, right, total), total.dtype))
    else:
        k.accumulate("add", total, k.apply("mul", left, right))


def finish_many(k: DeviceWriter, step: Compute, places: Sequence[At], values: Sequence[Value]) -> None:
    """Applies the step's epilogue to the head's values at several places, and stores the results."""
    for part in step.layer.epilogue if isinstance(step.layer, layers.Fused) else ():
        operands = [values if i is None else k.load_many(step.inputs[i], places) for i in part.operands]
        values = [k.apply(part.function, *arguments) for arguments in zip(*operands)]
    k.store_many(step.outputs[0], places, values)


def _by_limits(elements: Sequence[Element]) -> Iterator[tuple[Limits, list[Shape]]]:
    """Runs of elements that one test guards."""
    for limits, run in itertools.groupby(elements, key=lambda element: element.limits):
        yield limits, [element.at for element in run]


def _unzip(limits: Limits) -> tuple[At, At]:
    return [at for at, _ in limits], [size for _, size in limits]
