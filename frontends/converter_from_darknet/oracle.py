"""The answers of OpenCV 4, for `converter verify`. `opencv.py` says how the net is prepared for it."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

_HEADER = np.array([0, 2, 0, 0, 0], "<i4").tobytes()


def framework() -> "str | None":
    if find_spec("cv2") and hasattr(import_module("cv2").dnn, "readNetFromDarknet"):  # OpenCV 5 reads no Darknet
        return f"OpenCV {import_module('cv2').__version__}"
    return None


def answer(
    inputs: "dict[str, Any]",
    names: "list[str]",
    sections: "list[tuple[str, dict[str, str]]]",
    tensors: "dict[str, tuple[int, int]]",
    weights: "str | None",
    header_bytes: int,
    variances: "list[tuple[int, int]]",
    added: float,
) -> "dict[str, Any]":
    """`tensors` has each tensor's layer and rank, and `variances` the start and the count of each array of them."""
    numbers = np.fromfile(weights, "<f4", offset=header_bytes) if weights else np.zeros(0, "<f4")
    for start, count in variances:
        numbers[start : start + count] += added
    image = inputs["data"]
    settings = dict(zip(("channels", "height", "width"), image.shape[1:]))
    lines = []
    for kind, options in [("net", settings), *sections]:
        lines += [f"[{kind}]", *(f"{key}={value}" for key, value in options.items())]
    files = "\n".join(lines).encode(), _HEADER + numbers.tobytes()
    net = import_module("cv2").dnn.readNetFromDarknet(*(np.frombuffer(content, np.uint8) for content in files))
    net.enableFusion(False)
    net.setInput(image)

    layers = {name: _last_layer(net, sections, tensors[name][0]) for name in names if name in tensors}
    layers = {name: layer for name, layer in layers.items() if layer}
    results = net.forward(list(layers.values()))
    return {name: _with_rank(array, len(image), tensors[name][1]) for name, array in zip(layers, results)}


def _last_layer(net: Any, sections: "list[tuple[str, dict[str, str]]]", index: int) -> "str | None":
    """OpenCV names its layers after the section's index, but an activation after the index that follows."""
    kind, options = sections[index]
    if kind == "region":  # OpenCV has one name for them all
        return "detection_out" if [other for other, _ in sections].count(kind) == 1 else None
    activation = options.get("activation", "linear")
    own = [name for name in net.getLayerNames() if name.endswith(f"_{index}") and not _is_activation(name)]
    if activation != "linear":
        own = [name for name in net.getLayerNames() if name == f"{activation}_{index + 1}"]
    return own[-1] if own and kind != "dropout" else None


def _is_activation(name: str) -> bool:
    return name.rpartition("_")[0] in ("relu", "leaky", "swish", "mish", "logistic", "tanh")


def _with_rank(array: Any, batch: int, rank: int) -> Any:
    if rank == 2:
        return array.reshape(batch, -1)
    if rank == 3:
        return array.reshape(batch, -1, array.shape[-1])
    return array.reshape(array.shape + (1,) * (4 - array.ndim))
