"""Takes the generators in turn; every other round, each starts a short chain."""

import argparse
import itertools
import sys
from pathlib import Path

import numpy as np

from tests.frontends.tflite.writer import serialize

from . import arithmetic, audio, control, detection, images, indexing, recurrent, shapes, stablehlo, weights  # noqa: F401
from .draw import GENERATORS, Draw
from .litert import answer, write_case


def draw_chain(draw, links):
    outputs = []
    for link in links:
        if outputs:
            last = answer(serialize(draw.graph.returning(outputs[-1])), [draw.inputs])[0][outputs[-1].name]
            fits = last.dtype == np.float32 and last.size < 5000 and np.all(np.abs(last) < 100)
            draw.offer = (outputs[-1], last.shape) if fits else None
        results = link(draw)
        outputs += results if isinstance(results, list) else [results]
    return serialize(draw.graph.returning(*outputs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    written = 0
    for attempt in itertools.count():
        if written == arguments.count:
            return
        draw = Draw(f"{arguments.seed}/{attempt}")
        rounds, turn = divmod(attempt, len(GENERATORS))
        links = [GENERATORS[turn], *draw.choices(GENERATORS, k=draw.randint(1, 3) if rounds % 2 else 0)]
        try:
            model = draw_chain(draw, links)
            about = ", ".join(operator[0] for operator in draw.graph.operators)
            write_case(arguments.folder / f"{attempt:05}_{links[0].__name__}", model, draw.runs(), about)
            written += 1
        except (RuntimeError, ValueError) as error:
            print(f"LiteRT refused {links[0].__name__}: {error}".splitlines()[0], file=sys.stderr)


main()
