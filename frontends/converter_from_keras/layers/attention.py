"""Attention layers."""

import math
from functools import partial, reduce

import numpy as np

from converter.ir import Builder, Tensor, layers, normalize_axis
from converter.ir.dims import product
from converter_from_keras.calls import Call, Masked, Named, leaves
from converter_from_keras.layers.activations import mask_scores, softmax
from converter_from_keras.table import layer


def _distances(b: Builder, query: Tensor, value: Tensor) -> Tensor:
    """[1, queries, values]: how many steps each value lies before each query."""
    return b.sub(b.align(b.arange(query.shape[1]), 3, 1), b.align(b.arange(value.shape[1]), 3, 2))


def _all_of(b: Builder, masks: list[Tensor | None]) -> Tensor | None:
    present = [mask for mask in masks if mask]
    return reduce(partial(b.elementwise, "and"), present) if present else None


def _refuse_dropout(call: Call) -> None:
    if call.options.number("dropout", 0):
        call.refuse_training()


@layer("Attention", "AdditiveAttention")
def _attention(
    b: Builder, call: Call, tensors: list[Tensor], return_attention_scores: bool = False, use_causal_mask: bool = False
) -> list[Masked]:
    parts = list(leaves(tensors))
    b.check.that(len(parts) in (2, 3), "the built-in layer of this name takes a query, a value and perhaps a key")
    b.check.that(all(x.rank >= 2 for x in parts), "it takes sequences")
    _refuse_dropout(call)
    call.options.ignore("use_scale")
    (query, value), key = parts[:2], parts[-1]
    scale = call.weights(b, "scale")
    if call.options.choice("score_mode", "dot", "concat") == "dot" and call.type == "Attention":
        scores = reduce(b.mul, scale, b.matmul(query, b.move_axis(key, -1, -2)))
    else:
        pairs = b.add(b.unsqueeze(query, [-2]), b.unsqueeze(key, [-3]))
        if call.type == "Attention":
            terms = b.elementwise("tanh", reduce(b.mul, scale, pairs))
        else:
            terms = reduce(b.mul, scale, b.elementwise("tanh", pairs))
        scores = reduce(b.mul, call.weights(b, "concat_score_weight"), b.reduce("sum", terms, [-1]))

    query_mask, value_mask = call.masks[:2]
    masks = [value_mask and b.unsqueeze(value_mask, [-2])]
    if call.options.flag("causal") or use_causal_mask:
        rows, columns = b.unsqueeze(b.arange(scores.shape[-2]), [1]), b.arange(scores.shape[-1])
        masks.append(b.elementwise("greater_equal", rows, columns))
    mask, is_keras_3 = _all_of(b, masks), call.layer.version == 3
    shares = softmax(b, mask_scores(b, scores, mask, replaces=is_keras_3))
    if mask and is_keras_3:
        shares = b.where(mask, shares, 0)
    y = b.matmul(shares, value)
    if query_mask:
        y = b.where(b.unsqueeze(query_mask, [-1]), y, 0)
    return [Masked(y, query_mask), Masked(shares, None)]


@layer("MultiHeadAttention", "GroupedQueryAttention", takes_integers=True)
def _multi_head_attention(
    b: Builder,
    call: Call,
    query: Tensor,
    value: Tensor,
    key: Tensor | None = None,
    query_mask: Tensor | None = None,
    value_mask: Tensor | None = None,
    key_mask: Tensor | None = None,
    attention_mask: Tensor | None = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
) -> list[Masked]:
    options, key = call.options, key or value
    options.ignore(
        "num_heads", "key_dim", "value_dim", "head_dim", "num_query_heads", "num_key_value_heads", "use_gate"
    )
    options.ignore("output_shape", "query_shape", "key_shape", "value_shape", "flash_attention")  # the weights tell
    b.check.that(all(isinstance(x, Tensor) and x.rank >= 3 for x in (query, value, key)), "it takes sequences")
    b.check.that(query.rank == value.rank == key.rank, "its query, value and key differ in rank")
    _refuse_dropout(call)
    given = options.integers("attention_axes", default=list(range(1, query.rank - 1)))
    axes = [normalize_axis(axis, query.rank) for axis in given]
    b.check.that(len(set(axes)) == len(axes) > 0 and max(axes) < query.rank - 1, "its attention axes do not fit")
    others = [axis for axis in range(query.rank - 1) if axis not in axes]
    order = [*others, query.rank - 1, *axes, query.rank]

    def project(x: Tensor, part: str) -> Tensor:
        """[..., features] to [*other axes, heads, positions, depth]."""
        heads = b.transpose(_dense(b, call, b.cast(x, call.dtype), part, 1), order)
        return b.reshape(heads, [*heads.shape[: len(others) + 1], product(x.shape[a] for a in axes), heads.shape[-1]])

    queries, keys, values = project(query, "query"), project(key, "key"), project(value, "value")
    b.check.that(keys.shape[-3] != 0 and queries.shape[-1] != 0, "it has no heads")
    repeats = queries.shape[-3] // keys.shape[-3]
    keys, values = b.repeat(keys, repeats, -3), b.repeat(values, repeats, -3)
    scores = b.matmul(b.mul(queries, 1 / math.sqrt(int(queries.shape[-1]))), b.move_axis(keys, -1, -2))
    flat_shape = scores.shape
    scores = b.reshape(scores, [*scores.shape[:-2], *(x.shape[axis] for x in (query, key) for axis in axes)])

    implied = _implied_masks(call)
    query_mask, value_mask, key_mask = (m or i for m, i in zip((query_mask, value_mask, key_mask), implied))
    masks = [
        m and b.unsqueeze(b.cast(m, bool), [axis]) for m, axis in ((query_mask, -1), (value_mask, -2), (key_mask, -2))
    ]
    if use_causal_mask:
        masks.append(b.elementwise("greater_equal", _distances(b, query, value), 0))
    if width := options.integer("sliding_window", 0):
        masks.append(b.elementwise("less", b.elementwise("abs", _distances(b, query, value)), width))
    if attention_mask is not None:
        masks.append(b.cast(b.tensor(attention_mask, np.float32), bool))
    mask = _all_of(b, masks)
    while mask and mask.rank < scores.rank:
        mask = b.unsqueeze(mask, [max(mask.rank - 2 * len(axes), 0)])

    is_keras_3 = call.layer.version == 3
    scores = mask_scores(b, scores, mask, replaces=options.flag("softmax_robust_masking") or is_keras_3)
    shares = b.reshape(softmax(b, b.reshape(scores, flat_shape)), scores.shape)
    # A query that may attend to nothing gets zeros from Keras 3's plain path, and equal shares from its fused one.
    if mask and is_keras_3 and (options.number("dropout", 0) or return_attention_scores or query.rank != 3):
        shares = b.where(mask, shares, 0)
    mixed = b.matmul(b.reshape(shares, flat_shape), values)
    mixed = b.reshape(mixed, [*mixed.shape[:-2], *(query.shape[axis] for axis in axes), mixed.shape[-1]])
    mixed = b.transpose(mixed, np.argsort(order).tolist())
    if "gate_dense" in call.layer.children:
        mixed = b.mul(mixed, b.elementwise("sigmoid", _dense(b, call, b.cast(query, call.dtype), "gate", 1)))
    return [Masked(_dense(b, call, mixed, "output", 2), implied[0]), Masked(shares, None)]


def _implied_masks(call: Call) -> list[Tensor | None]:
    """Those that came with the query, the value and the key."""
    given = dict(zip(("query", "value", "key"), call.arguments)) | call.keywords
    tensors = (given.get(role) for role in ("query", "value", "key"))
    return [call.known_masks.get(x.name) if isinstance(x, Named) else None for x in tensors]


def _dense(b: Builder, call: Call, x: Tensor, part: str, summed: int) -> Tensor:
    """Sums the last `summed` axes of x against the first ones of the kernel."""
    child = call.layer.children[f"{part}_dense"]
    kernel = call.array("kernel", None if part == "output" else 3, of=child)
    b.check.same_shape(x.shape[-summed:], kernel.shape[:summed], f"the input of its {part} projection")
    matrix = kernel.reshape(math.prod(kernel.shape[:summed]), math.prod(kernel.shape[summed:])).T
    bias = [b.reshape(vector, [-1]) for vector in call.weights(b, "bias", of=child)]
    rows = b.reshape(x, [*x.shape[:-summed], matrix.shape[1]])
    y = b.apply(layers.FullyConnected(), rows, call.constant(b, f"{part}/kernel", matrix), *bias)
    return b.reshape(y, [*x.shape[:-summed], *kernel.shape[summed:]])
