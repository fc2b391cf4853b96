"""The NumPy backend's arena, beside its lower bound and beside TFLite Micro's planner on the same lifetimes.

python benchmarks/memory.py [PATTERN]...    # cases of the corpus in ../shared, such as 'tflite/real_*'
"""

import statistics
import sys
from collections.abc import Mapping
from pathlib import Path

import converter
from converter.memory import Buffer
from converter_to_numpy import BACKEND

sys.path.append(str(Path(__file__).absolute().parents[2] / "shared"))
from cases import find_cases

PATTERNS = [f"{format}/{kind}_*" for format in ("caffe", "tflite", "paddle", "onnx") for kind in ("real", "zoo")]


def greedy_arena_bytes(nbytes: Mapping[Buffer, int]) -> int:
    """TFLite Micro's GreedyMemoryPlanner: the largest first, of equal ones the latest, each in the lowest gap."""
    ends: dict[Buffer, int] = {}
    for buffer in sorted(nbytes, key=lambda buffer: (-nbytes[buffer], -buffer.first)):
        alive = [other for other in ends if other.first <= buffer.last and buffer.first <= other.last]
        offset = 0
        for start, end in sorted((ends[other] - nbytes[other], ends[other]) for other in alive):
            if start - offset >= nbytes[buffer]:
                break
            offset = max(offset, end)
        ends[buffer] = offset + nbytes[buffer]
    return max(ends.values(), default=0)


def main(patterns: list[str]) -> None:
    assert BACKEND.plan
    print(f"{'case':40}{'lower bound':>13}{'ours':>8}{'greedy':>8}")
    rows = []
    for case in (case for pattern in patterns for case in find_cases(pattern=pattern)):
        graph = converter.read(case.model, weights=case.weights(), input_shapes=case.spec.get("input_shapes"))
        layout = BACKEND.plan(graph, True).layout()
        floor = layout.lower_bound_bytes
        ours, greedy = layout.arena_bytes / floor, greedy_arena_bytes(layout.nbytes) / floor
        print(f"{case.name:40}{floor:13,}{ours:8.3f}{greedy:8.3f}", flush=True)
        rows.append((ours, greedy))
    for title, summarize in (("geometric mean", statistics.geometric_mean), ("worst", max)):
        print(f"{title:53}" + "".join(f"{summarize(column):8.3f}" for column in zip(*rows)))
    print(f"{f'at the lower bound, of {len(rows)}':53}" + "".join(f"{column.count(1):8}" for column in zip(*rows)))


if __name__ == "__main__":
    main(sys.argv[1:] or PATTERNS)
