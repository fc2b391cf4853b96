"""Non-maximum suppression, alone and as SSD's tail."""

import numpy as np
from flatbuffers import flexbuffers

from .draw import generator


@generator
def non_max_suppression(d):
    count = d.randint(1, 12)
    corners = d.values([count, 2], low=0, high=0.5)
    boxes = np.hstack([corners, corners + d.values([count, 2], low=-0.2, high=0.8)])
    inputs = [d.input(boxes), d.input(d.values([count], low=0, high=1)), d.setting(d.randint(1, 8))]
    inputs += [d.setting(d.choice([0, 0.2, 0.5, 1]), "float32"), d.setting(d.uniform(0, 0.6), "float32")]
    if d.chance():
        return d.op("NON_MAX_SUPPRESSION_V4", *inputs, out=["int32", "int32"])
    return d.op("NON_MAX_SUPPRESSION_V5", *inputs, d.choice([0.0, 0.3]), out=["int32", "float32", "int32"])


@generator
def detection_postprocess(d):
    """LiteRT leaves unused rows of the fast variant unset, so that one is drawn to fill them all."""
    regular, classes, anchors = d.chance(), d.randint(1, 4), d.randint(6, 30)
    options = {
        "use_regular_nms": regular,
        "num_classes": classes,
        "max_detections": d.randint(1, 40 if regular else 3),
        "max_classes_per_detection": 1 if regular else d.randint(1, classes),
        "detections_per_class": d.randint(1, 5),
        "nms_score_threshold": d.uniform(0, 1) if regular else 0.0,
        "nms_iou_threshold": d.uniform(0.1 if regular else 0.6, 0.9),
        **{f"{axis}_scale": d.uniform(5, 10) for axis in "yxhw"},
    }
    encodings = d.input(d.values([1, anchors, d.choice([4, 6])]))
    scores = d.values([1, anchors, classes + d.chance()], low=0, high=1)
    has_ties = options["max_classes_per_detection"] == 1 and d.chance()
    inputs = [encodings, d.input(scores.round(1) if has_ties else scores), d.values([anchors, 4], low=0.2, high=0.8)]
    custom = bytes(flexbuffers.Dumps(options))
    return d.op("TFLite_Detection_PostProcess", *inputs, custom=custom, out=["float32"] * 4)
