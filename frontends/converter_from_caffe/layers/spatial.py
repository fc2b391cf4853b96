"""What the layers that work on images share."""

from converter.errors import InvalidModelError
from converter.ir import Shape, Tensor

from ..options import Options


def per_axis(options: Options, name: str, count: int, default: int | None = None) -> tuple[int, ...]:
    """An option for `count` spatial axes, given once, for each axis, or with the endings `_h` and `_w`."""
    halves = [name.removesuffix("_size") + ending for ending in ("_h", "_w")]
    values = options.integers(name)
    if any(half in options for half in halves):
        if values:
            raise InvalidModelError(f"has both {name} and {' or '.join(halves)}", hint="keep one form")
        values = [options.integer(half, 0) for half in halves]
    values = values or [options.integer(name, default)]
    if len(values) not in (1, count):
        raise InvalidModelError(f"{name} has {len(values)} values for {count} spatial axes")
    if min(values) < (least := 0 if default == 0 else 1):
        raise InvalidModelError(f"{name} is {values}", hint=f"it must be at least {least}")
    return tuple(values * count if len(values) == 1 else values)


def image_size(x: Tensor) -> Shape:
    """The height and the width."""
    if x.rank != 4:
        raise InvalidModelError(f"needs a bottom with four axes, but got the shape {list(x.shape)}")
    return x.shape[2:]
