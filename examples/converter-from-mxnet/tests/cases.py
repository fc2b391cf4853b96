"""One operator each, as (type, options, *inputs). An input is a shape, to be filled with noise, or its values."""

import json

import numpy as np

X, CUBE, ROWS = (2, 4, 5, 6), (3, 2, 4), (2, 3)
HALVES, FRACTIONS = [[-2.5, -1.5, -0.3], [0, 0.5, 1.5]], [[0.1, 0.5, 0.9]]
BOXES = np.random.RandomState(0).uniform([0, 0, 0, 0, 0.5, 0.5], [3, 1, 0.4, 0.4, 1, 1], (2, 12, 6))
SCALAR_FORMS = "plus minus rminus mul div rdiv mod rmod rpower maximum minimum hypot equal lesser_equal logical_xor"

CASES = [
    *((name, {}, HALVES) for name in ["round", "rint", "fix", "sign", "cbrt", "logical_not", "softsign", "degrees"]),
    *((name, {}, FRACTIONS) for name in ["log2", "log10", "rcbrt", "rsqrt", "reciprocal", "arctanh", "_npi_square"]),
    *((f"_{name}_scalar", {"scalar": 1.5}, HALVES) for name in SCALAR_FORMS.split()),
    *((f"broadcast_{name}", {}, HALVES, [0, 2, -1]) for name in ["mod", "greater", "logical_and", "logical_or"]),
    ("_Minus", {}, ROWS, ROWS),
    ("_npi_less", {}, ROWS, (3,)),
    ("_npi_rtrue_divide_scalar", {"scalar": 2}, ROWS),
    ("add_n", {"num_args": 3}, ROWS, ROWS, ROWS),
    ("smooth_l1", {"scalar": 1.2}, HALVES),
    ("hard_sigmoid", {}, HALVES),
    ("_contrib_div_sqrt_dim", {}, ROWS),
    ("Cast", {"dtype": "int32"}, HALVES),
    ("where", {}, [0, 2], ROWS, ROWS),
    ("LeakyReLU", {"act_type": "rrelu"}, ROWS),
    ("LeakyReLU", {"act_type": "prelu"}, CUBE, (2,)),
    ("softmin", {"axis": 0, "temperature": 3}, ROWS),
    ("log_softmax", {}, CUBE),
    ("SoftmaxActivation", {}, CUBE),
    ("SoftmaxOutput", {}, CUBE, (3, 2)),
    ("LogisticRegressionOutput", {}, ROWS, ROWS),
    ("LayerNorm", {"axis": 1}, CUBE, (2,), (2,)),
    ("InstanceNorm", {}, CUBE, (2,), (2,)),
    ("GroupNorm", {"num_groups": 2}, (1, 4, 3), (2,), (2,)),
    ("LRN", {"nsize": 3, "alpha": 0.5}, (1, 4, 2, 2)),
    ("Convolution", {"kernel": (2, 1, 2), "num_filter": 2, "no_bias": True}, (1, 2, 3, 2, 3), (2, 2, 2, 1, 2)),
    ("Deconvolution", {"kernel": (3,), "num_filter": 1, "stride": (2,), "target_shape": (8,)}, CUBE, (2, 1, 3)),
    *(
        ("Pooling", {"pool_type": kind, "kernel": (2, 3), "stride": (3, 2), "pad": (1, 1), "p_value": 2} | more, X)
        for kind in ["max", "avg", "sum", "lp"]
        for more in [{"pooling_convention": "full"}, {"layout": "NHWC"}, {"global_pool": True}]
    ),
    ("Pooling", {"kernel": (3,), "stride": (2,), "pad": (0, 0, 0), "pooling_convention": "same"}, CUBE),
    ("UpSampling", {"scale": 2, "sample_type": "nearest", "num_args": 2}, (1, 1, 2, 2), (1, 2, 1, 1)),
    ("_contrib_BilinearResize2D", {"height": 3, "width": 7}, X),
    ("_contrib_BilinearResize2D", {"height": 1, "width": 7, "align_corners": False}, X),
    ("_contrib_BilinearResize2D", {"scale_height": 0.6, "scale_width": 0.5, "mode": "odd_scale"}, X),
    ("_contrib_BilinearResize2D", {"mode": "to_odd_down"}, X),
    ("_contrib_BilinearResize2D", {"mode": "like"}, X, (1, 1, 2, 3)),
    ("_contrib_AdaptiveAvgPooling2D", {"output_size": (3, 4)}, X),
    ("Pad", {"mode": "reflect", "pad_width": (0, 0, 0, 0, 1, 0, 2, 1)}, (1, 1, 2, 3)),
    ("Crop", {"num_args": 1, "h_w": (2, 3), "center_crop": True}, X),
    ("Crop", {"num_args": 2, "offset": (1, 2)}, X, (1, 1, 2, 2)),
    ("BilinearSampler", {}, X, (2, 2, 2, 3)),
    ("_contrib_ROIAlign", {"pooled_size": (2, 3), "spatial_scale": 0.5}, X, [[1, 1, 2, 9, 7], [0, 0, 0, 3, 3]]),
    ("_contrib_MultiBoxPrior", {"sizes": (0.3, 0.9), "ratios": (2, 0.5), "clip": True}, (1, 1, 2, 3)),
    ("_contrib_box_nms", {"overlap_thresh": 0.3}, BOXES),
    ("_contrib_box_nms", {"overlap_thresh": 0.3, "id_index": 0, "topk": 7, "valid_thresh": 0.1}, BOXES),
    ("_contrib_box_nms", {"id_index": 0, "background_id": 0, "force_suppress": True, "out_format": "center"}, BOXES),
    ("_contrib_box_nms", {"overlap_thresh": 0.4, "in_format": "center"}, BOXES),
    ("Reshape", {"target_shape": (0, 0, 2), "keep_highest": True}, CUBE),
    ("_npx_reshape", {"newshape": (-5, -6, 2, -1)}, CUBE),
    ("_np_reshape", {"newshape": (-1, 3)}, CUBE),
    ("reshape_like", {"lhs_begin": -1, "rhs_end": 2}, CUBE, (2, 2, 5)),
    ("squeeze", {}, (1, 1)),
    ("depth_to_space", {"block_size": 2}, (1, 8, 1, 2)),
    ("space_to_depth", {"block_size": 2}, (1, 2, 2, 4)),
    ("shape_array", {}, CUBE),
    ("_arange", {"start": 1, "stop": 4, "step": 0.7, "repeat": 2}),
    ("_contrib_arange_like", {"axis": -1, "start": 2}, CUBE),
    ("_split_v2", {"indices": (0, 1, 3), "axis": 2}, CUBE),
    ("reverse", {"axis": (0, 2)}, CUBE),
    ("Embedding", {"input_dim": 3, "output_dim": 2}, [[2, 0.7]], (3, 2)),
    ("take", {"axis": 1}, ROWS, [-1, 1, 5]),
    ("take", {"axis": -1, "mode": "wrap"}, ROWS, [-1, 1, 5]),
    ("pick", {"axis": 0}, ROWS, [1, 0, 4]),
    ("gather_nd", {}, CUBE, [[2, 0], [1, 1]]),
    ("one_hot", {"depth": 3, "off_value": -1}, [2, 0, 7]),
    ("prod", {"axis": (), "exclude": True}, ROWS),
    ("norm", {"axis": 1}, CUBE),
    ("norm", {"ord": 1}, CUBE),
    ("_np_sum", {}, CUBE),
    ("argmax", {"keepdims": True}, CUBE),
    ("argmin", {"axis": 1}, CUBE),
    *(("topk", {"k": 2, "ret_typ": wanted}, CUBE) for wanted in ["indices", "both", "mask"]),
    ("sort", {"axis": 0}, CUBE),
    ("argsort", {"is_ascend": False}, CUBE),
    ("dot", {"transpose_a": True, "transpose_b": True}, CUBE, (2, 5, 3)),
    ("dot", {}, (3,), (3,)),
    ("_linalg_gemm2", {"transpose_a": True, "alpha": 2}, CUBE, (3, 2, 2)),
    ("_np_dot", {}, ROWS, (2, 3, 4)),
    *(
        (
            "RNN",
            {"mode": mode, "state_size": 2, "num_layers": 2, "bidirectional": True, "state_outputs": True},
            *(CUBE, (64 * gates,), *[(4, 2, 2)] * (1 + (mode == "lstm"))),
        )
        for mode, gates in [("lstm", 4), ("gru", 3), ("rnn_tanh", 1), ("rnn_relu", 1)]
    ),
    ("SequenceMask", {"use_sequence_length": True, "axis": 1, "value": 9}, CUBE, [1, 2, 1]),
    ("SequenceLast", {"use_sequence_length": True}, CUBE, [1, 2]),
    ("SequenceReverse", {"use_sequence_length": True}, CUBE, [3, 2]),
    ("SequenceReverse", {}, CUBE),
]


def make_inputs(inputs):
    random = np.random.RandomState(0)  # its stream is the same in every NumPy
    arrays = [random.uniform(-1, 1, given) if isinstance(given, tuple) else given for given in inputs]
    return {f"x{index}": np.array(array, np.float32) for index, array in enumerate(arrays)}


def make_symbol(type, options, input_count, output_count=1):
    nodes = [{"op": "null", "name": f"x{index}", "inputs": []} for index in range(input_count)]
    attributes = {name: str(value) for name, value in options.items()}
    nodes.append({"op": type, "name": "y", "attrs": attributes, "inputs": [[i, 0, 0] for i in range(input_count)]})
    heads = [[input_count, index, 0] for index in range(output_count)]
    version = {"mxnet_version": ["int", 10901]}
    return json.dumps({"nodes": nodes, "arg_nodes": list(range(input_count)), "heads": heads, "attrs": version})
