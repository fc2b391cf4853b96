"""Matrix products."""

from collections.abc import Sequence

from converter.ir import Builder, Tensor, einsum, layers
from converter.ir.dims import product
from converter_from_paddle.table import Call, lowers


def _matrix_product(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    if y.value is not None and y.rank == 2:
        return b.apply(layers.FullyConnected(), x, b.transpose(y, [1, 0]))
    return b.matmul(x, y)


def _transposed(b: Builder, x: Tensor, wanted: bool) -> Tensor:
    return b.move_axis(x, -1, -2) if wanted and x.rank > 1 else x


@lowers("matmul matmul_v2 legacy_matmul bmm", "X Y -> Out")
def matmul(b: Builder, op: Call, x: Tensor, y: Tensor) -> Tensor:
    op.choice("head_number", {1: None}, 1)
    x = _transposed(b, x, op.attribute("transpose_x trans_x transpose_X", False))
    y = _transposed(b, y, op.attribute("transpose_y trans_y transpose_Y", False))
    alpha = op.number("alpha", 1)
    return _matrix_product(b, x, y) if alpha == 1 else b.mul(_matrix_product(b, x, y), alpha)


@lowers("mul matmul_with_flatten", "X Y -> Out")
def flattened_matmul(b: Builder, op: Call, x: Tensor, y: Tensor) -> Tensor:
    x_split, y_split = op.number("x_num_col_dims", 1), op.number("y_num_col_dims", 1)
    return b.reshape(
        _matrix_product(b, b.as_matrix(x, x_split), b.as_matrix(y, y_split)), x.shape[:x_split] + y.shape[y_split:]
    )


@lowers("linear_v2", "Input Weight Bias -> Out")
def linear(b: Builder, op: Call, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    return b.add(_matrix_product(b, x, _transposed(b, weights, op.attribute("transpose_weight", False))), bias)


@lowers("addmm", "Input X Y -> Out")
def addmm(b: Builder, op: Call, bias: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return b.add(b.mul(_matrix_product(b, x, y), op.number("Alpha alpha", 1)), b.mul(bias, op.number("Beta beta", 1)))


@lowers("mv", "X Vec -> Out")
def matrix_by_vector(b: Builder, op: Call, x: Tensor, vector: Tensor) -> Tensor:
    return b.matmul(x, vector)


@lowers("dot", "X Y -> Out")
def dot(b: Builder, op: Call, x: Tensor, y: Tensor) -> Tensor:
    return b.reduce("sum", b.mul(x, y), [-1])


@lowers("einsum", "Operands* -> Out")
def einstein_sum(b: Builder, op: Call, operands: list[Tensor]) -> Tensor:
    return einsum(b, op.attribute("equation"), *operands)


@lowers("inverse", "Input -> Output")
def inverse(b: Builder, op: Call, x: Tensor) -> Tensor:
    """Gauss-Jordan elimination with row pivoting, of each matrix beside an identity matrix."""
    b.check.that(x.rank >= 2, "needs matrices")
    size = x.shape[-1]
    b.check.equal(x.shape[-2], size, "the matrices must be square")
    rows = b.arange(size)

    def eliminate(states: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        (table,), (column,) = states, items
        is_current = b.elementwise("equal", rows, column)
        candidates = b.where(b.elementwise("less", rows, column), -1, b.elementwise("abs", b.gather(table, column, 2)))
        pivot = b.arg_reduce("max", candidates, 1, keep=True)
        swapped = b.where(is_current, pivot, b.where(b.elementwise("equal", rows, pivot), column, rows))
        table = b.apply(layers.GatherND(1), table, b.unsqueeze(swapped, [2]))
        leading = b.unsqueeze(b.gather(table, column, 2), [2])
        unit_row = b.unsqueeze(b.div(b.gather(table, column, 1), b.gather(leading, column, 1)), [1])
        return [b.where(b.unsqueeze(is_current, [1]), unit_row, b.sub(table, b.mul(leading, unit_row)))], []

    matrices = b.reshape(x, (product(x.shape[:-2]), size, size))
    identity = b.broadcast(b.cast(b.one_hot(rows, size), x.dtype), matrices.shape)
    (table,), _ = b.scan(eliminate, [b.concat([matrices, identity], 2)], [rows])
    return b.reshape(b.narrow(table, 2, size, size), x.shape)
