"""The elementwise functions that ONNX has operators for."""

from collections.abc import Callable

from converter.ir import Array, Tensor, TensorType, layers

from ..opsets import element_type
from ..program import Value
from ..table import EXPORTERS, Exporter, is_single
from ..writer import Writer

_NAMESAKES = (
    "abs acos acosh add asin asinh atan atanh ceil cos cosh div erf exp floor log mul neg round sigmoid sign sin sinh "
    "sqrt sub tan tanh where"
)
_COMPARISONS = {"equal": "Equal", "less": "Less", "greater": "Greater", "is_nan": "IsNaN", "is_inf": "IsInf"}


def _function(*names: str, when: Callable[[int, TensorType], bool] = lambda *_: True) -> Callable[[Exporter], Exporter]:
    """Registers an exporter; `when` gets the opset and the first operand's type."""
    return EXPORTERS.register(
        layers.Elementwise, when=lambda layer, opset, x, *_: layer.function in names and when(opset, x)
    )


def _is_float(opset: int, x: TensorType) -> bool:
    return x.dtype.kind == "f"


def _is_single(opset: int, x: TensorType) -> bool:
    return is_single(x)


@_function(*_NAMESAKES.split())
@_function("relu", "pow", when=_is_float)
@_function("softplus", when=_is_single)
def namesake(w: Writer, layer: layers.Elementwise, *operands: Tensor) -> Value:
    return w.op(layer.function.title(), *operands)


@_function(*_COMPARISONS)
def compare(w: Writer, layer: layers.Elementwise, *operands: Tensor) -> Value:
    return w.op(_COMPARISONS[layer.function], *operands, gives=bool)


@_function("less_equal", "greater_equal", when=lambda opset, x: opset >= 12)
def compare_or_equal(w: Writer, layer: layers.Elementwise, x: Tensor, y: Tensor) -> Value:
    return w.op("LessOrEqual" if layer.function == "less_equal" else "GreaterOrEqual", x, y, gives=bool)


@_function("min", "max")
def extreme(w: Writer, layer: layers.Elementwise, x: Tensor, y: Tensor) -> Value:
    return w.extreme(layer.function, x, y)


@_function("not", "and", "or", "xor")
def logical(w: Writer, layer: layers.Elementwise, *operands: Tensor) -> Value:
    return w.op(("" if operands[0].dtype == bool else "Bitwise") + layer.function.title(), *operands)


@_function("floor_mod", when=lambda opset, x: x.dtype.kind != "f")
@_function("trunc_mod", when=_is_float)
def modulo(w: Writer, layer: layers.Elementwise, x: Tensor, y: Tensor) -> Value:
    return w.op("Mod", x, y, fmod=1 if layer.function == "trunc_mod" else None)


@_function("hard_swish", when=lambda opset, x: opset >= 14 and is_single(x))
def hard_swish(w: Writer, layer: layers.Elementwise, x: Tensor) -> Value:
    return w.op("HardSwish", x)


@_function("gelu", "gelu_tanh", when=lambda opset, x: opset >= 20 and is_single(x))
def gelu(w: Writer, layer: layers.Elementwise, x: Tensor) -> Value:
    return w.op("Gelu", x, approximate="tanh" if layer.function == "gelu_tanh" else None)


@_function("clip", when=lambda opset, x: opset >= 12 or is_single(x))
def clip(w: Writer, layer: layers.Elementwise, x: Tensor, low: Tensor, high: Tensor) -> Value:
    if limits := _numbers(x, low, high):
        return w.op("Clip", x, *limits)
    return w.op("Min", w.op("Max", x, low), high)


@_function("leaky_relu", when=_is_single)
def leaky_relu(w: Writer, layer: layers.Elementwise, x: Tensor, slope: Tensor) -> Value:
    if numbers := _numbers(x, slope):
        return w.op("LeakyRelu", x, alpha=float(numbers[0]))
    if slope.rank <= x.rank and all(size in (1, own) for size, own in zip(slope.shape[::-1], x.shape[::-1])):
        return w.op("PRelu", x, slope)
    return w.op("Where", w.op("Less", x, 0, gives=bool), w.op("Mul", x, slope), x)


@_function("elu", when=_is_single)
def elu(w: Writer, layer: layers.Elementwise, x: Tensor, alpha: Tensor) -> Value:
    if numbers := _numbers(x, alpha):
        return w.op("Elu", x, alpha=float(numbers[0]))
    return w.op("Where", w.op("Less", x, 0, gives=bool), w.op("Mul", w.op("Elu", x), alpha), x)


@_function("hard_sigmoid", when=_is_single)
def hard_sigmoid(w: Writer, layer: layers.Elementwise, x: Tensor, slope: Tensor, offset: Tensor) -> Value:
    if numbers := _numbers(x, slope, offset):
        return w.op("HardSigmoid", x, alpha=float(numbers[0]), beta=float(numbers[1]))
    return w.op("Clip", w.op("Add", w.op("Mul", x, slope), offset), 0, 1)


@EXPORTERS.register(layers.Cast)
def cast(w: Writer, layer: layers.Cast, x: Tensor) -> Value:
    return w.cast(x, layer.dtype)


def _is_onnx_bitcast(layer: layers.Bitcast, opset: int, x: TensorType) -> bool:
    return x.dtype.itemsize == layer.dtype.itemsize and "f" in (x.dtype.kind, layer.dtype.kind)


@EXPORTERS.register(layers.Bitcast, when=_is_onnx_bitcast)
def bitcast(w: Writer, layer: layers.Bitcast, x: Tensor) -> Value:
    return w.op("BitCast", x, gives=layer.dtype, to=element_type(layer.dtype))


def _numbers(x: Tensor, *parameters: Tensor) -> list[Array]:
    """The parameters as scalars, if all are single constants that leave the shape of x alone."""
    numbers = [p.value.reshape(()) for p in parameters if p.value is not None and p.size == 1 and p.rank <= x.rank]
    return numbers if len(numbers) == len(parameters) else []
