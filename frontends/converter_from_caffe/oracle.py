"""The answers of pycaffe, or else of OpenCV 4, for `converter verify`. pycaffe's Python may be 3.6."""

import os
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np


def framework() -> "str | None":
    if find_spec("caffe"):
        os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112
        return f"Caffe {import_module('caffe').__version__}"
    if find_spec("cv2") and hasattr((import_module("cv2").dnn), "readNetFromCaffe"):  # OpenCV 5 reads no Caffe
        return f"OpenCV {import_module('cv2').__version__}"
    return None


def answer(
    inputs: "dict[str, Any]",
    names: "list[str]",
    prototxt: str,
    caffemodel: "str | None",
    writers: "dict[str, Any]",
    fuses: bool = False,
) -> "dict[str, Any]":
    """`writers` has, for each blob, the name and type of its last writer, and its place among that layer's tops."""
    if not prototxt:
        raise SystemExit("Caffe and OpenCV need the prototxt too")
    if find_spec("caffe"):
        return _ask_caffe(inputs, names, prototxt, caffemodel)
    return _ask_opencv(inputs, {name: writers[name] for name in names if name in writers}, prototxt, caffemodel, fuses)


other_answer = partial(answer, fuses=True)


def _ask_caffe(
    inputs: "dict[str, Any]", names: "list[str]", prototxt: str, caffemodel: "str | None"
) -> "dict[str, Any]":
    caffe = import_module("caffe")
    net = caffe.Net(prototxt, caffe.TEST, weights=caffemodel)
    for name, array in inputs.items():
        net.blobs[name].reshape(*array.shape)
        net.blobs[name].data[...] = array
    net.forward()
    return {name: net.blobs[name].data.copy() for name in names if name in net.blobs}


def _ask_opencv(
    inputs: "dict[str, Any]", writers: "dict[str, Any]", prototxt: str, caffemodel: "str | None", fuses: bool
) -> "dict[str, Any]":
    net = import_module("cv2").dnn.readNetFromCaffe(prototxt, caffemodel or "")
    net.enableFusion(fuses)
    for name, array in inputs.items():
        net.setInput(array, name)
    layers = sorted({layer for layer, _, _ in writers.values() if net.getLayerId(layer) >= 0})
    tops = dict(zip(layers, net.forwardAndRetrieve(layers)))
    images = max(map(len, inputs.values()), default=1)
    return {
        name: _as_in_ssd(tops[layer][index], images) if type == "DetectionOutput" else tops[layer][index]
        for name, (layer, type, index) in writers.items()
        if layer in tops
    }


def _as_in_ssd(detections: Any, images: int) -> Any:
    """OpenCV fills up with rows of zeros. SSD has no such rows, and marks each image if it finds nothing at all."""
    found = detections[:, :, detections[0, 0].any(axis=1)]
    return found if found.size else np.array([[[[image] + [-1] * 6 for image in range(images)]]], np.float32)
