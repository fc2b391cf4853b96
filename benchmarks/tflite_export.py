"""Times our TFLite files in LiteRT beside another converter's, and counts the transposes in both.

    python benchmarks/tflite_export.py MODEL.onnx... [--peer FOLDER]

The models need fixed shapes. FOLDER holds the other converter's file for each, as NAME.tflite. Both take and give
images as NHWC. Runs of the two alternate, on one thread, and the least processor time of each counts.
"""

import argparse
import math
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import converter
from converter.formats.tflite import schema
from converter.formats.tflite.reading import Flatbuffer
from converter.ir import Tensor


def is_image(tensor: Tensor) -> bool:
    """A list of detections may have four axes too, but no fixed length."""
    return tensor.rank == 4 and tensor.type.is_static


def convert(model: Path, output: Path) -> Path:
    graph = converter.read(model)
    ends = {"input_layout": graph.inputs, "output_layout": graph.outputs.values()}
    layouts = {option: "NHWC" for option, tensors in ends.items() if any(map(is_image, tensors))}
    return converter.convert(model, output, **layouts)


def count_transposes(file: Path) -> int:
    model = Flatbuffer(file.read_bytes()).root()
    codes = [max(code["builtin_code"], code["deprecated_builtin_code"]) for code in model["operator_codes"]]
    operators = [operator for subgraph in model["subgraphs"] for operator in subgraph["operators"]]
    return sum(schema.OPERATORS[codes[operator["opcode_index"]]] == "TRANSPOSE" for operator in operators)


def load(file: Path) -> Interpreter:
    engine = Interpreter(str(file), num_threads=1)
    engine.allocate_tensors()
    for x in engine.get_input_details():
        engine.set_tensor(x["index"], np.random.default_rng(0).random(x["shape"]).astype(x["dtype"]))
    engine.invoke()
    return engine


def least_times(engines: list[Interpreter], seconds: float) -> list[float]:
    best, rounds, start = [math.inf] * len(engines), 0, time.process_time()
    while rounds < 5 or time.process_time() - start < seconds:
        for index, engine in enumerate(engines):
            before = time.process_time()
            engine.invoke()
            best[index] = min(best[index], time.process_time() - before)
        rounds += 1
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--peer", type=Path, help="the folder of the other converter's files")
    parser.add_argument("--seconds", type=float, default=0.5, help="of processor time for each model")
    arguments = parser.parse_args()

    counts, ratios = [], []
    print(f"{'model':32}{'transposes':>12}{'ms':>10}" + (f"{'peer':>12}{'ms':>10}" if arguments.peer else ""))
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            files = [convert(model, Path(folder, "ours.tflite"))]
            if arguments.peer:
                files.append(arguments.peer / f"{model.stem}.tflite")
            counts.append([count_transposes(file) for file in files])
            times = least_times([load(file) for file in files], arguments.seconds)
        ratios.append(times[0] / times[-1])
        print(f"{model.stem:32}" + "".join(f"{count:12}{t * 1e3:10.3f}" for count, t in zip(counts[-1], times)))
    print(f"{'in all':32}" + "".join(f"{sum(column):12}{'':10}" for column in zip(*counts)))
    if arguments.peer:
        print(f"our time over the peer's, as a geometric mean: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
