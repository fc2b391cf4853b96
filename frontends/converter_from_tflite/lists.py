"""TensorFlow's lists of tensors. A list is held as one tensor, whose first axis counts its items.

A list is often made before the shape of its items is known. Until one is written, such a list has the shape
[length, 0], and is called blank. Its items count as zeros of whatever shape they turn out to have.
"""

from collections.abc import Sequence

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, DType, Shape, Tensor, dims

LIST_TYPE = "VARIANT"


def is_blank(items: Tensor) -> bool:
    return items.shape[1:] == (0,)


def new_list(b: Builder, length: Dim, item_shape: Shape | None, dtype: DType) -> Tensor:
    return b.full([length, *((0,) if item_shape is None else item_shape)], 0, dtype)


def with_item_shape(b: Builder, items: Tensor, item_shape: Shape) -> Tensor:
    """A blank list as zeros of `item_shape`, and any other as it is."""
    return new_list(b, items.shape[0], item_shape, items.dtype) if is_blank(items) else items


def known_shape(b: Builder, shape: Tensor) -> Shape | None:
    """None for a shape that leaves its rank or a size open, as TensorFlow does with -1."""
    sizes = b.sizes(shape)
    if shape.rank == 0 or any(isinstance(size, int) and size < 0 for size in sizes):
        return None
    return b.as_sizes(sizes)


def shaped_like(b: Builder, items: Tensor, written: Tensor, outside: Sequence[Tensor]) -> Tensor:
    """A blank list with the item shape of `written`, which a loop or a branch makes from the tensors `outside`."""
    if not is_blank(items) or is_blank(written):
        return items
    visible = dims.symbols_of(size for x in outside for size in x.shape)
    if not dims.symbols_of(written.shape[1:]) <= visible:
        raise UnsupportedError(
            "the shape of a list's items is known only inside a loop or a branch",
            hint="fix the inputs' sizes with --input-shape, or give the TensorArray an element_shape",
        )
    return with_item_shape(b, items, written.shape[1:])


def position(b: Builder, index: Tensor) -> Tensor:
    return b.cast(b.reshape(index, ()), np.int64)
