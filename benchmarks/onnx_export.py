"""Times our ONNX files beside those of tf2onnx and paddle2onnx, in ONNX Runtime on one thread.

    python benchmarks/onnx_export.py CORPUS/tflite/real_* --tf2onnx ENV/bin/python
    python benchmarks/onnx_export.py CORPUS/paddle/real_* --paddle2onnx ENV/bin/paddle2onnx

Each argument is a case: a folder with `case.json`, the model and `run0.npz`. The two files run in turn on its inputs.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import converter
from converter.ir import Array

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime  # type: ignore[import-untyped]

SESSIONS = 3  # speed varies with where a session's memory happens to lie


def peer_command(args: argparse.Namespace, model: Path, output: Path) -> list[str | Path]:
    if model.suffix == ".tflite":
        return [args.tf2onnx, "-m", "tf2onnx.convert", "--tflite", model, "--output", output, "--opset", "18"]
    files = ["--model_filename", model.name, "--params_filename", model.with_suffix(".pdiparams").name]
    usage = subprocess.run([args.paddle2onnx, "--help"], capture_output=True, text=True).stdout
    offline = ["--optimize_tool", "None"] if "--optimize_tool" in usage else []  # or else it installs packages
    return [args.paddle2onnx, "--model_dir", model.parent, *files, "--save_file", output, "-ov", "16", *offline]


def open_session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def best_times(files: list[Path], inputs: dict[str, Array], seconds: float) -> list[float]:
    best = [np.inf] * len(files)
    for _ in range(SESSIONS):
        sessions, end = [open_session(file) for file in files], time.perf_counter() + seconds / SESSIONS
        while time.perf_counter() < end:
            for index, session in enumerate(sessions):
                session.run(None, inputs)  # brings the weights back into the cache
                start = time.thread_time()
                session.run(None, inputs)
                best[index] = min(best[index], time.thread_time() - start)
    return best


def largest_error(file: Path, inputs: dict[str, Array], answers: dict[str, Array]) -> float:
    outputs = open_session(file).run(list(answers), inputs)
    return max(float(np.abs(y.astype(float) - answer).max()) for y, answer in zip(outputs, answers.values()))


def compare(args: argparse.Namespace, case: Path, folder: Path) -> str:
    spec = json.loads((case / "case.json").read_text("utf-8"))
    with np.load(case / "run0.npz") as run:
        inputs, answers = ({key.removeprefix(p): run[key] for key in run if key.startswith(p)} for p in ("in:", "out:"))
    model, ours, theirs = case / spec["model"], folder / "ours.onnx", folder / f"{case.name}.onnx"
    if not theirs.exists():
        subprocess.run(peer_command(args, model, theirs), capture_output=True)
    try:
        their_error = largest_error(theirs, inputs, answers)
    except Exception:  # ONNX Runtime's errors have no common base
        return "the peer gives no file that runs"
    converter.convert(model, ours, to="onnx", input_shapes=spec.get("input_shapes"), force=True)
    our_error, (our_time, their_time) = (
        largest_error(ours, inputs, answers),
        best_times([ours, theirs], inputs, args.seconds),
    )
    times = f"{our_time * 1e3:8.3f} {their_time * 1e3:8.3f} {our_time / their_time:6.2f}"
    return f"{times} {our_error:10.2g} {their_error:10.2g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--tf2onnx", default="python", metavar="PYTHON", help="an interpreter that has tf2onnx")
    parser.add_argument("--paddle2onnx", default="paddle2onnx", metavar="PROGRAM")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keeps the peer's files here for the next run")
    parser.add_argument("--seconds", type=float, default=3, help="for timing each case")
    args = parser.parse_args()
    print(f"{'':32}{'our ms':>8} {'peer ms':>8} {'ratio':>6} {'our error':>10} {'peer error':>10}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for case in args.cases:
            print(f"{case.name:32}{compare(args, case, folder)}", flush=True)


if __name__ == "__main__":
    main()
