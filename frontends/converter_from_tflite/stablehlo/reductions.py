"""Operators that combine or order elements by a subgraph."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, dims, layers, normalize_axis
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import fixed, window_cells
from converter_from_tflite.records import Subgraph
from converter_from_tflite.stablehlo import elementwise
from converter_from_tflite.stablehlo.shapes import padded, per_axis

Combination: TypeAlias = Literal["add", "mul", "min", "max"]

COMBINATIONS: dict[str, Combination] = {
    **dict.fromkeys(["ADD", "STABLEHLO_ADD"], "add"),
    **dict.fromkeys(["MUL", "STABLEHLO_MULTIPLY"], "mul"),
    **dict.fromkeys(["MINIMUM", "STABLEHLO_MINIMUM", "ALL", "LOGICAL_AND"], "min"),
    **dict.fromkeys(["MAXIMUM", "STABLEHLO_MAXIMUM", "ANY", "LOGICAL_OR"], "max"),
}
ON_BOOLEANS: dict[str, Combination] = {"STABLEHLO_AND": "min", "STABLEHLO_OR": "max"}
REDUCTIONS: dict[str, Literal["sum", "prod", "min", "max"]] = {"add": "sum", "mul": "prod", "min": "min", "max": "max"}
ELEMENTWISE = {*elementwise.FUNCTIONS, "STABLEHLO_CLAMP", "STABLEHLO_COMPARE", "STABLEHLO_CONVERT"}


def combination_of(body: Subgraph) -> Combination | None:
    """What a subgraph does, if it only adds its two inputs, multiplies them, or takes the lesser or the greater."""
    if len(body.operators) != 1 or len(body.inputs) != 2:
        return None
    (operator,) = body.operators
    if set(operator.inputs) != set(body.inputs) or operator.outputs != body.outputs:
        return None
    if operator.options.values.get("fused_activation_function"):
        return None
    return (COMBINATIONS | ON_BOOLEANS if body.inputs[0].type == "BOOL" else COMBINATIONS).get(operator.type)


@register("STABLEHLO_REDUCE")
def reduce(b: Builder, op: Op, *inputs: Tensor) -> list[Tensor]:
    """The inputs are some tensors, then a first value for each."""
    count, axes = len(inputs) // 2, op.options.integers("dimensions")
    b.check.that(count > 0 and len(inputs) == 2 * count, "needs a first value for each input")
    b.check.axes(axes, inputs[0].rank)
    (body,) = op.program.callees(op)
    if count == 1 and (combination := combination_of(body)):
        return [elementwise.apply_function(b, combination, _reduce(b, combination, inputs[0], axes), inputs[1])]
    if not all(operator.type in ELEMENTWISE for operator in body.operators):
        raise UnsupportedError("its subgraph must hold only elementwise operators")
    kept = [axis for axis in range(inputs[0].rank) if axis not in axes]
    shape = [inputs[0].shape[axis] for axis in kept]
    length = dims.product(inputs[0].shape[axis] for axis in axes)

    def step(states: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        return [b.broadcast(y, shape) for y in op.program.call(body, [*states, *items])], []

    sequences = [b.reshape(b.transpose(x, [*sorted(axes), *kept]), [length, *shape]) for x in inputs[:count]]
    return b.scan(step, [b.broadcast(first, shape) for first in inputs[count:]], sequences)[0]


@register("STABLEHLO_REDUCE_WINDOW")
def reduce_padded_windows(b: Builder, op: Op, x: Tensor, first: Tensor) -> Tensor:
    combination = combination_of(op.program.callees(op)[0])
    sides = per_axis(op, "padding", 2 * x.rank, 0)
    x = padded(b, x, per_axis(op, "base_dilations", x.rank, 1), list(zip(sides[::2], sides[1::2])), first)
    window = (per_axis(op, f"window_{name}", x.rank, 1) for name in ("dimensions", "strides", "dilations"))
    return _reduce_windows(b, combination, x, first, *window)


@register("REDUCE_WINDOW")
def reduce_windows(
    b: Builder, op: Op, x: Tensor, first: Tensor, kernel: Tensor, strides: Tensor, gaps: Tensor
) -> Tensor:
    b.check.that(kernel.size == strides.size == gaps.size == x.rank, "its window needs a size for each axis")
    window = (fixed(b, tensor, "window") for tensor in (kernel, strides, gaps))
    return _reduce_windows(b, COMBINATIONS.get(op.options.choice("reduce_function")), x, first, *window)


def _reduce_windows(
    b: Builder, combination: Combination | None, x: Tensor, first: Tensor, *window: Sequence[int]
) -> Tensor:
    """One axis at a time. `window` holds the sizes, the strides and the dilations."""
    if combination is None:
        raise UnsupportedError("it must take sums, products, minima or maxima")
    for axis, (size, stride, dilation) in enumerate(zip(*window)):
        if (size, stride) != (1, 1):
            cells = window_cells(b, x.shape[axis], size, stride, dilation)
            x = _reduce(b, combination, b.gather(x, cells, axis), [axis + 1])
    return elementwise.apply_function(b, combination, x, b.reshape(first, ()))


def _reduce(b: Builder, combination: Combination, x: Tensor, axes: Sequence[int]) -> Tensor:
    if x.dtype.kind == "b":
        return b.reduce("max" if combination in ("add", "max") else "min", x, axes)
    return b.reduce(REDUCTIONS[combination], x, axes)


@register("STABLEHLO_SORT")
def sort(b: Builder, op: Op, keys: Tensor, *others: Tensor) -> list[Tensor]:
    op.options.ignore("is_stable")  # it always is
    (body,) = op.program.callees(op)
    first = next(iter(body.operators), None)
    is_plain = first and (first.type, first.inputs, first.outputs) == (
        "STABLEHLO_COMPARE",
        body.inputs[:2],
        body.outputs,
    )
    direction = first.options.choice("comparison_direction") if first and is_plain else None
    if direction not in ("LT", "GT"):
        raise UnsupportedError("its subgraph must compare the first input's elements by LT or GT, and do no more")
    axis = normalize_axis(op.options.integer("dimension"), keys.rank)
    ordered, order = b.top_k(keys, keys.shape[axis], axis, largest=direction == "GT")
    return [ordered, *(b.apply(layers.GatherElements(axis), x, order) for x in others)]
