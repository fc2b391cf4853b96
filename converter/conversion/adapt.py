"""Changes what a graph takes and gives: the layout of images, and preprocessing."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from converter.conversion.channels import IMAGE_RANK, ChannelFinder
from converter.conversion.feeding.means import read_mean
from converter.errors import ConverterError, unknown_name
from converter.ir import Array, Builder, Dim, DType, Graph, Origin, Shape, Tensor, TensorType, layers, with_dim
from converter.ir.rewrite import declare_input, rewrite_between

PerChannel: TypeAlias = float | Sequence[float] | Array
CHANNEL_AXES = {"NCHW": 1, "NHWC": 3}


@dataclass(frozen=True, kw_only=True)
class Adaptation:
    input_layout: str | None = None
    output_layout: str | None = None
    channel_axis: Mapping[str, int] = field(default_factory=dict)
    mean: PerChannel | None = None
    std: PerChannel | None = None
    swap_rb: bool = False
    input_dtype: str | None = None

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> "Adaptation":
        given = {each.name: options[each.name] for each in fields(cls) if options.get(each.name) is not None}
        if isinstance(given.get("mean"), str | os.PathLike):
            given["mean"] = read_mean(Path(given["mean"]))
        return cls(**given)

    @property
    def normalizes(self) -> bool:
        return self.mean is not None or self.std is not None

    @property
    def preprocesses(self) -> bool:
        return self.normalizes or self.swap_rb or self.input_dtype is not None


class Adapter:
    """Each 4-D input and output is an image. The new inputs are moved, swapped, then normalized, in that order."""

    def __init__(self, graph: Graph, wanted: Adaptation, usual_channel_axis: int) -> None:
        _check(graph, wanted)
        self.graph, self.wanted = graph, wanted
        named = {graph.aliases.get(name, name): axis for name, axis in wanted.channel_axis.items()}
        self._channels = ChannelFinder(graph, usual_channel_axis, named)

    def adapted(self) -> Graph:
        return rewrite_between(self.graph, self._enter, self._leave)

    def source_inputs(self, given: Mapping[str, Array]) -> dict[str, Array]:
        """What the model itself gets, from the inputs of the adapted one. It is plain NumPy, to check the layers by."""
        return {x.name: self._source_input(x, given[x.name]) for x in self.graph.inputs}

    def adapted_output(self, name: str, y: Array) -> Array:
        if y.ndim != IMAGE_RANK or self.wanted.output_layout is None:
            return y
        return np.moveaxis(y, self._channels.of_output(name), CHANNEL_AXES[self.wanted.output_layout])

    def _source_input(self, old: Tensor, x: Array) -> Array:
        if old.rank != IMAGE_RANK:
            return x
        given_axis, axis = self._input_axes(old)
        x = np.moveaxis(x, given_axis, axis)
        x = np.flip(x, axis) if self.wanted.swap_rb else x
        if self._keeps_meaning(old):
            return x
        mean, std = self._statistics(old, axis)
        x = (x.astype(mean.dtype) - mean) / std
        if old.quantization:
            return np.asarray(layers.Quantize(old.quantization, old.dtype, "round_away").evaluate(x))
        return np.asarray(x)

    def _enter(self, b: Builder, old: Tensor) -> Tensor:
        if old.rank != IMAGE_RANK:
            return declare_input(b, self.graph, old)
        (given_axis, axis), shape, keeps_meaning = self._input_axes(old), list(old.shape), self._keeps_meaning(old)
        shape.insert(given_axis, shape.pop(axis))
        given_type = TensorType(self._given_dtype(old), shape, old.quantization if keeps_meaning else None)
        x = declare_input(b, self.graph, Tensor(given_type, old.name))
        with b.source(Origin("preprocessing", old.name)):
            x = b.move_axis(x, given_axis, axis)
            if self.wanted.swap_rb:
                b.check.equal(x.shape[axis], 3, "--swap-rb needs three channels")
                x = b.slice(x, axis, step=-1)
            return x if keeps_meaning else self._normalize(b, x, axis, old)

    def _leave(self, b: Builder, name: str, y: Tensor) -> Tensor:
        if y.rank != IMAGE_RANK or self.wanted.output_layout is None:
            return y
        axis = self._channels.of_output(name)
        with b.source(Origin("layout", name)):
            return b.move_axis(y, axis, CHANNEL_AXES[self.wanted.output_layout])

    def _input_axes(self, old: Tensor) -> tuple[int, int]:
        """Where the channels are given, and where the model has them. They are looked for only if that matters."""
        wanted = self.wanted
        by_channel = any(values is not None and np.size(values) > 1 for values in (wanted.mean, wanted.std))
        axis = self._channels.of_input(old.name) if wanted.input_layout or wanted.swap_rb or by_channel else 1
        return CHANNEL_AXES.get(wanted.input_layout or "", axis), axis

    def _given_dtype(self, old: Tensor) -> DType:
        if self.wanted.input_dtype:
            return np.dtype(self.wanted.input_dtype)
        return np.dtype(np.float32) if self.wanted.normalizes and old.quantization else old.dtype

    def _keeps_meaning(self, old: Tensor) -> bool:
        return self._given_dtype(old) == old.dtype and not self.wanted.normalizes

    def _normalize(self, b: Builder, x: Tensor, axis: int, old: Tensor) -> Tensor:
        """(x - mean) / std, as the model's own input."""
        if old.dtype.kind != "f" and not old.quantization:
            raise ConverterError(
                f"the input is plain {old.dtype}, which cannot hold the result", hint="leave out the preprocessing"
            )
        mean, std = self._statistics(old, axis)
        x = b.cast(x, mean.dtype)
        for flag, function, values, given in [
            ("--mean", "sub", mean, self.wanted.mean),
            ("--std", "div", std, self.wanted.std),
        ]:
            if values.size != 1:
                b.check.equal(values.shape[axis], x.shape[axis], f"{flag} needs one value, or one for each channel")
            if given is not None:
                x = b.elementwise(function, x, b.constant(values))
        return b.apply(layers.Quantize(old.quantization, old.dtype, "round_away"), x) if old.quantization else x

    def _statistics(self, old: Tensor, axis: int) -> tuple[Array, Array]:
        """The mean and the deviation, with the axes of the model's input."""
        dtype = np.float32 if old.quantization else old.dtype
        mean = np.asarray(0 if self.wanted.mean is None else self.wanted.mean, dtype)
        std = np.asarray(1 if self.wanted.std is None else self.wanted.std, dtype).ravel()
        if not np.isfinite(mean).all():
            raise ConverterError("--mean holds NaN or an infinity", hint="give finite numbers")
        if not np.isfinite(std).all() or not std.all():
            raise ConverterError(f"--std is {std.tolist()}", hint="give finite numbers, and no deviation of 0")
        is_picture = sum(size > 1 for size in mean.shape) > 1
        mean = (
            _fit_mean_picture(mean, with_dim(old.shape, axis)[1:], old.shape[axis])
            if is_picture
            else mean.reshape(-1, 1, 1)
        )
        return np.moveaxis(mean[None], 1, axis), np.moveaxis(std.reshape(1, -1, 1, 1), 1, axis)


def _fit_mean_picture(mean: Array, sizes: Shape, channels: Dim) -> Array:
    """A picture of means in either layout, as [channels, height, width] for an input of these sizes.

    Of a larger one the centre counts, as in Caffe's data layers. One that cannot cover the input is averaged.
    """
    picture = mean[None] if mean.ndim == 2 else mean[0] if mean.ndim == IMAGE_RANK and len(mean) == 1 else mean
    if picture.ndim != 3 or (mean.ndim > 2 and channels not in (picture.shape[0], picture.shape[2])):
        raise ConverterError(
            f"--mean has the shape {list(mean.shape)}, which is no picture of {channels} channels",
            hint="give the mean that belongs to this model",
        )
    if mean.ndim == 2 and isinstance(channels, int):
        picture = np.repeat(picture, channels, 0)
    picture = picture if len(picture) == channels else np.moveaxis(picture, 2, 0)
    (height, width), log = picture.shape[1:], logging.getLogger("converter")
    match sizes:
        case int(rows), int(columns) if rows <= height and columns <= width:
            if (rows, columns) != (height, width):
                log.warning("--mean is %d by %d, so its central %d by %d is subtracted", height, width, rows, columns)
            top, left = (height - rows) // 2, (width - columns) // 2
            return np.ascontiguousarray(picture[:, top : top + rows, left : left + columns])
    log.warning(
        "--mean is %d by %d and does not cover the input, so each channel's average is subtracted", height, width
    )
    return np.asarray(picture.mean((1, 2), np.float64, keepdims=True), picture.dtype)


def _check(graph: Graph, wanted: Adaptation) -> None:
    for flag, layout, tensors in [
        ("input", wanted.input_layout, graph.inputs),
        ("output", wanted.output_layout, graph.outputs.values()),
    ]:
        if layout is not None and layout not in CHANNEL_AXES:
            raise ConverterError(f"--{flag}-layout is {layout!r}", hint="choose NCHW or NHWC")
        if layout is not None and all(tensor.rank != IMAGE_RANK for tensor in tensors):
            raise ConverterError(f"--{flag}-layout needs a 4-D {flag}, and the model has none", hint="leave it out")
    if wanted.input_dtype not in (None, "uint8", "float32"):
        raise ConverterError(f"--input-dtype is {wanted.input_dtype!r}", hint="choose uint8 or float32")
    images = [tensor.name for tensor in graph.inputs if tensor.rank == IMAGE_RANK]
    if wanted.preprocesses and len(images) != 1:
        raise ConverterError(
            f"preprocessing needs exactly one 4-D input, and the model has {images or 'none'}", hint="do it outside"
        )
    images += [name for name, tensor in graph.outputs.items() if tensor.rank == IMAGE_RANK]
    for name, axis in wanted.channel_axis.items():
        if graph.aliases.get(name, name) not in images:
            raise ConverterError(f"--channel-axis: {unknown_name('4-D input or output', name, images)}")
        if axis not in (1, 2, 3, -1):
            raise ConverterError(f"--channel-axis is {axis} for {name!r}", hint="choose 1, 2 or 3")
