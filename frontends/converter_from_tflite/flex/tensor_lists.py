"""The TensorList operators, in which Keras's recurrent layers and `tf.map_fn` keep the steps of their loops."""

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, DType, Tensor, dims, layers
from converter_from_tflite.flex.attributes import flex
from converter_from_tflite.lists import is_blank, known_shape, new_list, position, with_item_shape
from converter_from_tflite.operation import Op
from converter_from_tflite.ops.common import one_size, pad_end

# By TensorFlow's numbers for them.
ITEM_TYPES = {
    1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 8: "complex64", 9: "int64",
    10: "bool", 17: "uint16", 18: "complex128", 19: "float16", 22: "uint32", 23: "uint64",
}  # fmt: skip


@flex("TensorListReserve")
def reserve(b: Builder, op: Op, item_shape: Tensor, length: Tensor) -> Tensor:
    return new_list(b, one_size(b, length), known_shape(b, item_shape), _item_type(op))


@flex("EmptyTensorList")
def empty(b: Builder, op: Op, item_shape: Tensor, max_length: Tensor) -> Tensor:
    return new_list(b, 0, known_shape(b, item_shape), _item_type(op))


@flex("TensorListFromTensor")
def from_tensor(b: Builder, op: Op, x: Tensor, item_shape: Tensor) -> Tensor:
    b.check.at_least(x.rank, 1, "a scalar has no items")
    return x


@flex("TensorListLength")
def length_of(b: Builder, op: Op, items: Tensor) -> Tensor:
    return b.tensor(items.shape[0], np.int32)


@flex("TensorListResize")
def resize(b: Builder, op: Op, items: Tensor, length: Tensor) -> Tensor:
    (size,) = b.as_sizes([one_size(b, length)])
    return new_list(b, size, None, items.dtype) if is_blank(items) else pad_end(b, items, 0, size)


@flex("TensorListSetItem", resize_if_index_out_of_bounds=False)
def set_item(b: Builder, op: Op, items: Tensor, index: Tensor, item: Tensor) -> Tensor:
    grows = op.options.flag("resize_if_index_out_of_bounds")
    if grows:
        items = _at_least(b, with_item_shape(b, items, item.shape), b.add(b.reshape(index, ()), 1))
    return _write(b, items, b.unsqueeze(position(b, index), [0]), b.unsqueeze(item, [0]))


@flex("TensorListPushBack")
def push_back(b: Builder, op: Op, items: Tensor, item: Tensor) -> Tensor:
    return b.concat([with_item_shape(b, items, item.shape), b.unsqueeze(item, [0])], 0)


@flex("TensorListScatter", "TensorListScatterV2")
def scatter(b: Builder, op: Op, x: Tensor, indices: Tensor, item_shape: Tensor, length: Tensor | None = None) -> Tensor:
    least = dims.maximum(one_size(b, length), 0) if length else 0  # -1 leaves the length to the indices
    return scatter_into(b, op, new_list(b, least, x.shape[1:], x.dtype), x, indices)


@flex("TensorListScatterIntoExistingList")
def scatter_into(b: Builder, op: Op, items: Tensor, x: Tensor, indices: Tensor) -> Tensor:
    needed = b.add(b.maximum(b.reduce("max", indices, [0]), -1), 1)
    return _write(b, _at_least(b, with_item_shape(b, items, x.shape[1:]), needed), indices, x)


@flex("TensorListGetItem")
def get_item(b: Builder, op: Op, items: Tensor, index: Tensor, item_shape: Tensor) -> Tensor:
    return b.gather(_readable(b, items, item_shape), position(b, index), 0)


@flex("TensorListGather")
def gather(b: Builder, op: Op, items: Tensor, indices: Tensor, item_shape: Tensor) -> Tensor:
    return b.gather(_readable(b, items, item_shape), indices, 0)


@flex("TensorListPopBack")
def pop_back(b: Builder, op: Op, items: Tensor, item_shape: Tensor) -> tuple[Tensor, Tensor]:
    rest, last = b.split(_readable(b, items, item_shape), [items.shape[0] - 1, 1], 0)
    return rest, b.squeeze(last, [0])


@flex("TensorListStack", num_elements=-1)
def stack(b: Builder, op: Op, items: Tensor, item_shape: Tensor) -> Tensor:
    if (length := op.options.integer("num_elements")) >= 0:
        b.check.equal(items.shape[0], length, "the list has the wrong length")
    items = _readable(b, items, item_shape)
    return b.reshape(items, [length, *items.shape[1:]]) if length >= 0 else items


@flex("TensorListConcatV2")
def concat(b: Builder, op: Op, items: Tensor, item_shape: Tensor, leading_sizes: Tensor) -> tuple[Tensor, Tensor]:
    items = _readable(b, items, item_shape)
    b.check.at_least(items.rank, 2, "scalars cannot be joined")
    length, rows, *rest = items.shape
    return b.reshape(items, [length * rows, *rest]), b.full([length], rows, np.int64)


def _item_type(op: Op) -> DType:
    if (number := op.options.integer("element_dtype")) not in ITEM_TYPES:
        raise UnsupportedError("its items are not numbers, but strings, lists or the like")
    return np.dtype(ITEM_TYPES[number])


def _at_least(b: Builder, items: Tensor, length: Tensor) -> Tensor:
    (size,) = b.as_sizes([dims.maximum(items.shape[0], one_size(b, length))])
    return pad_end(b, items, 0, size)


def _write(b: Builder, items: Tensor, indices: Tensor, x: Tensor) -> Tensor:
    items = with_item_shape(b, items, x.shape[1:])
    b.check.same_shape(x.shape[1:], items.shape[1:], "all items of a list must have one shape: the new item")
    return b.apply(layers.ScatterND(), items, b.unsqueeze(indices, [1]), x)


def _readable(b: Builder, items: Tensor, item_shape: Tensor) -> Tensor:
    if not is_blank(items):
        return items
    if (shape := known_shape(b, item_shape)) is None:
        raise UnsupportedError(
            "it reads a list before the shape of its items is known", hint="give the TensorArray an element_shape"
        )
    return with_item_shape(b, items, shape)
