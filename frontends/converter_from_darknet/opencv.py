"""Prepares a net for OpenCV, which answers for `converter verify`.

OpenCV reads Darknet's files in a way of its own. It gets a cfg with Darknet's defaults written out and its own
thresholds off, and variances that make up for its smaller epsilon. A net that it computes otherwise is not given to it.
"""

from converter.errors import ConverterError
from converter.plugins import ReadRequest

from .files import find_files
from .layers.learned import EPSILON
from .net import measure, read_net
from .table import Operator
from .weights import open_weights

_OPENCV_EPSILON = 1e-6
# OpenCV ignores these, so its answer is Darknet's only while they have these values.
_IGNORED = {
    "convolutional": {"dilation": 1, "stride_x": 0, "stride_y": 0, "antialiasing": 0, "flipped": 0, "cbn": 0},
    "connected": {"batch_normalize": 0},
    "maxpool": {"stride_x": 0, "stride_y": 0, "antialiasing": 0, "maxpool_depth": 0},
    "upsample": {"scale": 1},
    "softmax": {"groups": 1, "temperature": 1},
    "reorg": {"reverse": 0},
    "scale_channels": {"scale_wh": 0},
}
_DEFAULTS = {
    "convolutional": {"filters": "1", "size": "1", "activation": "logistic"},
    "connected": {"output": "1", "activation": "logistic"},
    "maxpool": {"stride": "1"},
    "upsample": {"stride": "2"},
    "reorg": {"stride": "1"},
    "yolo": {"classes": "20", "num": "1"},
    "region": {"classes": "20", "num": "1"},
}


def oracle_arguments(request: ReadRequest) -> dict[str, object]:
    files = find_files(request.path, request.weights)
    net = read_net(files.cfg)
    tensors = measure(net, net.operators, request.input_shapes)
    places = net.shared.weights.places
    file = open_weights(files.weights) if places else None
    return {
        "sections": [(op.type, _options(op)) for op in net.operators],
        "tensors": {op.name: (op.index, tensors[op.name].rank) for op in net.operators},
        "weights": str(file.path.resolve()) if file else None,
        "header_bytes": file.header_bytes if file else 0,
        "variances": [(place.start, *place.shape) for (_, name), place in places.items() if name == "variances"],
        "added": EPSILON - _OPENCV_EPSILON,
    }


def _options(op: Operator) -> dict[str, str]:
    options = _DEFAULTS.get(op.type, {}) | {
        key: text.partition("#")[0] for key, text in op.section.options.values.items()
    }
    ignored = [key for key, usual in _IGNORED.get(op.type, {}).items() if op.section.number(key, usual) != usual]
    ignored += [key for key in ("share_index", "weights_type") if key in options]
    if op.type == "shortcut" and len(op.inputs) > 2:
        ignored.append("a second source")
    if ignored:
        raise ConverterError(
            f"OpenCV ignores {ignored[0]} in {op.name!r}, so its answer is not Darknet's",
            hint="give Darknet's own with --expect, or check the passes alone with --interpreter",
        )
    if op.type == "maxpool":
        options.setdefault("size", options["stride"])
    if op.type in ("yolo", "region"):
        options |= {"thresh": "-1e30", "nms_threshold": "0"}
    return options
