"""Fused attention. Inside, queries, keys and values are [batch, heads, length, size]."""

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Dim, Tensor, dims, layers
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.linear import matmul
from converter_from_onnx.operators.microsoft.quantized import scaled_product
from converter_from_onnx.operators.operands import at_least_float32, size

_LOWEST = float(np.finfo(np.float32).min)


@OPERATORS.register("com.microsoft.Attention")
def attention(
    b: Builder,
    op: Operator,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    score_bias: Tensor | None = None,
) -> list[Tensor]:
    projected = matmul(b, op, x, weights)
    return _self_attention(b, op, b.add(projected, bias) if bias else projected, mask, past, score_bias)


@OPERATORS.register("com.microsoft.QAttention")
def quantized_attention(
    b: Builder,
    op: Operator,
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    weight_scale: Tensor,
    mask: Tensor | None = None,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    past: Tensor | None = None,
) -> list[Tensor]:
    projected = scaled_product(b, op, x, weights, x_scale, weight_scale, x_zero, weight_zero, bias)
    return _self_attention(b, op, projected, mask, past, None)


def _self_attention(
    b: Builder, op: Operator, projected: Tensor, mask: Tensor | None, past: Tensor | None, score_bias: Tensor | None
) -> list[Tensor]:
    if op.flag("do_rotary") or op.flag("past_present_share_buffer"):
        raise UnsupportedError("do_rotary and past_present_share_buffer are not supported", hint="export for the CPU")
    op.ignore("rotary_embedding_dim")
    widths = op.numbers("qkv_hidden_sizes", np.int64).tolist()
    b.check.that(len(widths) in (0, 3), "qkv_hidden_sizes must hold three sizes")
    queries, keys, values = (_heads(b, x, op.count("num_heads")) for x in b.split(projected, widths or 3, -1))
    if past:
        b.check.that(past.rank == 5 and past.shape[0] == 2, "the past must be a stack of keys and values")
        keys, values = (b.concat(pair, 2) for pair in zip(b.unstack(past, 0), (keys, values)))
    y = _masked_attention(b, op, queries, keys, values, mask, score_bias, keys.shape[2] - queries.shape[2])
    return [y, b.stack([keys, values], 0)] if any(op.outputs[1:]) else [y]


@OPERATORS.register("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    b: Builder,
    op: Operator,
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    score_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
) -> list[Tensor]:
    if not key or not value:
        raise UnsupportedError("packed queries, keys and values are not supported", hint="export for the CPU")
    parts, count = [query, key, value], op.count("num_heads")
    if bias and query.rank == 3:  # keys and values that are already split into heads have had their bias
        width = query.shape[2]
        biases = b.split(bias, [width, width, bias.size - 2 * width], 0)
        parts = [b.add(x, shift) if x.rank == 3 else x for x, shift in zip(parts, biases)]
    queries, keys, values = (x if x.rank == 4 else _heads(b, x, count) for x in parts)
    if past_key and past_value:
        keys, values = b.concat([past_key, keys], 2), b.concat([past_value, values], 2)
    past = past_key.shape[2] if past_key and past_value else 0
    return [_masked_attention(b, op, queries, keys, values, mask, score_bias, past), keys, values]


def _masked_attention(
    b: Builder,
    op: Operator,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None,
    score_bias: Tensor | None,
    past: Dim,
) -> Tensor:
    scores, penalty = _scores(b, op, queries, keys), op.option("mask_filter_value", -10000.0)
    (batch, _, length, total), columns = scores.shape, b.arange(keys.shape[2])
    if score_bias:
        scores = b.add(scores, b.cast(score_bias, scores.dtype))
    if mask:
        scores = b.add(scores, b.where(_kept(b, mask, batch, total), b.tensor(0, scores.dtype), penalty))
    if op.flag("unidirectional"):
        last = b.add(b.unsqueeze(b.arange(length), [1]), past)
        scores = b.where(b.elementwise("greater", columns, last), _LOWEST, scores)
    return _weighted(b, scores, values)


def _kept(b: Builder, mask: Tensor, batch: Dim, total: Dim) -> Tensor:
    """Which scores a mask keeps. A vector holds each row's end, and then perhaps each row's start."""
    if mask.rank in (2, 3):
        return b.unsqueeze(b.elementwise("greater", mask, 0), range(1, 5 - mask.rank))
    if mask.rank != 1:
        raise UnsupportedError(f"a mask with {mask.rank} axes is not supported", hint="export for the CPU")
    reason = "a mask vector must hold one or two positions for each row"
    b.check.equal((mask.size - batch) * (mask.size - 2 * batch), 0, reason)
    limits = b.pad(b.cast(mask, np.int64), [(0, 2 * batch - mask.size)])
    ends, starts = (b.align(b.narrow(limits, 0, first, batch), 4, 0) for first in (0, batch))
    columns = b.arange(total)
    return b.elementwise("and", b.elementwise("less", columns, ends), b.elementwise("greater_equal", columns, starts))


@OPERATORS.register("com.microsoft.GroupQueryAttention")
def group_query_attention(
    b: Builder,
    op: Operator,
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_positions: Tensor,
    total_length: Tensor,
    cosines: Tensor | None = None,
    sines: Tensor | None = None,
    positions: Tensor | None = None,
    score_bias: Tensor | None = None,
) -> list[Tensor]:
    """Causal attention in which several heads share their keys and values, and each row has a length of its own."""
    count, shared = op.count("num_heads"), op.count("kv_num_heads")
    b.check.that(count % shared == 0, "num_heads must be a multiple of kv_num_heads")
    if op.option("smooth_softmax", 0) == 1:
        raise UnsupportedError("smooth_softmax is not supported")
    if key and value:
        queries, keys, values = _heads(b, query, count), _heads(b, key, shared), _heads(b, value, shared)
    else:
        queries, keys, values = b.split(_heads(b, query, count + 2 * shared), [count, shared, shared], 1)
    (batch, _, length, _), (total,) = queries.shape, b.as_sizes([size(b, total_length)])
    last = b.reshape(b.cast(last_positions, np.int64), [batch, 1])
    starts = b.maximum(b.sub(last, length - 1), 0)  # a first prompt may be padded at its end
    places, interleaved = b.add(starts, b.arange(length)), op.flag("rotary_interleaved")
    if op.flag("do_rotary"):
        if not cosines or not sines:
            raise InvalidModelError("do_rotary needs tables of cosines and sines")
        queries, keys = (_rotated(b, x, positions or places, cosines, sines, interleaved) for x in (queries, keys))
    keys, values = (_cached(b, old, new, starts, total) for old, new in ((past_key, keys), (past_value, values)))
    seen_keys, seen_values = (b.repeat(b.narrow(x, 2, 0, total), count // shared, 1) for x in (keys, values))
    scores = _scores(b, op, queries, seen_keys)
    if cap := op.option("softcap", 0.0):
        scores = b.mul(b.elementwise("tanh", b.div(scores, cap)), cap)
    if score_bias:
        scores = b.add(scores, b.cast(score_bias, scores.dtype))
    ages = b.sub(b.unsqueeze(b.minimum(places, last), [1, 3]), b.arange(total))
    hidden = b.elementwise("less", ages, 0)
    if (window := op.option("local_window_size", -1)) >= 0:
        hidden = b.elementwise("or", hidden, b.elementwise("greater_equal", ages, window))
    return [_weighted(b, b.where(hidden, _LOWEST, scores), seen_values), keys, values]


def _cached(b: Builder, past: Tensor | None, new: Tensor, starts: Tensor, total: Dim) -> Tensor:
    """Each row has its past up to its start, then the new entries, then zeros."""
    entries, length = b.concat([past, new], 2) if past else new, new.shape[2]
    old = entries.shape[2] - length
    slots = b.arange(dims.maximum(total, old))
    offsets = b.minimum(b.sub(slots, starts), length)
    sources = b.where(b.elementwise("less", offsets, 0), slots, b.add(offsets, old))
    entries = b.pad(b.move_axis(entries, 2, 1), [(0, 0), (0, 1), (0, 0), (0, 0)])
    return b.move_axis(b.apply(layers.GatherND(1), entries, b.unsqueeze(sources, [2])), 1, 2)


@OPERATORS.register("com.microsoft.RotaryEmbedding")
def rotary_embedding(b: Builder, op: Operator, x: Tensor, positions: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    if op.option("scale", 1.0) != 1 or op.flag("is_packed_batching"):
        raise UnsupportedError("scale and is_packed_batching are not supported")
    b.check.that(x.rank in (3, 4) and cosines.rank == 2, "needs an input with 3 or 4 axes, and tables with 2")
    count, rotated = op.option("num_heads", 0), op.option("rotary_embedding_dim", 0)
    if rotated:
        cosines, sines = (b.narrow(table, 1, 0, rotated // 2) for table in (cosines, sines))
    heads = (
        x if x.rank == 4 else _heads(b, x, count if rotated else x.shape[2] // dims.maximum(2 * cosines.shape[1], 1))
    )
    if positions.rank < 2:  # the first position alone
        positions = b.add(b.reshape(positions, [1, 1]), b.arange(heads.shape[2]))
    y = _rotated(b, heads, positions, cosines, sines, op.flag("interleaved"))
    return y if x.rank == 4 else b.reshape(b.move_axis(y, 1, 2), x.shape)


def _rotated(b: Builder, x: Tensor, positions: Tensor, cosines: Tensor, sines: Tensor, interleaved: bool) -> Tensor:
    """Turns pairs of the first elements of each head: neighbours if `interleaved`, and else one from each half."""
    b.check.that(positions.rank == cosines.rank == 2, "the positions and the tables must be matrices")
    cos, sin = (b.unsqueeze(b.gather(table, positions, 0), [1]) for table in (cosines, sines))
    pairs = cos.shape[-1]
    turned, rest = b.split(x, [2 * pairs, x.shape[3] - 2 * pairs], 3)
    first, second = (b.slice(turned, 3, start, step=2) for start in (0, 1)) if interleaved else b.split(turned, 2, 3)
    parts = [b.sub(b.mul(first, cos), b.mul(second, sin)), b.add(b.mul(second, cos), b.mul(first, sin))]
    y = b.reshape(b.stack(parts, 4), turned.shape) if interleaved else b.concat(parts, 3)
    return y if rest.shape[3] == 0 else b.concat([y, rest], 3)


def _heads(b: Builder, x: Tensor, count: Dim) -> Tensor:
    b.check.that(x.rank == 3, f"needs [batch, length, features], but gets {x.type}")
    return b.move_axis(b.reshape(x, (*x.shape[:2], count, x.shape[2] // dims.maximum(count, 1))), 2, 1)


def _scores(b: Builder, op: Operator, queries: Tensor, keys: Tensor) -> Tensor:
    scale = op.option("scale", 0.0) or max(int(queries.shape[3]), 1) ** -0.5
    return b.matmul(b.mul(at_least_float32(b, queries), scale), b.move_axis(at_least_float32(b, keys), 2, 3))


def _weighted(b: Builder, scores: Tensor, values: Tensor) -> Tensor:
    """[batch, length, features]"""
    y = b.move_axis(b.matmul(b.apply(layers.Softmax(3), scores), at_least_float32(b, values)), 1, 2)
    return b.cast(b.reshape(y, (*y.shape[:2], y.shape[2] * y.shape[3])), values.dtype)
