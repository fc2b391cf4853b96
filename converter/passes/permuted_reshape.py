"""Moves a Transpose from before a Reshape to after it."""

from converter.ir import Dim, Shape
from converter.ir.layer import Order, inverse


def permuted_reshape(outer: Shape, order: Order, shape: Shape) -> tuple[Shape, Order] | None:
    """The shape to give `inner`, and the order that then yields Reshape(Transpose(inner, order), shape).

    `outer` is the shape after the Transpose. There is no answer if the Reshape merges axes that are not
    neighbours in `inner`.
    """
    if 0 in outer:
        return None
    long_axes = sorted(order[axis] for axis, size in enumerate(outer) if size != 1)
    moved: dict[int, list[int]] = {}  # the axes of `shape`, under the place in `inner` where their elements start
    for old_axes, new_axes in _matching_runs(outer, shape):
        places = [long_axes.index(order[axis]) for axis in old_axes]
        if not places or places != list(range(places[0], places[0] + len(places))):
            return None
        moved[places[0]] = new_axes
    waiting = (axis for place in sorted(moved) for axis in moved[place])
    new_order = [axis if size == 1 else next(waiting) for axis, size in enumerate(shape)]
    return tuple(shape[axis] for axis in new_order), inverse(new_order)


def _matching_runs(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of axes, without those of size 1, that hold the same elements in both shapes."""
    old_ends, new_ends = _running_products(old), _running_products(new)
    shared = set(old_ends.values()) & set(new_ends.values())

    def runs(ends: dict[int, Dim]) -> list[list[int]]:
        result: list[list[int]] = [[]]
        for axis, end in ends.items():
            result[-1].append(axis)
            if end in shared:
                result.append([])
        return result

    return [(a, b) for a, b in zip(runs(old_ends), runs(new_ends)) if a or b]


def _running_products(shape: Shape) -> dict[int, Dim]:
    products: dict[int, Dim] = {}
    total: Dim = 1
    for axis, size in enumerate(shape):
        if size != 1:
            products[axis] = total = total * size
    return products
