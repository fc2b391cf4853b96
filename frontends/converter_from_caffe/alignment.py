"""Crop layers without `crop_param`. BVLC's Caffe cuts them at 0, while the forks of FCN and HED align the two bottoms.

Each cell of a blob is centred on some position of the net's input, which follows from the strides and pads on its way.
An aligned crop starts at the cell that has the same position as the first cell of the second bottom.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from converter.errors import UnsupportedError, explained

from .layers.spatial import per_axis
from .options import Options
from .table import Operator

_CONVOLUTIONS = ("Convolution", "ConvolutionDepthwise", "DepthwiseConvolution", "Deconvolution")
_KEEP_POSITIONS = {
    *("AbsVal", "BatchNorm", "Bias", "BN", "BNLL", "Clip", "Concat", "Dropout", "Eltwise", "ELU", "Exp", "Log", "LRN"),
    *("Mish", "MVN", "Normalize", "Power", "PReLU", "ReLU", "ReLU6", "Scale", "Sigmoid", "Slice", "Softmax", "Split"),
    *("ShuffleChannel", "Swish", "TanH", "Threshold"),
}


class _Axis(NamedTuple):
    """Cell i lies at `first + i * step`."""

    first: Fraction = Fraction(0)
    step: Fraction = Fraction(1)


class _Grid(NamedTuple):
    origin: str
    """The blob in whose cells the positions are measured."""
    axes: Sequence[_Axis] = (_Axis(), _Axis())


def align_crops(net: Sequence[Operator], needed: Sequence[Operator]) -> None:
    """Gives each needed Crop without offsets those that align it."""
    for crop, offsets in list(_aligning_offsets(net, needed)):
        if offsets is None:
            raise UnsupportedError(
                f"Crop {crop.name!r} cannot be aligned, as its bottoms do not cover one image at one scale",
                hint="give it a crop_param with its offsets",
            )
        crop.fields.add("crop_param", block := Options())
        block.add("offset", *map(str, offsets))


def warn_of_unaligned_crops(net: Sequence[Operator], needed: Sequence[Operator]) -> None:
    shifted = {crop.name: offsets for crop, offsets in _aligning_offsets(net, needed) if offsets and any(offsets)}
    if shifted:
        logging.getLogger("converter").warning(
            "Crop without crop_param cuts at 0, as in BVLC's Caffe. The forks of HED and FCN would cut %s; "
            "if the model is from one of them, add --align-crops",
            ", ".join(f"{name!r} at {offsets}" for name, offsets in shifted.items()),
        )


def _aligning_offsets(
    net: Sequence[Operator], needed: Sequence[Operator]
) -> Iterator[tuple[Operator, list[int] | None]]:
    waiting = {id(op) for op in needed if _is_bare_crop(op)}
    grids: dict[str, _Grid] = {}
    for op in net:
        if not waiting:
            return
        bottoms = [grids.get(name, _Grid(name)) for name in op.inputs]
        offsets = _offsets(*bottoms) if _is_bare_crop(op) else None
        if id(op) in waiting:
            waiting.remove(id(op))
            yield op, offsets
        with explained(f"layer {op.name!r}"):
            top = _top_grid(op, bottoms[0], offsets) if bottoms else None
        grids.update((name, top or _Grid(f"{name} after {op.name}")) for name in op.outputs)


def _is_bare_crop(op: Operator) -> bool:
    return op.type == "Crop" and len(op.inputs) == 2 and "crop_param" not in op.fields


def _offsets(image: _Grid, like: _Grid) -> list[int] | None:
    pairs = list(zip(image.axes, like.axes))
    if image.origin != like.origin or any(a.step != b.step or a.first > b.first for a, b in pairs):
        return None
    return [math.floor((b.first - a.first) / a.step + Fraction(1, 2)) for a, b in pairs]


def _top_grid(op: Operator, bottom: _Grid, aligned: Sequence[int] | None) -> _Grid | None:
    """None after a layer that does not keep its cells on a grid."""
    if op.type == "Crop":
        offsets = (aligned or (op.options("crop").integers("offset") or [0]) * 2)[-2:]
        return _Grid(bottom.origin, [_Axis(a.first + n * a.step, a.step) for a, n in zip(bottom.axes, offsets)])
    if op.type not in (*_CONVOLUTIONS, "Pooling"):
        return bottom if op.type in _KEEP_POSITIONS else None
    options = op.options("pooling" if op.type == "Pooling" else "convolution")
    if op.type == "Pooling" and options.flag("global_pooling", False):
        return None
    if any(len(options.integers(name)) > 2 for name in ("kernel_size", "stride", "pad")):
        return None
    kernels, strides = per_axis(options, "kernel_size", 2), per_axis(options, "stride", 2, 1)
    dilations = (1, 1) if op.type == "Pooling" else per_axis(options, "dilation", 2, 1)
    axes = []
    for axis, kernel, stride, dilation, pad in zip(
        bottom.axes, kernels, strides, dilations, per_axis(options, "pad", 2, 0)
    ):
        centre = Fraction((kernel - 1) * dilation, 2) - pad
        if op.type == "Deconvolution":
            axes.append(_Axis(axis.first - centre * axis.step / stride, axis.step / stride))
        else:
            axes.append(_Axis(axis.first + centre * axis.step, axis.step * stride))
    return _Grid(bottom.origin, axes)
