"""Layers that normalize."""

from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Tensor, layers, normalize_axis, with_dim
from converter_from_keras.calls import Call
from converter_from_keras.table import layer


def _axes(call: Call, x: Tensor) -> tuple[int, ...]:
    return tuple(sorted(normalize_axis(axis, x.rank) for axis in call.options.integers("axis", default=-1)))


def along(b: Builder, weight: Tensor, x: Tensor, axes: Sequence[int]) -> Tensor:
    """A weight that has the sizes of x along `axes`, ready to broadcast against it."""
    sizes = [x.shape[axis] if axis in axes else 1 for axis in range(min(axes, default=x.rank), x.rank)]
    if weight.rank == len(axes):  # then the weight tells a size that x has as a symbol
        known = iter(weight.shape)
        sizes = [next(known) if axis in axes else 1 for axis in range(min(axes, default=x.rank), x.rank)]
    return b.reshape(weight, sizes)


def _affine(b: Builder, call: Call, x: Tensor, axes: Sequence[int]) -> Tensor:
    call.options.ignore("center", "scale")
    for gamma in call.weights(b, "gamma"):
        x = b.mul(x, along(b, gamma, x, axes))
    for beta in call.weights(b, "beta"):
        x = b.add(x, along(b, beta, x, axes))
    return x


@layer("BatchNormalization", "SyncBatchNormalization", keeps_mask=True)
def _batch_normalization(b: Builder, call: Call, x: Tensor) -> Tensor:
    call.options.ignore(
        "center", "scale", "renorm", "renorm_clipping", "renorm_momentum", "fused", "virtual_batch_size"
    )
    if call.layer.is_trainable:  # a frozen one always uses its stored statistics
        call.refuse_training()
    axes, epsilon = _axes(call, x), call.options.number("epsilon", 1e-3)
    mean, variance = call.weights(b, "moving_mean", "moving_variance")
    if len(axes) != 1:
        deviation = b.elementwise("sqrt", b.add(along(b, variance, x, axes), epsilon))
        return _affine(b, call, b.div(b.sub(x, along(b, mean, x, axes)), deviation), axes)
    (gamma,) = call.weights(b, "gamma") or [b.constant(np.ones(int(mean.size), x.dtype))]
    (beta,) = call.weights(b, "beta") or [b.constant(np.zeros(int(mean.size), x.dtype))]
    vectors = (b.reshape(vector, [-1]) for vector in (gamma, beta, mean, variance))
    return b.apply(layers.BatchNorm(axes[0], epsilon), x, *vectors)


@layer("LayerNormalization", keeps_mask=True)
def _layer_normalization(b: Builder, call: Call, x: Tensor) -> Tensor:
    axes, epsilon = _axes(call, x), call.options.number("epsilon", 1e-3)
    if call.options.flag("rms_scaling"):  # which divides by the deviation, but leaves the mean in
        centred = b.centre(x, axes)
        variance = b.reduce("mean", b.mul(centred, centred), axes, keep=True)
        return _affine(b, call, b.mul(x, b.elementwise("rsqrt", b.add(variance, epsilon))), axes)
    if "gamma" not in call.layer.weights:
        return _affine(b, call, b.apply(layers.LayerNorm(axes, epsilon), x), axes)
    call.options.ignore("center", "scale")
    return b.apply(
        layers.LayerNorm(axes, epsilon), x, *(along(b, w, x, axes) for w in call.weights(b, "gamma", "beta"))
    )


@layer("GroupNormalization", keeps_mask=True)
def _group_normalization(b: Builder, call: Call, x: Tensor) -> Tensor:
    b.check.that(call.layer.version == 3 or not call.mask, "statistics under a mask are not supported")
    axis, groups = normalize_axis(call.options.integer("axis", -1), x.rank), call.options.integer("groups", 32)
    b.check.that(groups == -1 or groups > 0, "its number of groups must be positive")
    count = x.shape[axis] if groups == -1 else groups
    grouped = b.reshape(x, with_dim(x.shape, axis, count, x.shape[axis] // count))
    within = tuple(other for other in range(1, grouped.rank) if other != axis)
    y = b.apply(layers.LayerNorm(within, call.options.number("epsilon", 1e-3)), grouped)
    return _affine(b, call, b.reshape(y, x.shape), [axis])


@layer("RMSNormalization")
def _rms_normalization(b: Builder, call: Call, x: Tensor) -> Tensor:
    (scale,) = call.weights(b, "scale")
    return rms_normalize(b, x, scale, _axes(call, x), call.options.number("epsilon", 1e-6))


def rms_normalize(
    b: Builder, x: Tensor, scale: Tensor | None = None, axis: int | Sequence[int] = -1, epsilon: float | None = None
) -> Tensor:
    mean_square = b.reduce("mean", b.mul(x, x), [axis] if isinstance(axis, int) else axis, keep=True)
    y = b.mul(x, b.elementwise("rsqrt", b.add(mean_square, 1e-7 if epsilon is None else epsilon)))
    return y if scale is None else b.mul(y, scale)


@layer("UnitNormalization", keeps_mask=True)
def _unit_normalization(b: Builder, call: Call, x: Tensor) -> Tensor:
    return b.apply(layers.L2Normalize(_axes(call, x), min_norm=1e-6 if call.layer.version == 2 else 1e-12), x)
