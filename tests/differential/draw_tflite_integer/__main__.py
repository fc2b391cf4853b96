"""Writes the models. Each is drawn in a process of its own, since LiteRT aborts on scales that it dislikes."""

import argparse
import json
import multiprocessing
from itertools import count
from pathlib import Path

import numpy as np

from .net import Net
from .operators import STEPS
from .recurrent import RECURRENT


def draw(seed, folder):
    net = Net(np.random.default_rng(seed))
    if net.chance(0.1):
        y = net.pick(*RECURRENT)(net)
    else:
        y = net.input([net.integer(1, 2), net.integer(1, 9), net.integer(1, 9), net.integer(1, 6)])
        for _ in range(net.pick(1, 1, 2, 3)):
            if y.scale is not None:
                y = net.pick(*(step for step, fits in STEPS if fits(y)))(net, y)
    net.free_dimensions()
    model, interpreter = net.load(y)
    runs = [net.run(interpreter) for _ in range(3)]
    folder.mkdir()
    (folder / "model.tflite").write_bytes(model)
    for number, arrays in enumerate(runs):
        np.savez(folder / f"run{number}.npz", **arrays)
    exact = {y.name: {"rel": 0, "abs": 0}}
    (folder / "case.json").write_text(json.dumps({"model": "model.tflite", "about": net.about(), "tolerance": exact}))


def attempt(seed, folder):
    try:
        draw(seed, folder)
    except (RuntimeError, ValueError) as error:
        raise SystemExit(f"LiteRT rejects {seed}: {' '.join(str(error).split())[:160]}") from error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    written = 0
    for number in count():
        if written == args.count:
            return
        if number > 20 + 4 * written:
            raise SystemExit("LiteRT rejects too many of the models")
        job = ([args.seed, number], args.folder / f"{number:05}")
        process = multiprocessing.get_context("fork").Process(target=attempt, args=job)
        process.start()
        process.join()
        written += process.exitcode == 0


main()
