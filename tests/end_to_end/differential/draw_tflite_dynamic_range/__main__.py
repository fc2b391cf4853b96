"""Draws float models of one operator, and quantizes their weights."""

import argparse
import itertools
import sys
from pathlib import Path

import numpy as np
from draw_tflite import images, recurrent
from draw_tflite.draw import Draw
from draw_tflite.litert import write_case

from tests.frontends.tflite.writer import serialize

CHANNEL_AXES = {"BATCH_MATMUL": 1, "CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0}


def dense(d):
    x, shape = d.operand((2, 3))
    return d.op("FULLY_CONNECTED", x, d.weights(4, shape[-1]), d.choice([None, d.weights(4)]), keep_num_dims=d.chance())


def matrices(d):
    x, shape = d.operand((2, 3), fixed_axes=(1, 2))
    return d.op("BATCH_MATMUL", x, d.weights(shape[-1], 3), adj_x=False)


GENERATORS = [
    *(dense, matrices, images.conv, images.depthwise, images.transpose_conv),
    *(recurrent.lstm, recurrent.bidirectional_lstm, recurrent.rnn, recurrent.bidirectional_rnn, recurrent.svdf),
]


def quantize_weights(d):
    for kind, inputs, *_, options in d.graph.operators:
        if kind == "BIDIRECTIONAL_SEQUENCE_RNN" and options["time_major"]:
            raise ValueError("its kernel runs a time-major sequence several times")
        if "CONV" not in kind:
            options["asymmetric_quantize_inputs"] = d.chance()
        is_per_channel = kind in ("DEPTHWISE_CONV_2D", "TRANSPOSE_CONV") or (kind in CHANNEL_AXES and d.chance())
        peepholes = [*inputs[9:12], *(inputs[26:29] if "BIDI" in kind else [])] if "LSTM" in kind else []
        for x in inputs:
            if x and x.data is not None and x.dtype == np.float32 and (x.data.ndim > 1 or x in peepholes):
                x.axis = CHANNEL_AXES.get(kind, 0)
                others = tuple(axis for axis in range(x.data.ndim) if axis != x.axis or not is_per_channel)
                scales = np.abs(x.data).max(others, keepdims=True) / 127
                x.data, x.dtype, x.scale = np.round(x.data / scales).astype(np.int8), "int8", scales.ravel()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    written = 0
    for attempt in itertools.count():
        if written == arguments.count:
            return
        draw, generator = Draw(f"{arguments.seed}/{attempt}"), GENERATORS[attempt % len(GENERATORS)]
        results = generator(draw)
        try:
            quantize_weights(draw)
            model = serialize(draw.graph.returning(*(results if isinstance(results, list) else [results])))
            folder = arguments.folder / f"{attempt:05}_rounded_{generator.__name__}"
            write_case(folder, model, draw.runs(), generator.__name__, options={"dynamic_range": "int8"})
            written += 1
        except (RuntimeError, ValueError) as error:
            print(f"LiteRT refused {generator.__name__}: {error}".splitlines()[0], file=sys.stderr)


main()
