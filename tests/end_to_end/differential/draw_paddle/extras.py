"""Recipes for decoding, inverses, and the older form of PaddleSlim's quantization."""

import numpy as np
import paddle

from .draw import legacy_recipe, recipe


@recipe
def viterbi(draw):
    batch, steps, tags = draw.int(1, 4), draw.int(1, 6), draw.int(3, 6)
    emissions = draw.input([batch, steps, tags], free=[1])
    lengths = draw.given(draw.ints(batch, 1, steps), "int64")
    return draw.call(paddle.text.viterbi_decode, emissions, draw.weight([tags, tags], -3, 3), lengths, draw.flag())


@recipe
def inverse(draw):
    def shuffled_dominant(shape):
        """Well conditioned, but with its large elements off the diagonal."""
        return draw.random.permutation(draw.values(shape) / 3 + 6 * np.eye(shape[-1]), axis=-2)

    return paddle.inverse(draw.input(draw.shape(0, 2) + [draw.int(1, 5)] * 2, make=shuffled_dominant))


@recipe
def position_sensitive_pooling(draw):
    bins, counts = (draw.int(1, 3), draw.int(1, 3)), draw.ints(2, 1, 3)
    x = draw.input([2, draw.int(1, 3) * bins[0] * bins[1], 7, 9], free=[2, 3])
    boxes = draw.given(draw.values([sum(counts), 4], low=-3, high=20), "float32")
    return draw.call(paddle.vision.ops.psroi_pool, x, boxes, draw.given(counts), bins, draw.choice(0.37, 0.61))


@recipe
def overhanging_windows(draw):
    x = draw.input([1, 2, 2, 5], free=[2, 3])
    pool = draw.choice(paddle.nn.functional.max_pool2d, paddle.nn.functional.avg_pool2d)
    fixed = draw.input([1, 2, 2, 5], free=[])
    return draw.call(pool, x, [3, 2], [3, 2]), paddle.nn.functional.conv2d(fixed, draw.weight([3, 2, 3, 6]), stride=2)


@legacy_recipe
def post_training_quantization(draw):
    x, scale, bits = draw.input([2, 3, 4], free=[]), draw.weight([1], 1, 3), draw.choice(4, 8)
    outputs, options = {"Out": "float32", "OutScale": "float32"}, {"bit_length": bits, "is_test": True}
    learnt = draw.choice("fake_quantize_range_abs_max", "fake_quantize_moving_average_abs_max")
    quantized, _ = draw.operator(learnt, {"X": x, "InScale": scale}, outputs, **options)
    batch_axes = draw.int(1, 2)
    (restored,) = draw.operator(
        "fake_channel_wise_dequantize_max_abs",
        {"X": quantized, "Scales": [draw.weight([x.shape[batch_axes]], 1, 3), scale]},
        {"Out": "float32"},
        quant_bits=[8, bits],
        quant_axis=1,
        x_num_col_dims=batch_axes,
    )
    axis = draw.int(0, 1)
    inputs = {"X": x, "Scales": [draw.weight([x.shape[axis]], 1, 3)]}
    again = draw.operator("fake_channel_wise_dequantize_max_abs", inputs, {"Out": "float32"}, quant_axis=axis)
    return [restored, *again, *draw.operator("fake_quantize_abs_max", {"X": x}, outputs, bit_length=bits)]
