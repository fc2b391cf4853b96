"""Checks emitted packages against stored answers on a GPU, and times them beside the same network in PyTorch.

    python benchmarks/gpu.py                                 # ResNet-50 and MobileNetV2, from the corpus in ../shared
    python benchmarks/gpu.py caffe/zoo_googlenet --precision tf32
    python benchmarks/gpu.py --to numpy --device cpu --batch 1  # tries this script without a GPU

It needs CuPy and PyTorch, and no network. Each time is the median of whole calls, from an input on the device to a new
output there, with the wait for it. Only `from host` takes and gives NumPy arrays. PyTorch gets the quicker of its two
layouts, cuDNN's search for algorithms, and with fp16 also its activations in half precision. In brackets after its time
stands ours as a multiple of it.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from speed import Subject, subjects
from torch_twin import Call, laid_out, torch_twin

import converter
from converter.ir import Array

COLUMNS = ("ours", "from host", "eager", "CUDA graph")
TOLERANCES = {None: 1e-4, "tf32": 2e-2, "fp16": 2e-2}
"""Of the output's largest magnitude."""

Engines = Iterator[tuple[str, Callable[[], Any]]]


def batch_of(example: Array, size: int) -> Array:
    """The stored input in the even places, with shuffled values between them."""
    batch = np.repeat(example, size, axis=0)
    batch[1::2] = np.random.default_rng(0).permuted(batch[1::2], axis=-1)
    return batch


def our_engines(subject: Subject, batch: Array, args: argparse.Namespace) -> Engines:
    (name,), (output,) = subject.inputs, subject.answers
    options = subject.options | {"input_shapes": {name: batch.shape}, "precision": args.precision}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        model = converter.load(converter.convert(subject.model, Path(folder, "package"), to=args.to, **options))
        if args.to == "cuda":
            on_device = torch.from_numpy(batch).to(args.device)
            yield "ours", lambda: model.run({name: on_device})[output]
        yield "from host", lambda: model.run({name: batch})[output]


def torch_engines(subject: Subject, batch: Array, args: argparse.Namespace) -> Engines:
    (name,), dtype = subject.inputs, torch.float16 if args.precision == "fp16" else torch.float32
    graph = converter.read(subject.model, **subject.options | {"input_shapes": {name: batch.shape}})
    for layout in (torch.contiguous_format, torch.channels_last):
        x = laid_out(torch.from_numpy(batch).to(args.device, dtype), layout)
        twin = torch_twin(graph, args.device, dtype, layout)
        yield "eager", waited(twin, x)
        if x.is_cuda:
            yield "CUDA graph", waited(captured(twin, x), x)


def captured(twin: Call, example: torch.Tensor) -> Call:
    """The twin must have run before, since cuDNN cannot search during a capture."""
    graph, source = torch.cuda.CUDAGraph(), example.clone()
    with torch.cuda.graph(graph):
        result = twin(source)

    def replay(x: torch.Tensor) -> torch.Tensor:
        source.copy_(x)
        graph.replay()
        return result.clone()

    return replay


def waited(call: Call, x: torch.Tensor) -> Callable[[], torch.Tensor]:
    def run() -> torch.Tensor:
        y = call(x)
        if y.is_cuda:
            torch.cuda.synchronize()
        return y

    return run


def relative_error(output: Any, answer: Array) -> float:
    rows = torch.from_dlpack(output).float().cpu().numpy()[::2]
    return float(np.abs(rows - answer).max() / np.abs(answer).max())


def median_seconds(run: Callable[[], Any], rounds: int) -> float:
    """The first fifth of the calls only warms up."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[rounds // 5 :])


def measure(subject: Subject, size: int, args: argparse.Namespace) -> dict[str, float]:
    (example,), (answer,) = subject.inputs.values(), subject.answers.values()
    batch, times = batch_of(example, size), {}
    for engines in (our_engines, torch_engines):
        for column, run in engines(subject, batch, args):
            if not (error := relative_error(run(), answer)) <= TOLERANCES[args.precision]:
                sys.exit(f"{subject.name}, batch {size}, {column}: the answer is off by {error:.2g} of its magnitude")
            times[column] = min(times.get(column, np.inf), median_seconds(run, args.rounds))
    return times


def cell(column: str, times: dict[str, float]) -> str:
    if column not in times:
        return ""
    ours = times.get("ours", times["from host"])
    return f"{times[column] * 1e3:.3f}" + f" ({ours / times[column]:.2f})" * (column in COLUMNS[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=["caffe/zoo_resnet50", "caffe/zoo_mobilenet_v2"], metavar="CASE")
    parser.add_argument("--to", default="cuda", metavar="TARGET", help="our backend")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="PyTorch's")
    parser.add_argument("--precision", choices=["tf32", "fp16"], help="float32 by default")
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--rounds", type=int, default=100)
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = args.precision == "tf32"
    device = torch.cuda.get_device_name() if args.device == "cuda" else "CPU"
    print(f"{device}, PyTorch {torch.__version__}, {args.precision or 'float32'}")
    print(f"{'median ms':28}{'batch':>6}" + "".join(f"{column:>18}" for column in COLUMNS))
    for subject in (subject for argument in args.models for subject in subjects(argument)):
        for size in args.batch:
            times = measure(subject, size, args)
            print(f"{subject.name:28}{size:6}" + "".join(f"{cell(c, times):>18}" for c in COLUMNS), flush=True)


if __name__ == "__main__":
    main()
