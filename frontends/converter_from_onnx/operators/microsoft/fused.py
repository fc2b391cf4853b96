"""Products with an activation or a transposition fused in, and other names for standard operators."""

import numpy as np

from converter.ir import Builder, Tensor
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators import convolution, detection, generators, indexing, linear, shapes
from converter_from_onnx.operators.activations import activate

OPERATORS.register("com.microsoft.GridSample")(detection.grid_sample)
OPERATORS.register("com.microsoft.Trilu")(indexing.triangle)


@OPERATORS.register("com.microsoft.FusedConv")
def fused_conv(
    b: Builder, op: Operator, x: Tensor, weights: Tensor, bias: Tensor | None = None, addend: Tensor | None = None
) -> Tensor:
    y = convolution.conv(b, op, x, weights, bias)
    y = b.add(y, addend) if addend else y
    name, parameters = op.option("activation", ""), op.numbers("activation_params", np.float32).tolist()
    return activate(b, name, y, parameters) if name else y


@OPERATORS.register("com.microsoft.FusedGemm")
def fused_gemm(b: Builder, op: Operator, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    y, name = linear.gemm(b, op, x, weights, bias), op.option("activation", "")
    alpha, beta, gamma = (op.number(f"activation_{parameter}") for parameter in ("alpha", "beta", "gamma"))
    return activate(b, name, y, [alpha, gamma if name == "Selu" else beta]) if name else y


@OPERATORS.register("com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul")
def fused_matmul(b: Builder, op: Operator, left: Tensor, right: Tensor) -> Tensor:
    def arranged(x: Tensor, side: str) -> Tensor:
        rows_come_first, is_transposed = op.flag(f"transBatch{side}"), op.flag(f"trans{side}")
        x = b.move_axis(x, 0, -2) if rows_come_first else x
        return b.move_axis(x, -1, -2) if is_transposed and x.rank > 1 else x

    y, alpha = linear.matmul(b, op, arranged(left, "A"), arranged(right, "B")), op.option("alpha", 1.0)
    return y if alpha == 1 else b.mul(y, alpha)


@OPERATORS.register("com.microsoft.NhwcMaxPool")
def channels_last_max_pool(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.move_axis(convolution.max_pool(b, op, b.move_axis(x, -1, 1))[0], 1, -1)


@OPERATORS.register("com.microsoft.ExpandDims")
def expand_dims(b: Builder, op: Operator, x: Tensor, axis: Tensor) -> Tensor:
    return shapes.unsqueeze(b, op, x, axis)


@OPERATORS.register("com.microsoft.Range")
def range_(b: Builder, op: Operator, start: Tensor, limit: Tensor, delta: Tensor | None = None) -> Tensor:
    return generators.range_(b, op, start, limit, delta or b.tensor(1, start.dtype))
