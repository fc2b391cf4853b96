"""What the layers that work on images share."""

from converter.errors import InvalidModelError
from converter.ir import Shape, Tensor
from converter.ir.windows import Pads, same_pads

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


def uneven_pads(
    options: Options, sizes: Shape, kernel: Shape, strides: tuple[int, ...], dilations: tuple[int, ...]
) -> Pads | None:
    """Those of Synopsys's fork, if the layer has any: one for each side, or TensorFlow's SAME as `pad_type: 1`."""
    top, bottom, left, right = (options.integer(f"pad_{side}", 0, least=0) for side in "tblr")
    is_same, has_sides = options.choice("pad_type", ("0", "1"), "0") == "1", any((top, bottom, left, right))
    if not is_same and not has_sides:
        return None
    if (is_same and has_sides) or len(sizes) != 2 or any(per_axis(options, "pad", 2, 0)):
        raise InvalidModelError("pad, pad_type and pad_l, pad_r, pad_t, pad_b exclude each other", hint="keep one form")
    return same_pads(sizes, kernel, strides, dilations) if is_same else ((top, bottom), (left, right))


def image_size(x: Tensor) -> Shape:
    """The height and the width."""
    if x.rank != 4:
        raise InvalidModelError(f"needs a bottom with four axes, but got the shape {list(x.shape)}")
    return x.shape[2:]
