"""What a conversion costs, as three ratios. Each command runs in a process of its own; this needs a Unix.

python benchmarks/conversion.py [start] [peak] [chain]    # the first two read the corpus in ../shared
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from resource import struct_rusage

sys.path.append(str(Path(__file__).absolute().parents[2] / "shared"))
from cases import find_cases

Command = list[str | Path]

# Repeated, these give every pass and the planner work on each stretch of the chain.
CHAIN_LAYERS = (
    'type: "Convolution" convolution_param { num_output: 4 kernel_size: 1'
    ' weight_filler { type: "constant" value: 0.25 } bias_filler { type: "constant" value: 0.5 } }',
    'type: "Power" power_param { scale: 0.5 }',
    'type: "ReLU"',
    'type: "Pooling" pooling_param { pool: MAX kernel_size: 3 pad: 1 }',
    'type: "Sigmoid"',
)


def usage_of(command: Command) -> struct_rusage:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return usage


def least_seconds(commands: list[Command], rounds: int) -> list[float]:
    """The least CPU time of each command, taken in turn so that all meet the same load."""
    usages = [[usage_of(command) for command in commands] for _ in range(rounds)]
    return [min(usage.ru_utime + usage.ru_stime for usage in column) for column in zip(*usages)]


def convert(model: Path, folder: Path, *options: str | Path) -> Command:
    program = shutil.which("converter", path=Path(sys.executable).parent) or "converter"
    return [program, "convert", model, "-o", folder / "model", "--force", *options]


def start(folder: Path) -> str:
    (case,) = find_cases(pattern="tflite/real_face_detection_short")
    ours, bare = least_seconds([convert(case.model, folder), [sys.executable, "-c", "import numpy"]], rounds=15)
    return f"{case.name} takes {ours / bare:.2f} times `import numpy` ({ours:.3f} s and {bare:.3f} s)"


def peak(folder: Path) -> str:
    (case,) = find_cases(pattern="caffe/zoo_vgg16")
    usage = usage_of(convert(case.model, folder, "--weights", case.weights()))
    ours, weights = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), case.weights().stat().st_size
    return f"{case.name} peaks at {ours / weights:.2f} times its weights ({ours >> 20} MiB and {weights >> 20} MiB)"


def chain(folder: Path) -> str:
    long, short = least_seconds([convert(write_chain(folder, count), folder) for count in (20_000, 2_000)], rounds=3)
    return f"20,000 layers take {long / short:.2f} times as long as 2,000 ({long:.2f} s and {short:.2f} s)"


def write_chain(folder: Path, count: int) -> Path:
    lines = ['input: "t0" input_shape { dim: [1, 4, 8, 8] }']
    for index in range(count):
        layer = CHAIN_LAYERS[index % len(CHAIN_LAYERS)]
        lines.append(f'layer {{ name: "layer{index}" bottom: "t{index}" top: "t{index + 1}" {layer} }}')
    path = folder / f"chain{count}.prototxt"
    path.write_text("\n".join(lines))
    return path


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # the threads of an idle BLAS would count as CPU time
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode, from the first round on
    measures = {measure.__name__: measure for measure in (start, peak, chain)}
    for name in sys.argv[1:] or measures:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["PYTHONPYCACHEPREFIX"] = scratch
            print(measures[name](Path(scratch)), flush=True)
