"""Operators on sequences and optionals inside a graph."""

from collections.abc import Sequence

import numpy as np

from converter.errors import InvalidModelError
from converter.ir import Builder, Dim, Tensor, dims, normalize_axis, with_dim
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.control import repeat, subgraph
from converter_from_onnx.operators.operands import size
from converter_from_onnx.sequences import Absent, Listed, Packed, TensorSequence, Value, Values
from converter_from_onnx.tensors import plain_dtype

_MOST_LISTED = 256  # items, past which a split is not written out as one slice for each


@OPERATORS.register("SequenceEmpty")
def sequence_empty(b: Builder, op: Operator) -> Values:
    return [Listed([], plain_dtype(op.option("dtype", 1)))]


@OPERATORS.register("SequenceConstruct")
def sequence_construct(b: Builder, op: Operator, *items: Tensor) -> Values:
    return [Listed(items, b.check.same_dtype(*(item.type for item in items)))]


@OPERATORS.register("SequenceLength")
def sequence_length(b: Builder, op: Operator, sequence: TensorSequence) -> Tensor:
    return b.tensor(sequence.length, np.int64)


@OPERATORS.register("SequenceAt")
def sequence_at(b: Builder, op: Operator, sequence: TensorSequence, position: Tensor) -> Tensor:
    return _item(b, sequence, _index(b, sequence, size(b, position), sequence.length - 1))


@OPERATORS.register("SequenceInsert")
def sequence_insert(
    b: Builder, op: Operator, sequence: TensorSequence, x: Tensor, position: Tensor | None = None
) -> Values:
    index = _index(b, sequence, size(b, position), sequence.length) if position else sequence.length
    return [_inserted(b, sequence, x, index)]


@OPERATORS.register("SequenceErase")
def sequence_erase(b: Builder, op: Operator, sequence: TensorSequence, position: Tensor | None = None) -> Values:
    index = _index(b, sequence, size(b, position) if position else -1, sequence.length - 1)
    if isinstance(sequence, Listed) and isinstance(index, int):
        return [Listed([*sequence.items[:index], *sequence.items[index + 1 :]], sequence.dtype)]
    whole = sequence.packed(b)
    return [whole.part(b, 0, index).followed_by(b, whole.part(b, index + 1, whole.length))]


@OPERATORS.register("ConcatFromSequence")
def concat_from_sequence(b: Builder, op: Operator, sequence: TensorSequence) -> Tensor:
    axis, stacks = op.required("axis"), op.flag("new_axis")
    if isinstance(sequence, Listed):
        return b.stack(sequence.items, axis) if stacks else b.concat(sequence.items, axis)
    b.check.at_least(sequence.length, 1, "the sequence is empty, so there is nothing to join")
    if stacks:
        return b.move_axis(sequence.stacked(b), 0, axis)
    return sequence.joined(b, normalize_axis(axis, len(sequence.shape)))


@OPERATORS.register("SplitToSequence")
def split_to_sequence(b: Builder, op: Operator, x: Tensor, split: Tensor | None = None) -> Values:
    axis, keeps_axis = normalize_axis(op.option("axis", 0), x.rank), op.flag("keepdims", True)
    total = x.shape[axis]
    if not split and isinstance(total, int) and total <= _MOST_LISTED:
        items = [b.narrow(x, axis, index, 1) for index in range(total)]
        return [Listed(items if keeps_axis else [b.squeeze(item, [axis]) for item in items], x.dtype)]
    if not split:
        rows = b.move_axis(x, axis, 0)
        return [Packed.of_rows(b, b.unsqueeze(rows, [1 + axis]) if keeps_axis else rows)]
    sizes = b.cast(split, np.int64)
    if split.rank == 0:
        most = size(b, split)
        b.check.at_least(most, 1, "the parts must have a positive size")
        starts = b.mul(b.arange(dims.ceil_div(total, dims.maximum(most, 1))), most)
        sizes = b.minimum(b.sub(total, starts), most)
    b.check.that(sizes.rank == 1, "split must be a number or a list")
    if isinstance(sizes.size, int) and sizes.size <= _MOST_LISTED:
        parts = b.split(x, b.sizes(sizes), axis)
        drops_axis = split.rank == 0 and not keeps_axis
        return [Listed([b.squeeze(part, [axis]) for part in parts] if drops_axis else parts, x.dtype)]
    b.check.equal(size(b, b.reduce("sum", sizes, [0])), total, f"the parts do not add up to axis {axis}")
    parts_of_any_size = _split_in_a_loop(b, x, sizes, axis)
    if split.rank == 0 and not keeps_axis:
        return [Packed.of_rows(b, b.squeeze(parts_of_any_size.packed(b).stacked(b), [1 + axis]))]
    return [parts_of_any_size]


def _split_in_a_loop(b: Builder, x: Tensor, sizes: Tensor, axis: int) -> TensorSequence:
    def cut(index: Tensor, start: Tensor, parts: TensorSequence) -> list[Value]:
        count = b.gather(sizes, index, 0)
        part = b.narrow(x, axis, size(b, start), size(b, count))
        return [b.add(start, count), _inserted(b, parts, part, parts.length)]

    empty = Listed([], x.dtype).packed(b, with_dim(x.shape, axis, 0))
    _, parts = repeat(b, sizes.size, [b.tensor(0, np.int64), empty], cut)
    assert isinstance(parts, Packed)
    return parts


@OPERATORS.register("SequenceMap")
def sequence_map(b: Builder, op: Operator, first: TensorSequence, *others: Value) -> Values:
    count = len(op.node.input) - 1
    body, operands = subgraph(b, op, "body", others[count:]), [first, *others[:count]]
    for operand in operands:
        if isinstance(operand, Listed | Packed):
            b.check.equal(operand.length, first.length, "the sequences differ in length")

    def extend(index: Dim, results: Sequence[TensorSequence]) -> list[TensorSequence]:
        items = body(*(_item(b, x, index) if isinstance(x, Listed | Packed) else x for x in operands))
        b.check.that(len(items) == len(results), "the body must give a tensor for each output")
        return [_inserted(b, result, item, result.length) for result, item in zip(results, items)]

    dtypes = [plain_dtype(value.type.tensor_type.elem_type) for value in op.required("body").output]
    results: list[TensorSequence] = [Listed([], dtype) for dtype in dtypes]
    if not isinstance(first, Listed):
        return repeat(b, first.length, results, lambda index, *results: extend(size(b, index), results))
    for index in range(first.length):
        results = extend(index, results)
    return results


@OPERATORS.register("Optional")
def optional(b: Builder, op: Operator, value: Value | None = None) -> Values:
    op.ignore("type")
    return [value or Absent()]


@OPERATORS.register("OptionalHasElement")
def optional_has_element(b: Builder, op: Operator, value: Value | None = None) -> Tensor:
    return b.tensor(value is not None and not isinstance(value, Absent), bool)


@OPERATORS.register("OptionalGetElement")
def optional_get_element(b: Builder, op: Operator, value: Value) -> Values:
    b.check.that(not isinstance(value, Absent), "the optional is empty")
    return [value]


def _index(b: Builder, sequence: TensorSequence, position: Dim, last: Dim) -> Dim:
    """`position`, counted from the start."""
    for room in (position + sequence.length, last - position):
        b.check.at_least(room, 0, "the position lies outside the sequence")
    return position + dims.is_negative(position) * sequence.length


def _item(b: Builder, sequence: TensorSequence, index: Dim) -> Tensor:
    b.check.at_least(sequence.length, 1, "the sequence is empty")
    if isinstance(sequence, Listed) and isinstance(index, int):
        return sequence.items[index]
    return sequence.packed(b).item(b, index)


def _inserted(b: Builder, sequence: TensorSequence, x: Value, index: Dim) -> TensorSequence:
    if not isinstance(x, Tensor) or x.dtype != sequence.dtype:
        raise InvalidModelError(f"the sequence takes only tensors of {sequence.dtype}")
    if isinstance(sequence, Listed) and isinstance(index, int):
        return Listed([*sequence.items[:index], x, *sequence.items[index:]], x.dtype)
    whole, new = sequence.packed(b, x.shape), Listed([x], x.dtype).packed(b)
    if index == whole.length:
        return whole.followed_by(b, new)
    return whole.part(b, 0, index).followed_by(b, new).followed_by(b, whole.part(b, index, whole.length))
