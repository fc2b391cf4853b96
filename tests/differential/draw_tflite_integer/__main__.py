"""Writes the models. Each is drawn in a process of its own, since LiteRT aborts on scales that it dislikes."""

import argparse
import multiprocessing
from pathlib import Path

import numpy as np
from draw_tflite.litert import write_case

from tests.tflite.writer import serialize

from .net import Net
from .operators import STEPS
from .recurrent import RECURRENT


def draw_chain(net):
    y = net.input([net.batch, net.integer(1, 9), net.integer(1, 9), net.integer(1, 6)])
    for _ in range(1 if net.is_large else net.pick(1, 1, 2, 3)):
        if y.scale is not None:
            y = net.pick(*(step for step, fits in STEPS if fits(y)))(net, y)
    net.free_dimensions()
    return y


def write(seed, folder):
    net = Net(np.random.default_rng(seed))
    try:
        y = (net.pick(*RECURRENT) if net.chance(0.1) else draw_chain)(net)
        runs = [{x.name: net.elements(x.shape, x.dtype) for x in net.graph.inputs} for _ in range(3)]
        write_case(folder, serialize(net.graph.returning(y)), runs, ", ".join(net.steps))
    except (RuntimeError, ValueError) as error:
        raise SystemExit(f"LiteRT refused {folder.name}: {error}".splitlines()[0]) from error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    attempts = written = 0
    while written < args.count:
        if attempts > 20 + 2 * written:
            raise SystemExit("LiteRT refuses too many of the models")
        job = [args.seed, attempts], args.folder / f"{attempts:05}"
        process = multiprocessing.get_context("fork").Process(target=write, args=job)
        process.start()
        process.join()
        attempts, written = attempts + 1, written + (process.exitcode == 0)


if __name__ == "__main__":
    main()
