"""Draws single layers of Caffe's forks and has OpenCV 4 answer, with options on which the two agree."""

import argparse
import json
import random
from pathlib import Path

import cv2
import numpy as np
from draw_caffe.text import Dice, Enum, text_format


def image(dice, channels=None):
    shape = [dice.integer(1, 3), channels or dice.integer(1, 4), dice.integer(4, 12), dice.integer(4, 12)]
    return np.random.standard_normal(shape) * 4


def prior_box(dice):
    smalls = [dice.integer(2, 9) for _ in range(dice.integer(1, 3))]
    options = {
        "min_size": smalls,
        "max_size": dice.maybe([size + dice.integer(1, 9) for size in smalls]),
        "aspect_ratio": dice.random.sample([1, 2, 3, 1.5], dice.integer(0, 3)),
        "flip": dice.chance(),
        "clip": dice.chance(),
        "variance": dice.random.choice([0.3, [0.1, 0.2, 0.3, 0.4]]),
        "offset": dice.maybe(dice.number(0, 1)),
        **dice.random.choice([{}, {"step": dice.number(1, 4)}, {"step_h": 2, "step_w": 3}]),
    }
    return "PriorBox", {"prior_box_param": options}, [image(dice)[:1], image(dice)[:1]]


def detection_output(dice):
    batch, count, classes, shared = dice.integer(1, 3), dice.integer(5, 40), dice.integer(2, 5), dice.chance(0.7)
    corners = np.random.uniform(-0.1, 0.7, (count, 2))
    anchors = np.hstack([corners, corners + np.random.uniform(0.1, 0.5, (count, 2))])
    priors = np.stack([anchors, np.random.uniform(0.05, 0.2, (count, 4))]).reshape(1, 2, -1)
    options = {
        "num_classes": classes,
        "share_location": shared,
        "background_label_id": dice.integer(0, classes),
        "code_type": dice.enum("CORNER", "CENTER_SIZE") or Enum("CORNER"),
        "variance_encoded_in_target": dice.flag(),
        "clip": dice.flag(),
        "keep_top_k": dice.integer(1, 60),
        "confidence_threshold": dice.number(0.01, 0.5),
        "nms_param": {"nms_threshold": dice.number(0.05, 0.8), "top_k": dice.maybe(dice.integer(1, 50))},
    }
    priors = priors[:, :1] if options["variance_encoded_in_target"] else priors
    offsets = np.random.standard_normal((batch, count * 4 * (1 if shared else classes))) / 3
    scores = np.random.uniform(0.4, 1, (batch, count * classes))
    return "DetectionOutput", {"detection_output_param": options}, [offsets, scores, priors]


def roi_pooling(dice):
    x, count = image(dice), dice.integer(1, 6)
    rois = np.hstack([np.random.randint(len(x), size=(count, 1)), np.random.randint(-4, 30, (count, 4))])
    options = {"pooled_h": dice.integer(1, 4), "pooled_w": dice.integer(1, 4)}
    return "ROIPooling", {"roi_pooling_param": {"spatial_scale": dice.maybe(0.5), **options}}, [x, rois]


def interp(dice):
    sizes = {"height": dice.integer(2, 20), "width": dice.integer(2, 20)}
    return "Interp", {"interp_param": sizes if dice.chance() else {"zoom_factor": dice.integer(1, 4)}}, [image(dice)]


def permute(dice):
    return "Permute", {"permute_param": {"order": dice.random.sample(range(4), 4)}}, [image(dice)]


def shuffle_channel(dice):
    group = dice.integer(1, 4)
    return "ShuffleChannel", {"shuffle_channel_param": {"group": group}}, [image(dice, group * dice.integer(1, 3))]


def floor_pooling(dice):
    kernel = dice.integer(1, 4)
    options = {"kernel_size": kernel, "stride": dice.integer(1, 3), "pad": dice.integer(0, kernel - 1)}
    return "Pooling", {"pooling_param": {"pool": dice.enum("AVE"), "ceil_mode": False, **options}}, [image(dice)]


GENERATORS = [
    prior_box,
    detection_output,
    detection_output,
    roi_pooling,
    interp,
    permute,
    shuffle_channel,
    floor_pooling,
]


def write_case(dice, folder):
    kind, blocks, arrays = dice.random.choice(GENERATORS)(dice)
    inputs = {f"x{index}": array.astype(np.float32) for index, array in enumerate(arrays)}
    layer = {"name": "y", "type": kind, "bottom": list(inputs), "top": "y", **blocks}
    shapes = [{"dim": list(array.shape)} for array in arrays]
    (folder / "model.prototxt").write_text(text_format({"input": list(inputs), "input_shape": shapes, "layer": layer}))
    net = cv2.dnn.readNetFromCaffe(str(folder / "model.prototxt"))
    for name, array in inputs.items():
        net.setInput(cv2.Mat(array, wrap_channels=False), name)
    answer = net.forward()
    if kind == "DetectionOutput":
        rows = answer[0, 0, answer[0, 0, :, 2] > 0]  # OpenCV fills up with rows of zeros, and has an order of its own
        answer = rows[np.lexsort([-rows[:, 2], rows[:, 1], rows[:, 0]])][None, None]
    np.savez(folder / "run0.npz", **{f"in:{name}": array for name, array in inputs.items()}, **{"out:y": answer})
    (folder / "case.json").write_text(json.dumps({"model": "model.prototxt", "about": text_format(blocks)}))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    np.random.seed(args.seed)
    dice = Dice(random.Random(args.seed))
    for index in range(args.count):
        folder = args.folder / f"{index:05}"
        folder.mkdir(parents=True)
        write_case(dice, folder)


main()
