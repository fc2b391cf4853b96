"""Kernels for the operators of integer models.

An operator's decomposition is its meaning. So the multipliers and tables are taken from there, and an operator whose
decomposition has an unfamiliar form gets no kernel.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from converter.ir import Array, Builder, Dim, Graph, Interpreter, Layer, Node, Shape, Tensor, TensorType, layers
from converter.ir.dims import ceil_div, maximum, minimum, product
from converter.quantization.encodings import Encoding
from converter.quantization.scaling import every_value
from converter_to_numpy.kernels import convolution, integers, matrices, requantization
from converter_to_numpy.kernels.chain import Operation
from converter_to_numpy.kernels.common import BLOCK
from converter_to_numpy.kernels.requantization import Requantization
from converter_to_numpy.kernels.windows import Pads, Window
from converter_to_numpy.selection.call import Kernel, KernelCall
from converter_to_numpy.selection.heads import choose_head

_ROUNDINGS = ("half_up", "half_away", "twice", "float64")
_PAIRWISE = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
_INTEGER_KERNELS: dict[object, Kernel] = {
    convolution.conv: integers.integer_conv,
    convolution.depthwise_conv: integers.integer_depthwise_conv,
    convolution.pointwise_conv: integers.integer_pointwise_conv,
    matrices.dense_layer: integers.integer_dense_layer,
}


def decomposition(operator: layers.IntegerOperator, inputs: Sequence[Tensor]) -> Graph:
    """The operator's arithmetic, as a graph whose inputs stand for those of `inputs` that are not constant."""
    b = Builder()
    operands = []
    for position, x in enumerate(inputs):
        encoding = operator.encodings[position] if position < len(operator.encodings) else None
        if x.value is None:
            operands.append(b.input(f"operand_{position}", x.dtype, x.shape, encoding))
        else:
            operands.append(b.constant(x.value, x.name, encoding))
    return b.finish({"result": operator.decompose(b, *operands)})


def choose_integer(operator: layers.IntegerOperator, inputs: Sequence[Tensor], out: Tensor) -> KernelCall | None:
    x = inputs[0]
    if any(tensor.dtype.kind not in "iu" or tensor.dtype.itemsize > 2 for tensor in inputs[: len(operator.encodings)]):
        return None
    match operator.layer:
        case layers.Conv() | layers.FullyConnected() | layers.MatMul():
            return _weighted_sums(operator, inputs, out)
        case layers.MaxPool() | layers.AveragePool():
            return _pool(operator, x, out)
        case layers.Reduce("sum" | "mean") | layers.GlobalAveragePool():
            return _sum(operator, x, out)
        case layers.Softmax(axis, log=False) if x.dtype.itemsize == 1:
            return _softmax(operator, x, axis)
    if not operator.layer.is_pointwise:
        return None
    return _table(operator, inputs, out) or _pairs(operator, inputs, out)


def choose_requantize(layer: layers.Requantize, inputs: Sequence[Tensor], out: Tensor) -> KernelCall | None:
    by = _requantization(layer, inputs)
    if by is None or inputs[0].shape != out.shape:
        return None
    scratch = _requantization_bytes(out)
    return KernelCall(
        requantization.requantize, inputs[:1], {"by": by}, scratch, reads_strided=True, writes_strided=True
    )


def _requantization(layer: Layer, inputs: Sequence[Tensor]) -> Requantization | None:
    """None unless the layer is a Requantize by constants."""
    if not isinstance(layer, layers.Requantize) or layer.rounding not in _ROUNDINGS:
        return None
    multiplier, shift = (x.value for x in inputs[1:])
    if multiplier is None or shift is None:
        return None
    limits = layer.zero_point, layer.low, layer.high
    return Requantization(_compact(multiplier), _compact(shift), *limits, rounding=layer.rounding)


def _compact(values: Array) -> Array | int:
    """One number, if all are the same."""
    return int(values.flat[0]) if values.size and values.min() == values.max() else values


def _requantization_bytes(out: Tensor) -> Dim:
    return 2 * minimum(out.size, BLOCK) * 8


def _aligned_bytes(tensor: TensorType) -> Dim:
    return ceil_div(tensor.nbytes, 64) * 64


def _last_requantization(graph: Graph) -> tuple[Node, Requantization] | None:
    """The Requantize by constants in which a decomposition ends, and the node that gives it its sums."""
    last = graph.producers.get(graph.results[0])
    if last and (by := _requantization(last.layer, last.inputs)) and (before := graph.producers.get(last.inputs[0])):
        return before, by
    return None


def _weighted_sums(operator: layers.IntegerOperator, inputs: Sequence[Tensor], out: Tensor) -> KernelCall | None:
    """A convolution or a matrix multiplication by constant weights, built around the kernel for floats."""
    x, weights, *biases = inputs
    graph = decomposition(operator, inputs)
    if len(graph.nodes) != 2 or not (found := _last_requantization(graph)):
        return None
    summing, by = found
    if not isinstance(summing.layer, layers.IntegerProduct) or weights.value is None or weights.size == 0:
        return None
    if any(bias.value is None for bias in biases):
        return None
    layer, (zero_point, weights_zero_point) = operator.layer, summing.layer.zero_points
    filters = weights.value.astype(np.float32) - weights_zero_point
    if isinstance(layer, layers.MatMul) and weights.rank == 2:
        layer, filters = layers.FullyConnected(), filters.T
    padded_shape: Shape
    if isinstance(layer, layers.Conv) and x.rank == 4 and layer.channel_axis == -1 and _are_pads_fixed(layer):
        (top, bottom), (left, right) = layer.pads
        padded_shape = x.shape[0], top + x.shape[1] + bottom, left + x.shape[2] + right, x.shape[3]
    elif isinstance(layer, layers.FullyConnected):
        padded_shape = x.shape
    else:
        return None

    # sum(w * (x - zero_point)) + bias = sum(w * x) + (bias - zero_point * sum(w))
    rows = filters.reshape(len(filters), -1)
    totals = rows.sum(1, np.float64).astype(np.int64)
    bias = sum((np.asarray(bias.value, np.int64) for bias in biases), -zero_point * totals)
    dtype = np.float32 if _largest_sum(rows, totals, x) <= 2**24 else np.float64

    image, sums = TensorType(dtype, padded_shape), TensorType(dtype, out.shape)
    float_weights = Tensor(TensorType(dtype, filters.shape), weights.name, filters.astype(dtype, copy=False))
    is_padded = padded_shape != x.shape
    # The kernel pads its input first. A padded 1x1 convolution must not be taken for a plain matrix multiplication.
    inner: Layer = layer
    if isinstance(layer, layers.Conv) and filters.shape[2:] != (1, 1):
        inner = replace(layer, pads=((0, 0), (0, 0)))
    call = choose_head(inner, [Tensor(image), float_weights], [], sums, in_concat=False, may_use_winograd=False)
    options = dict(call.options)
    if isinstance(layer, layers.Conv) and isinstance(window := options.get("window"), Window) and is_padded:
        options |= {"window": Window(*window[:3], cast(Pads, layer.pads)), "padding": zero_point}
    options["then"] = by._replace(bias=_compact(bias))
    # The requantization takes the place of the input's floats, which are no longer needed by then.
    scratch = _aligned_bytes(sums) + maximum(_aligned_bytes(image) + call.scratch_bytes, _requantization_bytes(out))
    kernel = _INTEGER_KERNELS[call.kernel]
    return KernelCall(kernel, [x, call.inputs[1]], options, scratch, reads_strided=True, writes_strided=True)


def _are_pads_fixed(layer: layers.Conv) -> bool:
    return all(isinstance(pad, int) and pad >= 0 for pair in layer.pads for pad in pair)


def _largest_sum(rows: Array, totals: Array, x: Tensor) -> int:
    """A bound on the magnitude of any partial sum of a row of weights times values of x."""
    positive = np.maximum(rows, 0).sum(1, np.float64)
    negative, limits = positive - totals, np.iinfo(x.dtype)
    highest, lowest = positive * limits.max - negative * limits.min, positive * limits.min - negative * limits.max
    return int(max(highest.max(), -lowest.min()))


def _pool(operator: layers.IntegerOperator, x: Tensor, out: Tensor) -> KernelCall | None:
    layer, encoding = operator.layer, Encoding.of(Tensor(TensorType(operator.dtype, (), operator.output)))
    keeps_encoding = operator.encodings == (operator.output,) and x.dtype == out.dtype
    if x.rank != 4 or layer.image_channel_axis != -1 or not keeps_encoding or operator.rounding != "twice":
        return None
    with np.errstate(all="ignore"):
        clamped = encoding.clamped(*operator.clamp)
    if isinstance(layer, layers.MaxPool):
        then = [] if clamped == encoding else [(np.maximum, ..., clamped.low), (np.minimum, ..., clamped.high)]
        return choose_head(layer, [x], then, out.type, in_concat=False, may_use_winograd=False)
    image, means = TensorType(np.float64, x.shape), TensorType(np.float64, out.shape)
    rounding: list[Operation] = [(requantization.round_away, ...)]
    call = choose_head(layer, [Tensor(image)], rounding, means, in_concat=False, may_use_winograd=False)
    if "counted" in call.options:
        return None
    options = {"window": call.options["window"], "low": clamped.low, "high": clamped.high}
    scratch = _aligned_bytes(means) + _aligned_bytes(image) + call.scratch_bytes
    return KernelCall(integers.integer_average_pool, [x], options, scratch, reads_strided=True, writes_strided=True)


def _sum(operator: layers.IntegerOperator, x: Tensor, out: Tensor) -> KernelCall | None:
    if not (found := _last_requantization(decomposition(operator, [x]))) or operator.encodings[0] is None:
        return None
    summing, by = found
    if not isinstance(summing.layer, layers.Reduce) or summing.layer.function != "sum":
        return None
    count = product(x.shape[axis] for axis in summing.layer.axes)
    if not isinstance(count, int):
        return None
    options = {"axes": summing.layer.axes, "then": by._replace(bias=-operator.encodings[0].zero_points[0] * count)}
    wide, sums = TensorType(np.int32, x.shape), TensorType(np.int32, out.shape)
    scratch = _aligned_bytes(sums) + maximum(_aligned_bytes(wide), _requantization_bytes(out))
    return KernelCall(integers.integer_sum, [x], options, scratch, reads_strided=True, writes_strided=True)


def _softmax(operator: layers.IntegerOperator, x: Tensor, axis: int) -> KernelCall | None:
    graph = decomposition(operator, [x])
    last = graph.nodes[-1]
    if not isinstance(last.layer, layers.Requantize) or (operator.rounding, last.layer.rounding) != ("twice", "twice"):
        return None
    exponentials = graph.producers[last.inputs[0]].inputs[0].value
    options = {"axis": axis, "exponentials": exponentials}
    return KernelCall(integers.integer_softmax, [x], options, reads_strided=True, writes_strided=True)


def _table(operator: layers.IntegerOperator, inputs: Sequence[Tensor], out: Tensor) -> KernelCall | None:
    """A function of one tensor and perhaps of constant numbers. For 16 bits, only one that is a table already."""
    computed = [x for x in inputs if x.value is None]
    if len(computed) != 1 or any(x.size != 1 for x in inputs if x.value is not None):
        return None
    (x,) = computed
    if x.shape != out.shape:
        return None
    if x.dtype.itemsize > 1 and not isinstance(decomposition(operator, inputs).nodes[0].layer, layers.Gather):
        return None
    arrays = [every_value(x.dtype) if tensor.value is None else tensor.value.reshape(()) for tensor in inputs]
    with np.errstate(all="ignore"):
        options = {"table": operator.evaluate(*arrays)}
    return KernelCall(integers.look_up, [x], options, minimum(out.size, BLOCK) * 8, overwrites=[x], reads_strided=True)


def _pairs(operator: layers.IntegerOperator, inputs: Sequence[Tensor], out: Tensor) -> KernelCall | None:
    """The requantized sum, difference or product of two 8-bit tensors, each of which may first be rescaled."""
    if len(inputs) != 2 or any(x.dtype.itemsize != 1 for x in inputs):
        return None
    # One operand runs down a column and the other along a row, so a shape shows which of them a value depends on.
    values = [every_value(x.dtype).reshape(shape) for x, shape in zip(inputs, [(256, 1), (1, 256)])]
    graph = decomposition(operator, [Tensor(TensorType(array.dtype, array.shape)) for array in values])
    if not (found := _last_requantization(graph)):
        return None
    combining, by = found
    if not isinstance(combining.layer, layers.Elementwise) or combining.layer.function not in _PAIRWISE:
        return None
    if [x.shape for x in combining.inputs] != [array.shape for array in values]:
        return None
    before = replace(graph, outputs=dict(zip(["x_values", "y_values"], combining.inputs)), nodes=graph.nodes[:-2])
    tables = Interpreter(before).run({x.name: array for x, array in zip(graph.inputs, values)})
    options = {
        "combine": _PAIRWISE[combining.layer.function],
        **{key: x.ravel() for key, x in tables.items()},
        "then": by,
    }
    scratch = minimum(out.size, BLOCK) * 12 + 128  # two arrays of uint16 that are aligned, and one of positions
    overwrites = [x for x in inputs if x.shape == out.shape and x.dtype == out.dtype]
    return KernelCall(integers.integer_pairs, inputs, options, scratch, overwrites, reads_strided=True)
