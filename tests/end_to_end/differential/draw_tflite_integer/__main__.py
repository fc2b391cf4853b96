"""Writes the models. Each is drawn in a process of its own, since LiteRT aborts on scales that it dislikes."""

import argparse
import multiprocessing
from pathlib import Path

from draw_tflite.litert import answer, write_case

from tests.frontends.tflite.writer import serialize

from .models import WHOLE_MODELS
from .net import Net
from .operators import STEPS


def draw_chain(net, length):
    y = net.image()
    for _ in range(length):
        y = net.pick(*(step.draw for step in STEPS if step.takes(y) for _ in range(step.weight)))(net, y)
        if y.scale is None or y.dtype == "int32":
            break
        y.shape = answer(serialize(net.graph.returning(y)), net.runs()[:1])[0][y.name].shape
    net.free_dimensions()
    return y


def write(seed, number, folder):
    # A multiplier that is off in its 24th bit changes about one 8-bit result in a million, so some batches are large.
    is_large = number % 101 == 100
    net = Net([seed, number], ("int8", "uint8", "int8", "int16")[number % 4], is_large)
    try:
        y = net.pick(*WHOLE_MODELS)(net) if net.chance(0.15) else draw_chain(net, 1 if is_large else net.pick(1, 2, 3))
        write_case(folder, serialize(net.graph.returning(y)), net.runs(), ", ".join(net.steps))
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
        job = args.seed, attempts, args.folder / f"{attempts:05}"
        process = multiprocessing.get_context("fork").Process(target=write, args=job)
        process.start()
        process.join()
        attempts += 1
        if process.exitcode == 0:
            written += 1


if __name__ == "__main__":
    main()
