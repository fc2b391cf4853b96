"""Models of one operator whose inputs are too particular for a chain."""

import math

import numpy as np
import tflite
from flatbuffers import flexbuffers

from tests.frontends.tflite.writer import Table, Tensor, constant

from .net import ACTIVATIONS, span


def lstm(net):
    batch, steps, features, cells = net.batch, net.integer(1, 5), net.integer(1, 9), net.pick(2, 5, 8, 20)
    coupled, peepholes, normalized, projected = (net.chance(0.35) for _ in range(4))
    outputs = net.integer(1, 9) if projected and not peepholes else cells
    options = {"fused_activation_function": "TANH", "cell_clip": net.pick(0.0, 0.7), "proj_clip": net.pick(0.0, 0.5)}
    if net.chance(0.7):
        kind, options["time_major"] = "UNIDIRECTIONAL_SEQUENCE_LSTM", net.chance(0.5)
        x = net.input([steps, batch, features] if options["time_major"] else [batch, steps, features], "int8", 2)
    else:
        kind, x = "LSTM", net.input([batch, features], "int8", 2)

    def per_gate(make, present=True, gates=4):
        return [make() if present and (gate or not coupled) else None for gate in range(gates)]

    def matrix(rows, columns):
        return net.constant([rows, columns], "int8", 2 / math.sqrt(columns), zero_point=0)

    def bias(size):
        return constant(net.elements(size, "int32", 3000), scale=1e-4)

    hidden = net.tensor("int8", 1)
    out = net.tensor("int8", 1) if projected else Tensor((), "int8", hidden.scale, hidden.zero_point)
    inputs = [
        *per_gate(lambda: matrix(cells, features)),
        *per_gate(lambda: matrix(cells, outputs)),
        *per_gate(lambda: net.constant([cells], "int16", 0.5), peepholes, gates=3),
        *per_gate(lambda: bias(cells)),
        *([matrix(outputs, cells), net.pick(bias(outputs), None)] if projected else [None, None]),
        Tensor((batch, outputs), "int8", out.scale, out.zero_point, is_variable=True),
        Tensor((batch, cells), "int16", 2.0 ** -net.integer(9, 15), is_variable=True),
        *per_gate(lambda: net.constant([cells], "int16", net.pick(1, 8)), normalized),
    ]
    intermediates = [*(net.tensor("int16", 8) for _ in range(4)), hidden]
    net.steps.append(f"{coupled=} {peepholes=} {normalized=} {projected=} {cells=}")
    return net.op(kind, x, *inputs, out=out, intermediates=intermediates, **options)


def svdf(net):
    batch, features, units, rank, memory = net.batch, *(net.integer(1, high) for high in (9, 5, 3, 6))
    x = net.input([batch, features], "int8")
    feature_weights = net.constant([units * rank, features], "int8", 1 / math.sqrt(features), zero_point=0)
    time_weights = net.constant([units * rank, memory], "int16", 4)
    time_weights.data >>= 4
    bias = net.pick(constant(net.elements(units, "int32", 10**6), scale=1e-6), None)
    state = Tensor((batch, memory * units * rank), "int16", net.tensor("int16", span(x)).scale, is_variable=True)
    options = {"rank": rank, "fused_activation_function": "RELU"}
    return net.op("SVDF", x, feature_weights, time_weights, bias, state, out=net.tensor("int8", span(x)), **options)


def sparse_fully_connected(net):
    """Blocks of 1 x 16, of which some are left out."""
    rows, blocks = net.integer(1, 6), net.integer(1, 3)
    kept = net.random.random((rows, blocks)) < 0.7
    kept[0, 0] = True
    weights = net.constant([kept.sum() * 16], "int8", 0.2, zero_point=0)
    if net.chance(0.5):
        weights.scale = net.scale(weights.scale, rows)
    vectors = {"array_segments": np.cumsum([0, *kept.sum(1)]), "array_indices": kept.nonzero()[1]}
    compressed = {name: Table("Int32Vector", values=values.astype(np.int32)) for name, values in vectors.items()}
    compressed |= {f"{name}_type": tflite.SparseIndexVector.Int32Vector for name in vectors}
    levels = [{"dense_size": rows}, {"format": tflite.DimensionType.SPARSE_CSR, **compressed}, {"dense_size": 16}]
    weights.shape = rows, blocks * 16
    weights.fields["sparsity"] = Table(
        "SparsityParameters",
        dim_metadata=[Table("DimensionMetadata", **level) for level in levels],
        traversal_order=np.arange(3, dtype=np.int32),
        block_map=np.array([1], np.int32),
    )
    x = net.input([net.batch, blocks * 16], "int8")
    bias = constant(net.elements(rows, "int32", 3000), scale=x.scale * weights.scale)
    options = {"out": net.tensor("int8", span(x)), "fused_activation_function": net.pick(*ACTIVATIONS)}
    return net.op("FULLY_CONNECTED", x, weights, bias, **options)


def detection(net):
    """Gives the classes that are found, whose order hangs on ties among the 256 scores."""
    anchors, classes = net.integer(6, 40), net.integer(1, 5)
    options = {"use_regular_nms": net.chance(0.5), "num_classes": classes, "max_detections": 3}
    options |= {"max_classes_per_detection": 1, "nms_score_threshold": 0.0, "nms_iou_threshold": 0.7}
    options |= {f"{axis}_scale": 8.0 for axis in "yxhw"}
    encodings = net.input([1, anchors, 4], "uint8", 3)
    scores = net.graph.input([1, anchors, classes + 1], "uint8", scale=1 / 256)
    priors = constant(net.elements([anchors, 4], "uint8") | 16, dtype="uint8", scale=1 / 256)
    custom = bytes(flexbuffers.Dumps(options))
    return net.op("TFLite_Detection_PostProcess", encodings, scores, priors, custom=custom, out=["float32"] * 4)[1]


WHOLE_MODELS = (lstm, lstm, lstm, lstm, svdf, sparse_fully_connected, detection)
