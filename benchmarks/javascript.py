"""Times JavaScript packages beside onnxruntime-web in Node.js, in turn and on one thread, after checking the answers.

    npm install --prefix /tmp/peer onnxruntime-web
    python benchmarks/javascript.py --peer /tmp/peer                   # the standard set of speed.py
    python benchmarks/javascript.py --peer /tmp/peer 'tflite/real_*'   # or any other of its arguments

The peer gets the source file if that is ONNX, and otherwise our ONNX export at fixed shapes. A time is the least CPU
time of a call of `run`. The code is all that a page loads for the device "wasm", but for the weights.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from speed import Subject, is_right, subjects

import converter

DRIVER = Path(__file__).with_suffix(".mjs")


def measure(subject: Subject, folder: Path, peer: Path, rounds: int) -> dict[str, float]:
    """The milliseconds of "ours" and, if its answer is right, of "peer"."""
    package, onnx = converter.convert(subject.model, folder / "package", to="js", **subject.options), subject.model
    if onnx.suffix != ".onnx":
        fixed: dict[str, Any] = subject.options | {"input_shapes": {k: x.shape for k, x in subject.inputs.items()}}
        onnx = converter.convert(subject.model, folder / "model.onnx", to="onnx", **fixed)
    inputs = {
        name: {"dtype": x.dtype.name, "shape": x.shape, "hex": x.tobytes().hex()} for name, x in subject.inputs.items()
    }
    job = {"package": str(package), "onnx": str(onnx), "peer": str(peer.absolute()), "rounds": rounds, "inputs": inputs}
    done = subprocess.run(["node", DRIVER], input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True)

    times = {}
    for name, result in json.loads(done.stdout).items():
        outputs = {k: np.frombuffer(bytes.fromhex(result["outputs"][k]), y.dtype) for k, y in subject.answers.items()}
        slack = subject.ours_strays if name == "ours" else subject.peers_stray
        if is_right(lambda _, outputs=outputs: outputs, subject, slack):
            times[name] = result["ms"]
        elif name == "ours":
            raise SystemExit(f"{subject.name}: our answer is wrong")
    return times


def code_bytes(package: Path) -> int:
    runtime = (path for path in package.glob("runtime/*.js") if not path.name.startswith("webgpu"))
    return sum(path.stat().st_size for path in (package / "model.js", package / "model.wasm", *runtime))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=["standard"], metavar="SET_OR_MODEL_OR_PATTERN")
    parser.add_argument("--peer", type=Path, required=True, metavar="FOLDER", help="where npm put onnxruntime-web")
    parser.add_argument("--rounds", type=int, default=10)
    args = parser.parse_args()
    ratios = []
    print(f"{'':34}{'code kB':>9}{'ours ms':>10}{'peer ms':>10}{'ratio':>8}")
    for subject in (subject for argument in args.models for subject in subjects(argument)):
        with tempfile.TemporaryDirectory() as folder:
            times = measure(subject, Path(folder), args.peer, args.rounds)
            line = f"{subject.name:34}{code_bytes(Path(folder, 'package')) / 1000:9.0f}{times['ours']:10.2f}"
        if "peer" in times:
            ratios.append(times["ours"] / times["peer"])
        print(line + (f"{times['peer']:10.2f}{ratios[-1]:8.2f}" if "peer" in times else "  it is wrong"), flush=True)
    if ratios:
        print(f"{'geometric mean':63}{statistics.geometric_mean(ratios):8.2f}")


if __name__ == "__main__":
    main()
