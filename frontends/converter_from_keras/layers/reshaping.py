"""Layers that move elements."""

from converter.errors import InvalidModelError
from converter.ir import Builder, Tensor
from converter.ir.dims import product
from converter_from_keras.calls import Call
from converter_from_keras.layers.convolution import in_ranks, spatial_axes, spatial_rank
from converter_from_keras.layers.images import resize
from converter_from_keras.table import layer


@layer("Flatten", takes_integers=True)
def _flatten(b: Builder, call: Call, x: Tensor) -> Tensor:
    if call.options.channel_axis() == 1 and x.rank > 1:
        x = b.move_axis(x, 1, -1)
    return b.as_matrix(x, 1)


@layer("Reshape", takes_integers=True)
def _reshape(b: Builder, call: Call, x: Tensor) -> Tensor:
    b.check.that(x.rank > 0, "its input has no batch")
    target = call.options.integers("target_shape")
    known = product(size for size in target if size >= 0)
    b.check.that(known != 0, "its target shape holds a 0")
    return b.reshape(x, [x.shape[0], *(size if size >= 0 else product(x.shape[1:]) // known for size in target)])


@layer("Permute", takes_integers=True)
def _permute(b: Builder, call: Call, x: Tensor) -> Tensor:
    return b.transpose(x, [0, *call.options.integers("dims")])


@layer("RepeatVector", takes_integers=True)
def _repeat_vector(b: Builder, call: Call, x: Tensor) -> Tensor:
    return b.repeat(b.unsqueeze(x, [1]), call.options.integer("n"), 1)


def _margins(b: Builder, call: Call, x: Tensor, option: str) -> list[tuple[int, int]]:
    """(before, after) for every axis of x."""
    rank, given = spatial_rank(b, call, x), call.options.value(option)
    per_axis = [given] * rank if rank == 1 or not isinstance(given, list) else given
    if rank == 1 and isinstance(given, list) and len(given) == 1:
        per_axis = given
    margins = [(0, 0)] * x.rank
    b.check.that(len(per_axis) == rank, f"its {option} does not cover {rank} axes")
    for axis, sides in zip(spatial_axes(x, call.options.channel_axis()), per_axis):
        match sides if isinstance(sides, list) else [sides, sides]:
            case [int(before), int(after)] if min(before, after) >= 0:
                margins[axis] = before, after
            case _:
                raise InvalidModelError(f"its {option} is {given!r:.60}")
    return margins


@layer(*in_ranks("ZeroPadding{}D"), takes_integers=True)
def _zero_padding(b: Builder, call: Call, x: Tensor) -> Tensor:
    return b.pad(x, _margins(b, call, x, "padding"))


@layer(*in_ranks("Cropping{}D"), takes_integers=True)
def _cropping(b: Builder, call: Call, x: Tensor) -> Tensor:
    return b.pad(x, [(-before, -after) for before, after in _margins(b, call, x, "cropping")])


@layer(*in_ranks("UpSampling{}D"), takes_integers=True)
def _up_sampling(b: Builder, call: Call, x: Tensor) -> Tensor:
    factors = call.options.integers("size", spatial_rank(b, call, x), 2)
    b.check.that(min(factors) >= 1, "its size must be positive")
    axes, method = spatial_axes(x, call.options.channel_axis()), str(call.options.value("interpolation", "nearest"))
    return resize(b, x, list(axes), [x.shape[axis] * factor for axis, factor in zip(axes, factors)], method)
