"""The forms that operators had before opset 7, and the operators that ONNX has withdrawn."""

from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Tensor, layers, normalize_axis, with_dim
from converter.lowering import Lowering, Results
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators import elementwise, normalization, resize, shapes
from converter_from_onnx.operators.activations import activate
from converter_from_onnx.operators.operands import size
from converter_from_onnx.tensors import plain_dtype


def _before(opset: int, *types: str) -> Callable[[Lowering], Lowering]:
    """Decorates the lowering that takes the usual one's place in opsets before `opset`."""

    def register(old: Lowering) -> Lowering:
        usual = {type: OPERATORS.lowerings[type] for type in types}

        def lower(b: Builder, op: Operator, x: Tensor, *others: Tensor | None) -> Results:
            return (old if op.opset < opset else usual[op.type])(b, op, x, *others)

        OPERATORS.register(*types)(lower)
        return old

    return register


@_before(7, "Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Less", "Greater")
def binary(b: Builder, op: Operator, x: Tensor, y: Tensor) -> Tensor:
    """The second operand may line up with the first from `axis` on."""
    broadcasts, axis = op.flag("broadcast"), op.option("axis", x.rank - y.rank)
    if broadcasts and y.size != 1:
        y = b.align(y, x.rank, normalize_axis(axis, x.rank))
    return elementwise.power(b, op, x, y) if op.type == "Pow" else elementwise.function(b, op, x, y)


@_before(7, "PRelu")
def prelu(b: Builder, op: Operator, x: Tensor, slope: Tensor) -> Tensor:
    """A vector has a slope for each channel."""
    return elementwise.function(b, op, x, b.align(slope, x.rank, 1) if slope.rank == 1 < x.rank else slope)


@_before(7, "BatchNormalization", "Dropout")
def with_test_flag(b: Builder, op: Operator, x: Tensor, *operands: Tensor) -> Results:
    """BatchNormalization trains only if it has more than one output."""
    if not op.flag("is_test", True) and op.type == "Dropout":
        raise UnsupportedError("training mode drops elements at random", hint="export the model for inference")
    if op.type == "Dropout":
        return elementwise.dropout(b, op, x)
    return normalization.batch_normalization(b, op, x, *operands)


@_before(6, "Cast")
def cast(b: Builder, op: Operator, x: Tensor) -> Tensor:
    codes = dict(TensorProto.DataType.items())
    return b.cast(x, plain_dtype(op.choice("to", "", codes)))


@_before(6, "Selu")
def selu(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return activate(b, "Selu", x, [op.option("alpha", 1.6732), op.option("gamma", 1.0507)])


@_before(6, "Tile")
def tile(b: Builder, op: Operator, x: Tensor, count: Tensor, axis: Tensor) -> Tensor:
    return b.tile(x, with_dim((1,) * x.rank, normalize_axis(int(size(b, axis)), x.rank), size(b, count)))


@_before(5, "Reshape")
def reshape(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return shapes.reshape(b, op, x, b.tensor(op.required("shape"), np.int64))


@_before(4, "Concat")
def concat(b: Builder, op: Operator, *parts: Tensor) -> Tensor:
    return b.concat(parts, op.option("axis", 1))


@_before(2, "Pad")
def pad(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return shapes.pad(b, op, x, b.tensor(op.required("paddings"), np.int64))


@_before(7, "Upsample")
def upsample(b: Builder, op: Operator, x: Tensor) -> Tensor:
    scales = [1, 1, op.required("height_scale"), op.required("width_scale")]
    return resize.resize(b, op, x, b.tensor(scales, np.float32))


@_before(9, "MeanVarianceNormalization")
def mean_variance_normalization(b: Builder, op: Operator, x: Tensor) -> Tensor:
    axes = [axis for axis in range(x.rank) if axis != 1 or op.flag("across_channels")]
    op.ignore("across_channels")
    centred = b.centre(x, axes)
    if not op.flag("normalize_variance", True):
        return centred
    return b.div(centred, b.elementwise("sqrt", b.reduce("mean", b.mul(centred, centred), axes, keep=True)))


@OPERATORS.register("Affine", "ParametricSoftplus", "ScaledTanh", "ThresholdedRelu")
def activation(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return activate(b, op.type, x, [op.number("alpha"), op.number("beta")])


@OPERATORS.register("Scale")
def scale(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.mul(x, op.option("scale", 1.0))


@OPERATORS.register("ImageScaler")
def image_scaler(b: Builder, op: Operator, x: Tensor) -> Tensor:
    y, bias = b.mul(x, op.option("scale", 1.0)), op.numbers("bias", x.dtype)
    return b.apply(layers.Bias(1), y, b.constant(bias)) if bias.size else y


@OPERATORS.register("Crop")
def crop(b: Builder, op: Operator, x: Tensor) -> Tensor:
    border, sizes = op.numbers("border", np.int64).tolist(), op.numbers("scale", np.int64).tolist()
    if x.rank != 4 or len(border) != 4 or len(sizes) not in (0, 2):
        raise InvalidModelError("needs an image with 4 axes, a border on 4 sides, and a scale with 2 sizes or none")
    left, top, right, bottom = border
    height, width = sizes or (x.shape[2] - top - bottom, x.shape[3] - left - right)
    return b.narrow(b.narrow(x, 2, top, height), 3, left, width)


@OPERATORS.register("DynamicSlice")
def dynamic_slice(
    b: Builder, op: Operator, x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None
) -> Tensor:
    return shapes.slice_(b, op, x, starts, ends, axes)


@OPERATORS.register("ConstantFill")
def constant_fill(b: Builder, op: Operator, x: Tensor | None = None) -> Tensor:
    """PyTorch 0.4 wrote the first states of recurrent layers so."""
    shape, extra = (op.numbers(name, np.int64).tolist() for name in ("shape", "extra_shape"))
    holds_shape = op.flag("input_as_shape")
    if x:
        shape = b.sizes(x) if holds_shape else x.shape
    return b.full([*shape, *extra], op.option("value", 0.0), plain_dtype(op.option("dtype", 1)))
