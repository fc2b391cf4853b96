"""Preprocessing of numbers, and the augmentations, which act only in training."""

from typing import Any

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, Tensor, normalize_axis
from converter_from_keras.calls import Call, Masked
from converter_from_keras.layers.normalization import along
from converter_from_keras.table import layer

_RANDOM = (
    "Brightness ColorDegeneration ColorJitter Contrast ElasticTransform Erasing Flip GaussianBlur Grayscale Height Hue "
    "Invert Perspective Posterization Rotation Saturation Sharpness Shear Translation Width Zoom"
)


@layer(*(f"Random{name}" for name in _RANDOM.split()), "AugMix", "CutMix", "MixUp", "RandAugment")
def _augmentation(b: Builder, call: Call, x: Tensor) -> Tensor:
    call.options.ignore(*call.layer.config)
    if call.layer.version == 2:  # Keras 3 stores training=True for these by default, and overrides it when it predicts
        call.refuse_training()
    return x


def _numbers(call: Call, name: str, default: Any = None, dtype: Any = None) -> Array:
    try:
        return np.asarray(call.options.value(name, default), dtype or call.dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidModelError(f"the option {name} holds no array of numbers") from error


@layer("Rescaling")
def _rescaling(b: Builder, call: Call, x: Tensor) -> Masked:
    return _with_mask_in_keras_3(call, b.add(b.mul(x, _numbers(call, "scale")), _numbers(call, "offset", 0)))


@layer("Normalization")
def _normalization(b: Builder, call: Call, x: Tensor) -> Masked:
    given = call.options.integers("axis") if call.options.get("axis", None) is not None else ()
    axes = sorted(normalize_axis(axis, x.rank) for axis in given)
    statistics = call.weights(b, "mean", "variance") or [
        b.constant(_numbers(call, key)) for key in ("mean", "variance")
    ]
    mean, variance = (b.reshape(s, []) if s.size == 1 else along(b, s, x, axes) for s in statistics)
    deviation = b.maximum(b.elementwise("sqrt", variance), 1e-7)
    y = b.add(b.mul(x, deviation), mean) if call.options.flag("invert") else b.div(b.sub(x, mean), deviation)
    return _with_mask_in_keras_3(call, y)


def _with_mask_in_keras_3(call: Call, y: Tensor) -> Masked:
    return Masked(y, call.mask if call.layer.version == 3 else None)


def _encode(b: Builder, call: Call, indices: Tensor, depth: int, *modes: str) -> Tensor:
    """The first of `modes` is the default."""
    mode = call.options.choice("output_mode", *modes)
    call.options.choice("sparse", "false")
    if mode == "int":
        return indices
    b.check.that(depth > 0 and indices.rank > 0, "it needs at least one class and one axis")
    if mode == "one_hot":
        indices = b.squeeze(indices, [-1]) if indices.rank > 1 and indices.shape[-1] == 1 else indices
        return b.cast(b.one_hot(indices, depth), np.float32)
    b.check.that(indices.rank <= 2, f"{mode} takes at most two axes")
    return b.reduce("sum" if mode == "count" else "max", b.cast(b.one_hot(indices, depth), np.float32), [-2])


@layer("CategoryEncoding", takes_integers=True)
def _category_encoding(b: Builder, call: Call, x: Tensor) -> Tensor:
    return _encode(b, call, b.cast(x, np.int64), call.options.integer("num_tokens"), "multi_hot", "one_hot", "count")


@layer("Discretization")
def _discretization(b: Builder, call: Call, x: Tensor) -> Tensor:
    call.options.ignore("num_bins", "epsilon")
    if call.options.get("bin_boundaries", None) is None:
        raise UnsupportedError("its boundaries are not in the file", hint="give them as bin_boundaries")
    boundaries = _numbers(call, "bin_boundaries").ravel()
    passed = b.elementwise("greater_equal", b.unsqueeze(x, [-1]), boundaries)
    bins = b.reduce("sum", b.cast(passed, np.int64), [-1])
    bins = b.cast(bins, np.int32 if call.layer.version == 3 or call.layer.policy == "int32" else np.int64)
    return _encode(b, call, bins, len(boundaries) + 1, "int", "one_hot", "multi_hot", "count")
