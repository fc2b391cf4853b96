"""The field numbers of a caffemodel. A field is spelled `name=number`, with `:type` unless it is an int32."""

from collections.abc import Mapping

# Each block of layer options: its number in a layer, its number in a V1 layer, and its own fields.
OPTION_BLOCKS = {
    "argmax_param": (103, 23, "out_max_val=1:bool top_k=2 axis=3"),
    "batch_norm_param": (
        139,
        None,
        "use_global_stats=1:bool moving_average_fraction=2:float eps=3:float scale_filler=5:Filler "
        "bias_filler=6:Filler scale_bias=7:bool engine=15",
    ),
    "bias_param": (141, None, "axis=1 num_axes=2 filler=3:Filler"),
    "clip_param": (148, None, "min=1:float max=2:float"),
    "concat_param": (104, 9, "concat_dim=1 axis=2"),
    "convolution_param": (
        106,
        10,
        "num_output=1 bias_term=2:bool pad=3:int32[] kernel_size=4:int32[] group=5 stride=6:int32[] "
        "weight_filler=7:Filler bias_filler=8:Filler pad_h=9 pad_w=10 kernel_h=11 kernel_w=12 stride_h=13 stride_w=14 "
        "engine=15 axis=16 force_nd_im2col=17:bool dilation=18:int32[]",
    ),
    "crop_param": (144, None, "axis=1 offset=2:int32[]"),
    "dropout_param": (108, 12, "dropout_ratio=1:float"),
    "dummy_data_param": (
        109,
        26,
        "data_filler=1:Filler[] num=2:int32[] channels=3:int32[] height=4:int32[] width=5:int32[] shape=6:Shape[]",
    ),
    "eltwise_param": (110, 24, "operation=1 coeff=2:float[] stable_prod_grad=3:bool"),
    "elu_param": (140, None, "alpha=1:float"),
    "embed_param": (137, None, "num_output=1 input_dim=2 bias_term=3:bool weight_filler=4:Filler bias_filler=5:Filler"),
    "exp_param": (111, 41, "base=1:float scale=2:float shift=3:float"),
    "flatten_param": (135, None, "axis=1 end_axis=2"),
    "inner_product_param": (
        117,
        17,
        "num_output=1 bias_term=2:bool weight_filler=3:Filler bias_filler=4:Filler axis=5 transpose=6:bool",
    ),
    "input_param": (143, None, "shape=1:Shape[]"),
    "log_param": (134, None, "base=1:float scale=2:float shift=3:float"),
    "lrn_param": (118, 18, "local_size=1 alpha=2:float beta=3:float norm_region=4 k=5:float engine=6"),
    "memory_data_param": (119, 22, "batch_size=1 channels=2 height=3 width=4"),
    "mvn_param": (120, 34, "normalize_variance=1:bool across_channels=2:bool eps=3:float"),
    "parameter_param": (145, None, "shape=1:Shape"),
    # Field 13 is left out, and so refused: it is round_mode in one Caffe and ceil_mode, its opposite, in another.
    "pooling_param": (
        121,
        19,
        "pool=1 kernel_size=2 stride=3 pad=4 kernel_h=5 kernel_w=6 stride_h=7 stride_w=8 pad_h=9 pad_w=10 engine=11 "
        "global_pooling=12:bool",
    ),
    "power_param": (122, 21, "power=1:float scale=2:float shift=3:float"),
    "prelu_param": (131, None, "filler=1:Filler channel_shared=2:bool"),
    "recurrent_param": (
        146,
        None,
        "num_output=1 weight_filler=2:Filler bias_filler=3:Filler debug_info=4:bool expose_hidden=5:bool",
    ),
    "reduction_param": (136, None, "operation=1 axis=2 coeff=3:float"),
    "relu_param": (123, 30, "negative_slope=1:float engine=2"),
    "reshape_param": (133, None, "shape=1:Shape axis=2 num_axes=3"),
    "scale_param": (142, None, "axis=1 num_axes=2 filler=3:Filler bias_term=4:bool bias_filler=5:Filler"),
    "sigmoid_param": (124, 38, "engine=1"),
    "slice_param": (126, 31, "slice_dim=1 slice_point=2:int32[] axis=3"),
    "softmax_param": (125, 39, "engine=1 axis=2"),
    "spp_param": (132, None, "pyramid_height=1 pool=2 engine=6"),
    "swish_param": (147, None, "beta=1:float"),
    "tanh_param": (127, 37, "engine=1"),
    "threshold_param": (128, 25, "threshold=1:float"),
    "tile_param": (138, None, "axis=1 tiles=2"),
    "transform_param": (100, 36, ""),
    # SSD's
    "permute_param": (202, None, "order=1:int32[]"),
    "prior_box_param": (
        203,
        None,
        "min_size=1:float[] max_size=2:float[] aspect_ratio=3:float[] flip=4:bool clip=5:bool variance=6:float[] "
        "img_size=7 img_h=8 img_w=9 step=10:float step_h=11:float step_w=12:float offset=13:float",
    ),
    "detection_output_param": (
        204,
        None,
        "num_classes=1 share_location=2:bool background_label_id=3 nms_param=4:Suppression save_output_param=5:bytes "
        "code_type=6 keep_top_k=7 variance_encoded_in_target=8:bool confidence_threshold=9:float",
    ),
    "norm_param": (206, None, "across_spatial=1:bool scale_filler=2:Filler channel_shared=3:bool eps=4:float"),
}

# Forks reuse the numbers of options, so a file that only gives weights is read with these messages alone.
# Packed floats are read as bytes, which NumPy can view.
_WEIGHTS = {
    "Net": "layers=2:V1Layer[] layer=100:Layer[]",
    "Layer": "name=1:bytes blobs=7:Blob[]",
    "V1Layer": "layer=1:V0Layer name=4:bytes blobs=6:Blob[]",
    "V0Layer": "name=1:bytes blobs=50:Blob[]",
    "Blob": "num=1 channels=2 height=3 width=4 data=5:bytes[] diff=6:bytes[] shape=7:Shape "
    "double_data=8:bytes[] raw_data_type=10 raw_data=12:bytes",
    "Shape": "dim=1:int64[]",
}

_DEFINITION = {
    "Net": "name=1:bytes input=3:bytes[] input_dim=4:int32[] force_backward=5:bool state=6:bytes debug_info=7:bool "
    "input_shape=8:Shape[]",
    "Layer": "type=2:bytes bottom=3:bytes[] top=4:bytes[] loss_weight=5:float[] param=6:Param[] include=8:bytes[] "
    "exclude=9:bytes[] phase=10 propagate_down=11:bool[] "
    + " ".join(f"{name}={number}:{name}" for name, (number, _, _) in OPTION_BLOCKS.items()),
    "V1Layer": "bottom=2:bytes[] top=3:bytes[] type=5 blobs_lr=7:float[] weight_decay=8:float[] include=32:bytes[] "
    "exclude=33:bytes[] loss_weight=35:float[] param=1001:bytes[] blob_share_mode=1002:int32[] "
    + " ".join(f"{name}={number}:{name}" for name, (_, number, _) in OPTION_BLOCKS.items() if number),
    "V0Layer": "type=2:bytes num_output=3 biasterm=4:bool weight_filler=5:Filler bias_filler=6:Filler pad=7 "
    "kernelsize=8 group=9 stride=10 pool=11 dropout_ratio=12:float local_size=13 alpha=14:float beta=15:float "
    "k=22:float blobs_lr=51:float[] weight_decay=52:float[] concat_dim=65",
    "Param": "name=1:bytes share_mode=2",
    "Filler": "type=1:bytes value=2:float",
    "Suppression": "nms_threshold=1:float top_k=2 eta=3:float",
    **{name: fields for name, (_, _, fields) in OPTION_BLOCKS.items()},
}


def field_table(*, with_definition: bool) -> dict[str, Mapping[str, tuple[int, str]]]:
    """The table that `converter.protobuf.message_classes` takes."""
    messages = dict(_WEIGHTS)
    if with_definition:
        messages |= {name: f"{_WEIGHTS.get(name, '')} {fields}" for name, fields in _DEFINITION.items()}
    return {name: dict(map(_parse_field, fields.split())) for name, fields in messages.items()}


def _parse_field(spelled: str) -> tuple[str, tuple[int, str]]:
    name, rest = spelled.split("=")
    number, _, kind = rest.partition(":")
    return name, (int(number), kind or "int32")
