"""Brings the two older generations of net definitions, V0 and V1, to the current one."""

from converter.errors import InvalidModelError

from .options import Options

# V1 numbers its layer types from 1, in this order, and names them in capitals with underscores.
_V1_TYPES = (
    "Accuracy BNLL Concat Convolution Data Dropout EuclideanLoss Flatten HDF5Data HDF5Output Im2col ImageData "
    "InfogainLoss InnerProduct LRN MultinomialLogisticLoss Pooling ReLU Sigmoid Softmax SoftmaxWithLoss Split TanH "
    "WindowData Eltwise Power SigmoidCrossEntropyLoss HingeLoss MemoryData ArgMax Threshold DummyData Slice MVN "
    "AbsVal Silence ContrastiveLoss Exp Deconvolution"
)
# Forks of that time name further types in the same way, but do not agree on their numbers.
_FORKS_V1_TYPES = "Convolution3D Deconvolution3D Pooling3D Crop Interp MatWrite SegAccuracy Upsample ROIPooling PReLU"
_OLD_TYPES = {
    **{str(number): kind for number, kind in enumerate(_V1_TYPES.split(), 1)},
    **{kind.lower(): kind for kind in f"{_V1_TYPES} {_FORKS_V1_TYPES}".split()},
    "softmaxloss": "SoftmaxWithLoss",
    "voxelsoftmax": "Softmax",  # C3D's
    "conv": "Convolution",
    "pool": "Pooling",
    "images": "ImageData",
}

# V0 has one flat list of options. For each type: the block that holds them today, and those that it takes.
_V0_OPTIONS = {
    "Concat": ("concat_param", "concat_dim"),
    "Convolution": ("convolution_param", "num_output biasterm weight_filler bias_filler pad kernelsize group stride"),
    "Dropout": ("dropout_param", "dropout_ratio"),
    "Im2col": ("convolution_param", "pad kernelsize stride"),
    "InnerProduct": ("inner_product_param", "num_output biasterm weight_filler bias_filler"),
    "LRN": ("lrn_param", "local_size alpha beta k"),
    "Pooling": ("pooling_param", "pad kernelsize stride pool"),
}
_V0_RENAMED = {"biasterm": "bias_term", "kernelsize": "kernel_size"}


def current_layers(net: Options) -> list[Options]:
    """The net's layers in today's form, whichever generation it is of."""
    if "layers" not in net:
        return net.messages("layer")
    if "layer" in net:
        raise InvalidModelError(
            "the net has both `layer` and the older `layers` blocks", hint="Caffe takes one kind only"
        )
    layers = net.messages("layers")
    for layer in layers:
        _upgrade(layer)
    return _fold_padding(layers)


def _upgrade(layer: Options) -> None:
    layer.fields |= layer.message("layer").fields
    kind = layer.text("type")
    kind = _OLD_TYPES.get(kind.lower().replace("_", ""), kind)
    layer.fields["type"] = [kind]
    if "layer" in layer and kind in _V0_OPTIONS:
        block_name, names = _V0_OPTIONS[kind]
        block = Options()
        for name in names.split():
            block.add(_V0_RENAMED.get(name, name), *layer.fields.pop(name, []))
        layer.add(block_name, block)
    shared_names = layer.texts("param")
    layer.ignore("layer", "param", "blobs_lr", "weight_decay", "blob_share_mode")
    for name in shared_names:
        param = Options()
        param.add("name", name)
        layer.add("param", param)


def _fold_padding(layers: list[Options]) -> list[Options]:
    """V0's `padding` layer is the `pad` option of the convolution or pooling that reads it."""
    paddings = {layer.text("top"): layer for layer in layers if layer.text("type") == "padding"}
    rest = [layer for layer in layers if layer.text("type") != "padding"]
    for layer in rest:
        kind = layer.text("type")
        if paddings and kind in ("Convolution", "Pooling") and (padding := paddings.get(layer.text("bottom"))):
            layer.fields["bottom"] = [padding.text("bottom")]
            layer.message(_V0_OPTIONS[kind][0]).fields["pad"] = [padding.text("pad", "0")]
    return rest
