"""Layers that rearrange blobs, or make constant ones."""

from itertools import pairwise

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, normalize_axis, with_dim
from converter.ir.dims import product

from ..net import per_top, shapes_in
from ..options import Options
from ..table import LAYERS, Operator
from ..weights import Learned, fill
from ..wiring import SHARED_MEMORY
from .spatial import image_size


@LAYERS.register("Reshape")
def reshape(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("reshape")
    if (factor := options.integer("pixelshuffler", 1, least=1)) > 1:
        options.ignore("shape", "axis", "num_axes")
        return _shuffle_pixels(b, x, factor)
    start, count = options.integer("axis", 0), options.integer("num_axes", -1, least=-1)
    start = normalize_axis(start, x.rank + 1)
    end = x.rank if count == -1 else start + count
    b.check.that(end <= x.rank, f"{count} axes from axis {start} do not fit a bottom of rank {x.rank}")
    dims = options.message("shape").integers("dim")
    copied = [dim or x.shape[normalize_axis(axis, x.rank)] for axis, dim in enumerate(dims, start)]
    return b.reshape(x, (*x.shape[:start], *copied, *x.shape[end:]))


def _shuffle_pixels(b: Builder, x: Tensor, factor: int) -> Tensor:
    """The sub-pixel upsampling that the super-resolution forks add to Reshape."""
    (height, width), (batch, channels), area = image_size(x), x.shape[:2], factor * factor
    b.check.equal(channels % area, 0, f"{channels} channels do not divide by the square of pixelshuffler, {area}")
    blocks = b.reshape(x, (batch, channels // area, factor, factor, height, width))
    shape = batch, channels // area, height * factor, width * factor
    return b.reshape(b.transpose(blocks, [0, 1, 4, 2, 5, 3]), shape)


@LAYERS.register("Flatten")
def flatten(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("flatten")
    start = normalize_axis(options.integer("axis", 1), x.rank)
    end = normalize_axis(options.integer("end_axis", -1), x.rank) + 1
    return b.reshape(x, (*x.shape[:start], product(x.shape[start:end]), *x.shape[end:]))


@LAYERS.register("Split")
def split(b: Builder, op: Operator, x: Tensor) -> list[Tensor]:
    return [x] * len(op.outputs)


@LAYERS.register(SHARED_MEMORY)
def shared_memory(b: Builder, op: Operator, written: Tensor, other: Tensor) -> Tensor:
    return b.reshape(written, other.shape)


@LAYERS.register("Concat")
def concat(b: Builder, op: Operator, *parts: Tensor) -> Tensor:
    return b.concat(parts, _axis(b, op.options("concat"), "concat_dim"))


@LAYERS.register("Slice")
def slices(b: Builder, op: Operator, x: Tensor) -> list[Tensor]:
    options = op.options("slice")
    axis, points = normalize_axis(_axis(b, options, "slice_dim"), x.rank), options.integers("slice_point")
    b.check.that(len(points) in (0, len(op.outputs) - 1), "needs one slice_point fewer than it has tops")
    sizes = [end - start for start, end in pairwise([0, *points, x.shape[axis]])]
    return b.split(x, sizes if points else len(op.outputs), axis)


@LAYERS.register("Crop")
def crop(b: Builder, op: Operator, x: Tensor, like: Tensor) -> Tensor:
    options = op.options("crop")
    axes = range(normalize_axis(options.integer("axis", 2), x.rank), x.rank)
    offsets = options.integers("offset") or [0]
    b.check.that(len(offsets) in (1, len(axes)), f"has {len(offsets)} offsets for {len(axes)} axes")
    for axis, offset in zip(axes, offsets * len(axes)):
        x = b.narrow(x, axis, offset, like.shape[normalize_axis(axis, like.rank)])
    return x


@LAYERS.register("Tile")
def tile(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("tile")
    axis = normalize_axis(options.integer("axis", 1), x.rank)
    return b.tile(x, with_dim((1,) * x.rank, axis, options.integer("tiles", least=1)))


@LAYERS.register("Permute")
def permute(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """Axes that `order` leaves out follow in their own order."""
    order = op.options("permute").integers("order")
    return b.transpose(x, order + [axis for axis in range(x.rank) if axis not in order])


@LAYERS.register("ShuffleChannel")
def shuffle_channel(b: Builder, op: Operator, x: Tensor) -> Tensor:
    groups = op.options("shuffle_channel").integer("group", 1, least=1)
    grouped = b.reshape(x, with_dim(x.shape, 1, groups, x.shape[normalize_axis(1, x.rank)] // groups))
    return b.reshape(b.move_axis(grouped, 1, 2), x.shape)


@LAYERS.register("Parameter")
def parameter(b: Builder, op: Operator) -> list[Tensor]:
    return op.blobs(b, Learned(tuple(op.options("parameter").message("shape").integers("dim"))))


@LAYERS.register("DummyData")
def dummy_data(b: Builder, op: Operator) -> list[Tensor]:
    options = op.options("dummy_data")
    legacy = (per_top(op, options.integers(name)) for name in ("num", "channels", "height", "width"))
    shapes = per_top(op, shapes_in(options, "shape")) if "shape" in options else zip(*legacy)
    fillers = per_top(op, options.messages("data_filler") or [Options()])
    options.ignore("data_filler")
    tops = [fill(b, tuple(shape), filler) for shape, filler in zip(shapes, fillers)]
    if None in tops:
        raise UnsupportedError("draws random values", hint="make it an Input layer and feed it")
    return list(filter(None, tops))


def _axis(b: Builder, options: Options, old_name: str) -> int:
    b.check.that("axis" not in options or old_name not in options, f"has both axis and {old_name}; keep one")
    return options.integer("axis", options.integer(old_name, 1, least=0))
