"""The one home of broadcasting: how shapes are aligned, what they combine to, and how few axes that needs."""

from collections.abc import Sequence

from converter.errors import InvalidModelError
from converter.ir.checks import Checks
from converter.ir.dims import Call, Dim, Expr, Shape, Symbol, maximum


def align_right(shape: Shape, rank: int) -> Shape:
    """NumPy's rule: ones in front."""
    return align_at(shape, rank, rank - len(shape))


def align_at(shape: Shape, rank: int, axis: int) -> Shape:
    """Ones on both sides, so that `shape` starts at `axis`."""
    if not 0 <= axis <= rank - len(shape):
        raise InvalidModelError(f"shape {list(shape)} does not fit at axis {axis} of a tensor of rank {rank}")
    return (1,) * axis + shape + (1,) * (rank - axis - len(shape))


def align_around(shape: Shape, added_axes: Sequence[int]) -> Shape:
    """Ones at `added_axes`, which count in the result, from its end if negative."""
    rank = len(shape) + len(added_axes)
    added = {axis % rank for axis in added_axes if -rank <= axis < rank}
    if len(added) != len(added_axes):
        raise InvalidModelError(f"cannot add axes {list(added_axes)} to a tensor of rank {len(shape)}")
    dims = iter(shape)
    return tuple(1 if axis in added else next(dims) for axis in range(rank))


def combine(check: Checks, shapes: Sequence[Shape]) -> Shape:
    """The shape that `shapes` broadcast to, where only a literal 1 stretches. Layers follow this rule."""
    if all(shape == shapes[0] for shape in shapes):
        return shapes[0]
    result = []
    for first, *others in _columns(shapes):
        for other in others:
            if other != first:
                first = check.equal(first, other, f"shapes {', '.join(str(list(s)) for s in shapes)} do not broadcast")
        result.append(first)
    return tuple(result)


def stretched(shapes: Sequence[Shape]) -> list[Shape]:
    """Each shape with the dimensions that may turn out to be 1 at run time raised to their partners'.

    The builder adds a Broadcast wherever this changes a shape, so no other layer has to decide at run time.
    """
    targets = []
    for column in _columns(shapes):
        firm = [dim for dim in column if not _may_stretch(dim)]
        target = firm[0] if firm else column[0]
        for dim in () if firm else column:
            target = maximum(target, dim)
        targets.append(target)
    return [
        tuple(target if _may_stretch(dim) else dim for dim, target in zip(shape, targets[len(targets) - len(shape) :]))
        for shape in shapes
    ]


def merge_axes(shape: Shape, strides: Sequence[Shape]) -> tuple[Shape, list[Shape]]:
    """Drops axes of size 1, and merges neighbours that every operand walks as one; a broadcast axis has stride 0.

    Returns the shape that remains, and each operand's strides in it.
    """
    sizes: list[Dim] = []
    columns: list[Shape] = []
    for size, column in zip(shape, zip(*strides)):
        if size == 1:
            continue
        if columns and columns[-1] == tuple(stride * size for stride in column):
            size *= sizes.pop()
            columns.pop()
        sizes.append(size)
        columns.append(column)
    return tuple(sizes), [tuple(column[operand] for column in columns) for operand in range(len(strides))]


def _columns(shapes: Sequence[Shape]) -> list[list[Dim]]:
    """For each axis of the result, the dimensions that are not a literal 1, or else [1]."""
    rank = max(map(len, shapes))
    return [[dim for dim in column if dim != 1] or [1] for column in zip(*(align_right(s, rank) for s in shapes))]


def _may_stretch(dim: Dim) -> bool:
    """A size that comes from outside may be 1 on purpose; one that the model computes must match its partner."""
    if isinstance(dim, Call) and dim.function == "max":
        return all(side == 0 or _may_stretch(side) for side in (dim.left, dim.right))
    return isinstance(dim, Symbol) or (isinstance(dim, Expr) and dim.high <= 1)


def fits_within(operand: Shape, shape: Shape) -> bool:
    """Whether broadcasting with `operand` leaves `shape` as it is."""
    return len(operand) <= len(shape) and all(a == 1 or a == b for a, b in zip(operand[::-1], shape[::-1]))
