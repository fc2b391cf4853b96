"""A fixed set of one-step models for the ordinary tests. When a generator changes, record LiteRT's answers anew:

LITERT_PYTHON -m tests.end_to_end.differential.draw_tflite_integer.samples
"""

import json
import zlib
from pathlib import Path

from tests.frontends.tflite.writer import serialize

from .models import WHOLE_MODELS
from .net import Net
from .operators import STEPS

ANSWERS = Path(__file__).with_name("answers.json")
SEEDS = 5

GENERATORS = {f"{step.draw.__name__}-{dtype}": step.draw for step in STEPS for dtype in step.dtypes}
GENERATORS |= {f"{draw.__name__}-int8": draw for draw in WHOLE_MODELS}


def samples(name):
    """Each model's bytes and its runs."""
    draw = GENERATORS[name]
    for seed in range(SEEDS * max(1, WHOLE_MODELS.count(draw))):
        net = Net([zlib.crc32(name.encode()), seed], name.split("-")[1])
        y = draw(net) if draw in WHOLE_MODELS else draw(net, net.image())
        yield serialize(net.graph.returning(y)), net.runs()


def checksum(answers):
    """Of the types, shapes and elements of several runs' outputs."""
    arrays = [y for outputs in answers for y in outputs.values()]
    return f"{zlib.crc32(repr([(y.dtype.name, y.tolist()) for y in arrays]).encode()):08x}"


if __name__ == "__main__":
    from tests.end_to_end.differential.draw_tflite.litert import answer

    recorded = {name: " ".join(checksum(answer(*sample)) for sample in samples(name)) for name in GENERATORS}
    ANSWERS.write_text(json.dumps(recorded, indent=1) + "\n")
