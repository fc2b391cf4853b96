"""Draws random Darknet nets, and has AlexeyAB's fork answer. DARKNET_LIBRARY names a CPU build of its library."""

import argparse
import ctypes
import json
import multiprocessing
import os
import random
from pathlib import Path

import numpy as np

FLOATS = ctypes.POINTER(ctypes.c_float)
# relu6 is left out, since Darknet computes it on a GPU only.
ANYWHERE = ["linear", "logistic", "loggy", "tanh", "relu", "leaky", "relie", "ramp", "elu", "selu", "gelu", "hardtan"]
ANYWHERE += ["lhtan", "plse", "stair", "revleaky"]
IN_CONVOLUTIONS = ["swish", "mish", "hard_mish", "normalize_channels", "normalize_channels_softmax"]
IN_CONVOLUTIONS += ["normalize_channels_softmax_maxval"]


class Detection(ctypes.Structure):
    _fields_ = (
        ("box", ctypes.c_float * 4),
        ("classes", ctypes.c_int * 2),
        ("scores", FLOATS),
        ("mask", FLOATS),
        ("objectness", ctypes.c_float),
        ("unused", ctypes.c_byte * 44),
    )


class Net:
    def __init__(self):
        self.input_shape = (random.randint(1, 4), 2 * random.randint(3, 7), 2 * random.randint(3, 7))
        self.sections = [("net", dict(zip(("channels", "height", "width"), self.input_shape), batch=1, subdivisions=1))]
        self.shapes, self.arrays = [], []

    @property
    def shape(self):
        return self.shapes[-1] if self.shapes else self.input_shape

    def add(self, kind, shape, **options):
        self.sections.append((kind, options))
        self.shapes.append(tuple(shape))

    def store(self, count, low=-1, high=1):
        self.arrays.append(np.random.uniform(low, high, count).astype("<f4"))

    def store_statistics(self, count):
        self.store(2 * count)
        self.store(count, 0.2, 1)

    def pointwise(self, filters, activation="linear"):
        self.store(filters * (1 + self.shape[0]))
        self.add("convolutional", (filters, *self.shape[1:]), filters=filters, activation=activation)

    def write(self, folder):
        lines = [f"[{kind}]\n" + "".join(f"{k}={v}\n" for k, v in options.items()) for kind, options in self.sections]
        (folder / "model.cfg").write_text("".join(lines))
        (folder / "model.weights").write_bytes(b"".join([np.array([0, 2, 5, 0, 0], "<i4"), *self.arrays]))


def flag():
    return random.randint(0, 1)


def joined(numbers):
    return ",".join(map(str, numbers))


def windows(sizes, size, padding, strides, antialiasing):
    if antialiasing:
        blur_size, blur_padding = (2, 0) if antialiasing == 2 else (3, 2)
        return windows(windows(sizes, size, padding, (1, 1), 0), blur_size, blur_padding, strides, 0)
    return [(length + padding - size) // stride + 1 for length, stride in zip(sizes, strides)]


def convolution(net):
    channels, *sizes = net.shape
    groups = random.choice([n for n in (1, 2, 3) if channels % n == 0])
    filters, size, normalized = groups * random.randint(1, 3), random.randint(2, 3), flag()
    options = {"pad": 1, "dilation": random.randint(1, 2) if size == 3 else 1, "flipped": flag()}
    strides, antialiasing = (random.randint(1, 2), random.randint(1, 2)), random.choice([0, 0, 1, 2])
    net.store(filters)
    if normalized:
        net.store_statistics(filters)
    net.store(filters * channels // groups * size * size, -0.5, 0.5)
    options |= {"stride_y": strides[0], "stride_x": strides[1], "antialiasing": antialiasing, "groups": groups}
    options |= {"batch_normalize": normalized, "activation": random.choice(ANYWHERE + IN_CONVOLUTIONS)}
    net.add("conv", (filters, *windows(sizes, size, 2, strides, antialiasing)), filters=filters, size=size, **options)


def shared_convolution(net):
    net.pointwise(net.shape[0])
    net.add("convolutional", net.shape, filters=net.shape[0], share_index=-1, activation="tanh")


def pooling(net):
    kind, size = random.choice(["maxpool", "local_avgpool"]), random.randint(1, 3)
    strides, antialiasing = (random.randint(1, 3), random.randint(1, 3)), flag() if kind == "maxpool" else 0
    padding = random.randint(0, 2 * (size - 1))
    shape = net.shape[0], *windows(net.shape[1:], size, padding, strides, antialiasing)
    net.add(
        kind, shape, size=size, stride_y=strides[0], stride_x=strides[1], padding=padding, antialiasing=antialiasing
    )


def channel_pooling(net):
    net.pointwise(6)
    count = random.randint(1, 3)
    net.add("maxpool", (count, *net.shape[1:]), maxpool_depth=1, out_channels=count)


def resampling(net):
    net.pointwise(4)
    channels, height, width = net.shape
    net.add("upsample", (channels, 2 * height, 2 * width), scale=random.choice([1, 0.5]))
    kind = random.choice(["reorg", "reorg3d", "upsample", "reverse"])
    if kind == "reverse":
        net.add("reorg", (1, 4 * height, 4 * width), stride=2, reverse=1)
        return
    net.add("maxpool", net.shape, size=2)
    net.add(kind, (4 if kind == "upsample" else 16, height, width), stride=-2 if kind == "upsample" else 2)


def shortcut(net):
    # Darknet reads past a narrower source whose own input is as wide as the shortcut, so the first layer is wider.
    for filters in (5, random.randint(1, 4), random.randint(1, 4)):
        net.pointwise(filters)
    sources, options = random.choice([[-2], [-3, -2]]), {"activation": random.choice([*ANYWHERE, "swish", "mish"])}
    if flag():
        kind = random.choice(["per_feature", "per_channel"])
        options |= {"weights_type": kind, "weights_normalization": random.choice(["relu", "softmax"])}
        net.store((len(sources) + 1) * (net.shape[0] if kind == "per_channel" else 1))
    net.add("shortcut", net.shape, **{"from": joined(sources)}, **options)


def route(net):
    net.pointwise(2)
    net.pointwise(4)
    net.add("route", (3, *net.shape[1:]), layers=f"-1,{len(net.shapes) - 2}", groups=2, group_id=flag())


def attention(net):
    net.pointwise(3)
    shape, kind = net.shape, random.choice(["channels", "cells", "sam"])
    if kind == "channels":
        net.add("avgpool", (3, 1, 1))
    else:
        net.pointwise(1 if kind == "cells" else 3, "logistic")
    options = {"from": -2, "activation": random.choice(ANYWHERE), "scale_wh": int(kind == "cells")}
    net.add("sam" if kind == "sam" else "scale_channels", shape, **options)


def normalization(net):
    net.store(net.shape[0])
    net.store_statistics(net.shape[0])
    net.add("batchnorm", net.shape)
    net.add("activation", net.shape, activation=random.choice(ANYWHERE))
    net.add(random.choice(["dropout", "empty"]), net.shape)


def crop(net):
    height, width = (random.randint(3, size) for size in net.shape[1:])
    net.add("crop", (net.shape[0], height, width), crop_height=height, crop_width=width, noadjust=flag())


def classifier(net):
    normalized = flag()
    net.store(6 * (1 + np.prod(net.shape)), -0.2, 0.2)
    if normalized:
        net.store_statistics(6)
    net.add("connected", [6], output=6, batch_normalize=normalized, activation=random.choice(ANYWHERE))
    net.add("softmax", [6], groups=random.randint(1, 3), temperature=random.choice([1, 2.5]))


def detector(net):
    mask, classes, new_coords = random.sample(range(4), random.randint(1, 3)), random.randint(1, 3), flag()
    net.pointwise(len(mask) * (5 + classes), "logistic" if new_coords else "tanh")
    options = {"mask": joined(mask), "anchors": joined(random.sample(range(1, 20), 8)), "num": 4, "classes": classes}
    shape = len(mask) * net.shape[1] * net.shape[2], 5 + classes
    net.add("yolo", shape, new_coords=new_coords, scale_x_y=random.choice([1, 1.1, 2]), **options)


GENERATORS = [convolution, convolution, convolution, shared_convolution, pooling, channel_pooling, resampling]
GENERATORS += [shortcut, route, attention, normalization, crop]


def answer(darknet, net, folder, image):
    """The name and the value of the output."""
    files = (bytes(folder / name) for name in ("model.cfg", "model.weights"))
    loaded = ctypes.c_void_p(darknet.load_network_custom(*files, 0, 1))
    result = darknet.network_predict_ptr(loaded, image.ctypes.data_as(FLOATS))
    if net.sections[-1][0] != "yolo":
        return "output", np.ctypeslib.as_array(result, (1, *net.shape)).copy()
    (height, width), count, any_score = image.shape[2:], ctypes.c_int(), ctypes.c_float(-1)
    found = darknet.get_network_boxes(loaded, width, height, any_score, any_score, None, 1, ctypes.byref(count), 0)
    rows = [[*row.box, row.objectness, *row.scores[: row.classes[0]]] for row in found[: count.value]]
    return f"yolo_{len(net.shapes) - 1}", np.array([rows], np.float32)


def write_case(darknet, seed, folder):
    """Runs in a process of its own, since Darknet logs at length and does not survive loading many nets."""
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    random.seed(seed)
    np.random.seed(random.getrandbits(32))
    net = Net()
    for generate in random.sample(GENERATORS, 3):
        if min(net.shape[1:]) >= 4:
            generate(net)
    random.choice([classifier, detector, lambda net: net.pointwise(2)])(net)
    net.write(folder)
    image = np.random.uniform(-2, 2, (1, *net.input_shape)).astype(np.float32)
    name, result = answer(darknet, net, folder, image)
    np.savez(folder / "run0.npz", **{"in:data": image, f"out:{name}": result})
    about = " ".join(kind for kind, _ in net.sections[1:])
    (folder / "case.json").write_text(json.dumps({"model": "model.cfg", "about": about}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    darknet = ctypes.CDLL(os.environ["DARKNET_LIBRARY"])
    darknet.load_network_custom.restype = ctypes.c_void_p
    darknet.network_predict_ptr.restype = FLOATS
    darknet.get_network_boxes.restype = ctypes.POINTER(Detection)
    for index in range(args.count):
        folder = args.folder / f"{index:05}"
        folder.mkdir()
        arguments = darknet, f"{args.seed} {index}", folder
        process = multiprocessing.get_context("fork").Process(target=write_case, args=arguments)
        process.start()
        process.join()
        if process.exitcode:
            print(f"Darknet did not answer {folder}")


main()
