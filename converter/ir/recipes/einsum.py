"""Einstein summation, written with transposes, sums and matrix products."""

from collections import Counter

from converter.errors import InvalidModelError
from converter.ir import broadcasting
from converter.ir.builder import Builder
from converter.ir.dims import product
from converter.ir.graph import Tensor


def einsum(b: Builder, equation: str, *operands: Tensor) -> Tensor:
    """As `numpy.einsum`, with ellipses, repeated labels and an implicit result."""
    terms, result = _parse(equation, [operand.rank for operand in operands])
    (x, labels), *others = (_diagonals(b, operand, term) for operand, term in zip(operands, terms))
    for index, (y, y_labels) in enumerate(others):
        kept = result + "".join(term for _, term in others[index + 1 :])
        x, labels = _contract(b, x, labels, y, y_labels, kept)
    x, labels = _sum_out(b, x, labels, result)
    return b.transpose(x, map(labels.index, result))


def _parse(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """One label for each axis; those of an ellipsis are characters that no equation holds."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    spare = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks)]
    dots = "".join(chr(0xE000 + index) for index in range(max(spare)))
    if not arrow:
        result = "..." + "".join(sorted(label for label, n in Counter(left).items() if n == 1 and label.isalpha()))
    terms = [term.replace("...", dots[len(dots) - count :]) for term, count in zip(terms, spare)]
    result = result.replace("...", dots)
    fits = list(map(len, terms)) == ranks and left.count(",") == len(ranks) - 1
    if not fits or len(set(result)) < len(result) or not set(result) <= set("".join(terms)):
        raise InvalidModelError(f"equation {equation!r} does not fit operands of ranks {ranks}")
    return terms, result


def _diagonals(b: Builder, x: Tensor, labels: str) -> tuple[Tensor, str]:
    while repeated := next((label for label in labels if labels.count(label) > 1), None):
        pair = [axis for axis, label in enumerate(labels) if label == repeated][:2]
        rest = [axis for axis in range(x.rank) if axis not in pair]
        size = b.check.equal(x.shape[pair[0]], x.shape[pair[1]], "a diagonal needs axes of one size")
        x = b.transpose(x, rest + pair)
        x = b.gather(b.reshape(x, (*x.shape[:-2], size * size)), b.mul(b.arange(size), size + 1), -1)
        labels = "".join(labels[axis] for axis in rest) + repeated
    return x, labels


def _sum_out(b: Builder, x: Tensor, labels: str, kept: str) -> tuple[Tensor, str]:
    summed = [axis for axis, label in enumerate(labels) if label not in kept]
    return b.reduce("sum", x, summed), "".join(label for label in labels if label in kept)


def _contract(b: Builder, x: Tensor, x_labels: str, y: Tensor, y_labels: str, kept: str) -> tuple[Tensor, str]:
    x, x_labels = _sum_out(b, x, x_labels, kept + y_labels)
    y, y_labels = _sum_out(b, y, y_labels, kept + x_labels)
    batch = "".join(label for label in x_labels if label in y_labels and label in kept)
    summed = "".join(label for label in x_labels if label not in kept)
    rows = "".join(label for label in x_labels if label not in y_labels)
    columns = "".join(label for label in y_labels if label not in x_labels)
    x = b.transpose(x, map(x_labels.index, batch + rows + summed))
    y = b.transpose(y, map(y_labels.index, batch + summed + columns))
    start, x_end, y_end = len(batch), len(batch + rows), len(batch + summed)
    depth = broadcasting.combine(b.check, broadcasting.stretched([x.shape[x_end:], y.shape[start:y_end]]))
    row_shape, column_shape = x.shape[start:x_end], y.shape[y_end:]
    x = b.reshape(b.broadcast(x, x.shape[:x_end] + depth), (*x.shape[:start], product(row_shape), product(depth)))
    y = b.broadcast(y, y.shape[:start] + depth + column_shape)
    matrices = b.matmul(x, b.reshape(y, (*y.shape[:start], product(depth), product(column_shape))))
    return b.reshape(matrices, matrices.shape[:-2] + row_shape + column_shape), batch + rows + columns
