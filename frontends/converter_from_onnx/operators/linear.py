"""Matrix products."""

from converter.ir import Builder, Tensor, einsum, layers
from converter_from_onnx.graphs import OPERATORS, Operator


@OPERATORS.register("MatMul")
def matmul(b: Builder, op: Operator, left: Tensor, right: Tensor) -> Tensor:
    if right.value is not None and right.rank == 2:
        return b.apply(layers.FullyConnected(), left, b.transpose(right, [1, 0]))
    return b.matmul(left, right)


@OPERATORS.register("Gemm")
def gemm(b: Builder, op: Operator, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    x = b.move_axis(x, -1, -2) if op.flag("transA") and x.rank > 1 else x
    weights = weights if op.flag("transB") else b.transpose(weights, [1, 0])
    alpha, beta = op.option("alpha", 1.0), op.option("beta", 1.0)
    if bias and alpha == beta == 1 and bias.shape == weights.shape[:1]:
        return b.apply(layers.FullyConnected(), x, weights, bias)
    y = b.apply(layers.FullyConnected(), x, weights)
    y = y if alpha == 1 else b.mul(y, alpha)
    return b.add(y, bias if beta == 1 else b.mul(bias, beta)) if bias and beta else y


@OPERATORS.register("Einsum")
def einstein_sum(b: Builder, op: Operator, *operands: Tensor) -> Tensor:
    return einsum(b, op.required("equation"), *operands)
