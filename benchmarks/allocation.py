"""What a warm run of the NumPy runtime allocates besides its outputs, by tracemalloc, beside the arena.

python benchmarks/allocation.py [PATTERN]...    # cases of the corpus in ../shared, such as 'tflite/real_*'
"""

import sys
import tempfile
import tracemalloc
from pathlib import Path

import converter

sys.path.append(str(Path(__file__).absolute().parents[2] / "shared"))
from cases import find_cases

PATTERNS = [f"{format}/{kind}_*" for format in ("caffe", "tflite", "paddle", "onnx") for kind in ("real", "zoo")]


def main(patterns: list[str]) -> None:
    print(f"{'case':40}{'arena':>13}{'allocated':>11}")
    for case in (case for pattern in patterns for case in find_cases(pattern=pattern)):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            shapes = case.spec.get("input_shapes")
            package = converter.convert(case.model, Path(folder, "m"), weights=case.weights(), input_shapes=shapes)
            model, (inputs, _) = converter.load(package, threads=1), next(case.runs())
            model.run(inputs)
            tracemalloc.start()
            outputs = model.run(inputs)
            extra = tracemalloc.get_traced_memory()[1] - sum(array.nbytes for array in outputs.values())
            tracemalloc.stop()
        arena = len(model._arena.memory)
        print(f"{case.name:40}{arena:13,}{extra:11,}{extra / arena:8.1%}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or PATTERNS)
