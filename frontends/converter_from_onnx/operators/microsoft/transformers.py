"""The fused normalizations, embeddings and activations of transformers."""

import numpy as np

from converter.ir import Builder, Tensor, layers, normalize_axis
from converter_from_onnx.branches import MalformedError
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.operands import at_least_float32
from converter_from_onnx.operators.quantization import dequantize
from converter_from_onnx.sequences import Unavailable, Value, Values


@OPERATORS.register("com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu")
def gelu(b: Builder, op: Operator, x: Tensor, bias: Tensor | None = None) -> Tensor:
    return b.elementwise("gelu_tanh" if op.node.op_type == "FastGelu" else "gelu", b.add(x, bias) if bias else x)


@OPERATORS.register("com.microsoft.QuickGelu")
def quick_gelu(b: Builder, op: Operator, x: Tensor) -> Tensor:
    alpha = op.option("alpha", 1.702)
    return b.elementwise("silu", x) if alpha == 1 else b.mul(x, b.elementwise("sigmoid", b.mul(x, alpha)))


@OPERATORS.register("SimplifiedLayerNormalization")  # ONNX Runtime puts this one in the standard domain
def simplified_layer_normalization(b: Builder, op: Operator, x: Tensor, scale: Tensor) -> list[Tensor]:
    op.ignore("stash_type")  # it asks for a precision of float32 or less
    axis = normalize_axis(op.option("axis", -1), x.rank)
    y, factor = _root_mean_square_norm(b, x, scale, axis, op.option("epsilon", 1e-5))
    return [b.cast(y, scale.dtype), b.cast(factor, np.float32)]


@OPERATORS.register("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    b: Builder,
    op: Operator,
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
) -> Values:
    total = _sum(b, x, skip, bias)
    return _skip_outputs(b, x, _layer_norm(b, op, total, scale, shift), total)


@OPERATORS.register("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_simplified_layer_normalization(
    b: Builder, op: Operator, x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor | None = None
) -> Values:
    total = _sum(b, x, skip, bias)
    y, _ = _root_mean_square_norm(b, total, scale, total.rank - 1, op.option("epsilon", 1e-12))
    return _skip_outputs(b, x, y, total)


@OPERATORS.register("com.microsoft.EmbedLayerNormalization")
def embed_layer_normalization(
    b: Builder,
    op: Operator,
    ids: Tensor,
    segments: Tensor | None,
    word_table: Tensor,
    position_table: Tensor,
    segment_table: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None = None,
    positions: Tensor | None = None,
) -> list[Tensor]:
    """Gives the embeddings, each row's number of tokens that the mask keeps, and the sum before normalizing."""
    op.ignore("mask_index_type")  # it tells only whether the second output is there
    b.check.that(ids.rank == 2, "the token ids must have a batch axis and a sequence axis")
    places = b.gather(position_table, positions, 0) if positions else b.narrow(position_table, 0, 0, ids.shape[1])
    kinds = b.gather(segment_table, segments, 0) if segment_table and segments else None
    total = _sum(b, b.gather(word_table, ids, 0), places, kinds)
    kept = b.elementwise("equal", mask, 1) if mask else b.full(ids.shape, False, bool)
    y = b.cast(_layer_norm(b, op, total, scale, shift), word_table.dtype)
    return [y, b.reduce("sum", b.cast(kept, np.int32), [1]), b.cast(total, y.dtype)]


@OPERATORS.register("com.microsoft.QEmbedLayerNormalization")
def quantized_embed_layer_normalization(
    b: Builder, op: Operator, ids: Tensor, segments: Tensor | None, *operands: Tensor | None
) -> list[Tensor]:
    """The operands are five tables, the mask, and the tables' scales and zero points."""
    b.check.that(len(operands) == 16, "needs 18 inputs")
    words, places, kinds, scale, shift = (
        dequantize(b, op, table, step, zero) if table and step else None
        for table, step, zero in zip(operands[:5], operands[6:11], operands[11:])
    )
    if not (words and places and scale and shift):
        raise MalformedError("a table or its scale is missing")
    return embed_layer_normalization(b, op, ids, segments, words, places, kinds, scale, shift, operands[5])


def _sum(b: Builder, x: Tensor, other: Tensor, third: Tensor | None) -> Tensor:
    total = b.add(at_least_float32(b, x), at_least_float32(b, other))
    return b.add(total, at_least_float32(b, third)) if third else total


def _layer_norm(b: Builder, op: Operator, x: Tensor, scale: Tensor, shift: Tensor | None) -> Tensor:
    affine = [b.cast(operand, x.dtype) for operand in (scale, shift) if operand]
    return b.apply(layers.LayerNorm((x.rank - 1,), op.option("epsilon", 1e-12)), x, *affine)


def _root_mean_square_norm(b: Builder, x: Tensor, scale: Tensor, axis: int, epsilon: float) -> tuple[Tensor, Tensor]:
    """The result, and the inverse of the root mean square."""
    x = at_least_float32(b, x)
    factor = b.elementwise("rsqrt", b.add(b.reduce("mean", b.mul(x, x), range(axis, x.rank), keep=True), epsilon))
    return b.mul(b.mul(x, factor), b.cast(scale, x.dtype)), factor


def _skip_outputs(b: Builder, x: Tensor, y: Tensor, total: Tensor) -> list[Value]:
    statistics = [Unavailable("it is a statistic that serves only training") for _ in range(2)]
    return [b.cast(y, x.dtype), *statistics, b.cast(total, x.dtype)]
