import argparse
import itertools
import json
import multiprocessing
import os
import random
import shutil
from pathlib import Path

import numpy as np

from .layers import GENERATORS
from .net import Net

MAX_ELEMENTS = 50000
FIXED_SIZE = {"LSTM", "RNN", "BatchReindex"}  # Caffe does not check these against a new size


def draw_net(seed, folder):
    net = Net(random.Random(seed), folder)
    rank = net.random.choice([2, 3, 4, 4, 4, 4, 5])
    x = net.input([net.integer(1, 3), net.integer(1, 6)] + [net.integer(3, 9) for _ in range(rank - 2)])
    for _ in range(net.integer(1, 4)):
        x = net.random.choice(GENERATORS)(net, x)
        if not 0 < np.prod(net.shape(x)) < MAX_ELEMENTS:
            raise ValueError("an empty or a large blob")
    return net


def draw_weights(model):
    for layer in model.layers:
        for blob in layer.blobs:
            blob.data[...] = np.random.uniform(0.2 if layer.type == "BatchNorm" else -1, 1, blob.data.shape)


def write_run(net, model, file):
    inputs = {name: np.asarray(draw(model.blobs[name].data.shape), np.float32) for name, draw in net.draws.items()}
    for name, array in inputs.items():
        model.blobs[name].data[...] = array
    outputs = model.forward()
    # A pooling window that lies wholly outside the image gives NaN or the lowest float, and nothing is learned.
    if not all(blob.count and (np.abs(blob.data) < 1e6).all() for blob in model.blobs.values()):
        raise ValueError("the answer is empty or not finite")
    np.savez(file, **{f"in:{k}": v for k, v in inputs.items()}, **{f"out:{k}": v for k, v in outputs.items()})


def write_case(seed, folder):
    """Writes case.json last. Caffe aborts on what it rejects, which leaves the case as far as it was valid."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    np.random.seed(seed % 2**32)
    net = draw_net(seed, folder)
    model = net.load()
    draw_weights(model)
    model.save(str(folder / "model.caffemodel"))
    write_run(net, model, folder / "run0.npz")
    write_run(net, model, folder / "run1.npz")
    kinds = [layer["type"] for layer in net.layers]
    case = {"model": "model.prototxt", "weights": "model.caffemodel", "about": " ".join(kinds)}
    case["tolerance"] = {name: {"rel": 1e-4, "abs": 1e-5} for name in model.outputs}  # a difference may cancel to 0
    if net.chance(0.2):
        net.file.rename(folder / "definition.txt")
        case.update(model="model.caffemodel", weights=None)
    (folder / "case.json").write_text(json.dumps(case))
    if net.chance(0.7) and not FIXED_SIZE.intersection(kinds):
        case["input_shapes"] = resize_input(net, model)
        write_run(net, model, folder / "run2.npz")
        (folder / "case.json").write_text(json.dumps(case))


def resize_input(net, model):
    """Gives the first input a larger size on some axes, and returns the shape with those axes dynamic."""
    name = model.inputs[0]
    sizes = list(model.blobs[name].shape)
    free = [axis for axis in range(len(sizes)) if axis != 1 and net.chance(0.7)]
    model.blobs[name].reshape(*(size + net.integer(0, 6) * (axis in free) for axis, size in enumerate(sizes)))
    return {name: [f"d{axis}" if axis in free else size for axis, size in enumerate(sizes)]}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    seeds = itertools.count(args.seed * 1000000)
    for index in range(args.count):
        folder = args.folder / f"{index:05}"
        for seed in itertools.islice(seeds, 100):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            process = multiprocessing.Process(target=write_case, args=(seed, folder))
            process.start()
            process.join()
            if (folder / "case.json").exists():
                break
        else:
            raise SystemExit("Caffe rejected 100 nets in a row")


main()
