"""Dense layers, embeddings, masking, wrappers, and the layers that act only in training."""

import re

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Tensor, einsum, layers
from converter_from_keras.calls import Call, Masked, leaves
from converter_from_keras.layers.activations import with_activation
from converter_from_keras.table import apply_inner, layer

_NOISE = ("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", *(f"SpatialDropout{n}D" for n in "123"))


@layer("Dense", keeps_mask=True)
def _dense(b: Builder, call: Call, x: Tensor) -> Tensor:
    kernel = call.array("kernel", 2)
    b.check.equal(kernel.shape[1], call.options.integer("units"), "its kernel does not fit its number of units")
    y = b.apply(layers.FullyConnected(), x, call.constant(b, "kernel", kernel.T), *call.weights(b, "bias"))
    return with_activation(b, call, y)


@layer("EinsumDense")
def _einsum_dense(b: Builder, call: Call, x: Tensor) -> Tensor:
    call.options.ignore("output_shape", "bias_axes")  # the shapes of the weights show them
    equation = str(call.options.value("equation"))
    if not re.fullmatch(r"[a-zA-Z.]+,[a-zA-Z]+->[a-zA-Z.]+", equation):
        raise InvalidModelError(f"its equation {equation!r:.60} is not of the form ab,bc->ac")
    y = einsum(b, equation, x, *call.weights(b, "kernel"))
    for bias in call.weights(b, "bias"):
        y = b.add(y, bias)
    return with_activation(b, call, y)


@layer("Embedding", "ReversibleEmbedding", takes_integers=True)
def _embedding(b: Builder, call: Call, x: Tensor, reverse: bool = False) -> Tensor | Masked:
    options, table = call.options, call.constant(b, "embeddings", call.array("embeddings", 2))
    options.ignore("output_dim", "sparse", "tie_weights", "reverse_dtype")
    masks_zero, cap = options.flag("mask_zero"), options.number("logit_soft_cap", 0)
    if reverse:
        (kernel,) = call.weights(b, "reverse_embeddings") or [b.transpose(table, [1, 0])]
        logits = b.matmul(x, kernel)
        return b.mul(b.elementwise("tanh", b.div(logits, cap)), cap) if cap else logits
    indices = x if x.dtype in (np.int32, np.int64) else b.cast(x, np.int32)
    return Masked(b.gather(table, indices, 0), b.elementwise("not_equal", x, 0) if masks_zero else None)


@layer("Masking")
def _masking(b: Builder, call: Call, x: Tensor) -> Masked:
    differs = b.elementwise("not_equal", x, call.options.number("mask_value", 0))
    mask = b.reduce("max", differs, [-1], keep=True)
    return Masked(b.where(mask, x, 0), b.squeeze(mask, [-1]))


@layer(*_NOISE, keeps_mask=True, takes_integers=True)
def _noise(b: Builder, call: Call, x: Tensor) -> Tensor:
    call.options.ignore("noise_shape", "data_format")
    if any([call.options.number("rate", 0), call.options.number("stddev", 0)]):
        call.refuse_training()
    return x


@layer("Identity", "ActivityRegularization", takes_integers=True)
def _identity(b: Builder, call: Call, tensors: Tensor | list[Tensor]) -> list[Masked]:
    call.options.ignore("l1", "l2")
    return [Masked(x, mask) for x, mask in zip(leaves(tensors), call.masks)]


@layer("AddLoss", "AddMetric")
def _bookkeeping(b: Builder, call: Call, x: Tensor) -> Tensor:
    call.options.ignore("unconditional", "aggregation", "metric_name")
    return x


@layer("SpectralNormalization")
def _spectral_normalization(b: Builder, call: Call, x: Tensor) -> Tensor:
    """Training has normalized the stored kernel already."""
    call.options.ignore("power_iterations")
    call.refuse_training()
    return apply_inner(b, call, call.layer.children["layer"], Masked(x, call.mask)).tensor


@layer("TimeDistributed", takes_integers=True)
def _time_distributed(b: Builder, call: Call, sequences: Tensor | list[Tensor]) -> Masked:
    """The steps join the batch."""
    tensors, inner = list(leaves(sequences)), call.layer.children["layer"]
    b.check.that(bool(tensors) and all(x.rank >= 2 for x in tensors), "it needs a batch and an axis of time")
    if any(part.config.get("stateful") for part in inner.walk()):
        raise UnsupportedError("it wraps a stateful layer", hint="make that layer stateless")
    batch, steps = tensors[0].shape[:2]

    def merged(x: Tensor) -> Tensor:
        return b.reshape(x, [batch * steps, *x.shape[2:]])

    def parted(y: Tensor) -> Tensor:
        return b.reshape(y, [batch, steps, *y.shape[1:]])

    inputs = [Masked(merged(x), mask and merged(mask)) for x, mask in zip(tensors, call.masks)]
    y, inner_mask = apply_inner(b, call, inner, *inputs)
    if call.layer.version == 3:
        return Masked(parted(y), call.mask if call.layer.release.passes_masks_along_sequences else None)
    if inner_mask:
        return Masked(parted(y), parted(inner_mask))
    return Masked(parted(y), call.mask and b.reduce("max", call.mask, range(2, call.mask.rank)))
