"""Checks and times the GPU targets on this machine's GPU. It needs the checkout alone, and no network.

    python benchmarks/gpu.py                            # every target that finds a device
    python benchmarks/gpu.py --to cuda --precision tf32
    python benchmarks/gpu.py --small                    # sizes for a software device

Random graphs, sorts, scatters and the seeded models must give the reference interpreter's answers.
Each time is the median of whole calls, from an input on the device to new outputs there, with the wait for them. Only
`from host` takes and gives NumPy arrays. PyTorch, where it is installed and has CUDA, gets the quicker of its two
layouts, cuDNN's search for algorithms, and with fp16 also its activations in half precision. In brackets after its time
stands ours as a multiple.
"""

import argparse
import importlib.util
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gpu_models import MODELS, SMALL, WITHOUT_PYTORCH, Scale

import converter
from converter.conversion.api import emit
from converter.conversion.registry import load_backend
from converter.ir import Array, Graph, Interpreter
from converter.plugins import EmitRequest

sys.path.append(str(Path(__file__).absolute().parents[1]))
from tests.support.graphs import Case, assert_same_answers, random_case
from tests.support.products import byte_products
from tests.support.selections import SELECTIONS

TOLERANCES = {None: 1e-4, "tf32": 2e-2, "fp16": 2e-2}
"""Of an output's largest magnitude."""
COLUMNS = ("ours", "from host", "PyTorch eager", "PyTorch graph")
SECONDS_EACH = 0.3
MOST_JOBS = 16

Engines = Iterator[tuple[str, Callable[[], Sequence[Any]]]]


def find_devices(targets: Sequence[str]) -> dict[str, str]:
    """For each target, the device that its packages take."""
    devices = {}
    for target in targets:
        try:
            devices[target] = next(iter(load_backend(target).devices()))
        except converter.ConverterError as error:
            print(f"{target} is skipped: {error}")
    return devices


def check_graph(target: str, name: str, make_case: Callable[[], Case], folder: Path) -> str | None:
    """How the answer is wrong, or None."""
    case, package = make_case(), folder / f"{target}_{name}"
    emit(case.graph, target, EmitRequest(path=package))
    try:
        assert_same_answers(case, converter.load(package))
    except AssertionError as error:
        return f"{target}, graph {name}: {error}"
    return None


def example_batch(graph: Graph) -> dict[str, Array]:
    """Three examples in turn, which is out of step with every tile."""
    (x,) = graph.inputs
    examples = np.random.default_rng(0).standard_normal((3, *x.shape[1:]), np.float32)
    return {x.name: np.resize(examples, x.shape)}


def reference_answers(name: str, scale: Scale) -> list[Array]:
    graph = MODELS[name](3, scale)
    return list(Interpreter(graph).run(example_batch(graph)).values())


def build_package(target: str, name: str, batch: int, args: argparse.Namespace, folder: Path) -> Path:
    """Runs it once, so that the compiled kernels are in the caches."""
    graph, package = MODELS[name](batch, args.scale), folder / f"{target}_{name}_{batch}"
    emit(graph, target, EmitRequest(path=package, precision=args.precision))
    converter.load(package).run(example_batch(graph))
    return package


def our_engines(target: str, model: Any, inputs: dict[str, Array]) -> Engines:
    if target == "cuda":
        import cupy

        on_device = {name: cupy.asarray(x) for name, x in inputs.items()}
        yield "ours", lambda: model.run(on_device).values()
    yield "from host", lambda: model.run(inputs).values()


def torch_engines(graph: Graph, precision: str | None) -> Engines:
    import torch
    from torch_twin import Twin, captured, laid_out, torch_twin

    def waited(twin: Twin, x: torch.Tensor) -> list[torch.Tensor]:
        results = twin(x)
        torch.cuda.synchronize()
        return results

    if not torch.cuda.is_available():
        return
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    (example,), dtype = example_batch(graph).values(), torch.float16 if precision == "fp16" else torch.float32
    for layout in (torch.contiguous_format, torch.channels_last):
        x, twin = (
            laid_out(torch.from_numpy(example).to("cuda", dtype), layout),
            torch_twin(graph, "cuda", dtype, layout),
        )
        yield "PyTorch eager", partial(waited, twin, x)
        yield "PyTorch graph", partial(waited, captured(twin, x), x)


def relative_error(output: Any, answer: Array) -> float:
    on_host = output.cpu().numpy() if hasattr(output, "cpu") else output.get() if hasattr(output, "get") else output
    return float(np.abs(on_host - np.resize(answer, on_host.shape)).max() / np.abs(answer).max())


def median_seconds(run: Callable[[], object]) -> float:
    """The first fifth of the calls only warms up."""
    times: list[float] = []
    while len(times) < 5 or sum(times) < SECONDS_EACH:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[len(times) // 5 :])


def measure(
    what: str, engines: Engines, answers: Sequence[Array], tolerance: float
) -> tuple[dict[str, float], list[str]]:
    """Each column's best time, and the wrong answers."""
    times, faults = {}, []
    for column, run in engines:
        error = np.max([relative_error(*pair) for pair in zip(run(), answers, strict=True)])
        if not error <= tolerance:
            faults.append(f"{what}, {column}: the answer is off by {error:.2g} of its magnitude")
        times[column] = min(times.get(column, np.inf), median_seconds(run))
    return times, faults


def slowest_kernels(model: Any, inputs: dict[str, Array]) -> str:
    """The three kernels that take the largest shares of a profile."""
    rows, seconds = model.profile(inputs), Counter()
    for _, kernel, taken in rows:
        seconds[kernel] += taken
    return ", ".join(f"{kernel} {taken / seconds.total():.0%}" for kernel, taken in seconds.most_common(3))


def traffic(model: Any, inputs: dict[str, Array]) -> str:
    """The launches and waits of a run from the host, and the size of all memory that the launches are given."""
    driver, counts = model._driver, Counter()
    prepare, read = driver.prepare, driver.read

    def counted_start(launches: Sequence[Any], start: Callable[[], None]) -> None:
        counts["launches"] += len(launches)
        counts["bytes"] += sum(place.end - place.start for launch in launches for place in launch.arguments)
        start()

    def counted_read(views: Sequence[Any]) -> list[Array]:
        counts["waits"] += 1
        return read(views)

    driver.prepare, driver.read = lambda launches: partial(counted_start, launches, prepare(launches)), counted_read
    model.run(inputs)
    counts.clear()
    model.run(inputs)
    return f"{counts['launches']}, {counts['waits']}, {counts['bytes'] / 1e6:.1f}"


def cell(column: str, times: dict[str, float]) -> str:
    if column not in times:
        return ""
    text, ours = f"{times[column] * 1e3:.3f}", times.get("ours", times["from host"])
    return f"{text} ({ours / times[column]:.2f})" if column.startswith("PyTorch") else text


def time_model(
    name: str, batch: int, packages: dict[str, Path], answers: list[Array], args: argparse.Namespace
) -> list[str]:
    """Prints a row for each target, and returns the wrong answers."""
    graph, tolerance = MODELS[name](batch, args.scale), TOLERANCES[args.precision]
    inputs, peer_times, faults = example_batch(graph), {}, []
    if importlib.util.find_spec("torch") and name not in WITHOUT_PYTORCH:
        peer_times, faults = measure(f"{name}, batch {batch}", torch_engines(graph, args.precision), answers, tolerance)
    for target, package in packages.items():
        model = converter.load(package)
        times, wrong = measure(
            f"{name}, batch {batch}, {target}", our_engines(target, model, inputs), answers, tolerance
        )
        cells = [cell(column, times | peer_times) for column in COLUMNS]
        cells += [traffic(converter.load(package), inputs), slowest_kernels(model, inputs)]
        print("|", " | ".join([name, str(batch), target, *cells]), "|", flush=True)
        faults += wrong
    return faults


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    parser.add_argument("--to", nargs="+", default=["cuda", "webgpu"], choices=["cuda", "webgpu"])
    parser.add_argument("--precision", choices=["tf32", "fp16"], help="for CUDA alone; float32 by default")
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--graphs", type=int, default=20, help="how many random graphs each target runs")
    parser.add_argument("--small", dest="scale", action="store_const", const=SMALL, default=Scale())
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    devices = find_devices(["cuda"] if args.precision else args.to) or sys.exit("no target finds a device")
    for target, device in devices.items():
        print(f"{target}: {device}")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the workers, of which there is one on each core
    rows = [(name, batch) for name in args.models for batch in args.batch]
    graphs = {f"random_{seed}": partial(random_case, seed, 14) for seed in range(args.graphs)}
    graphs |= {make_case.__name__: make_case for make_case in (*SELECTIONS, byte_products)}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder, context = Path(scratch), multiprocessing.get_context("spawn")  # a GPU's driver does not survive a fork
        with ProcessPoolExecutor(min(os.cpu_count() or 1, MOST_JOBS), context) as pool:
            answers = {name: pool.submit(reference_answers, name, args.scale) for name in args.models}
            built = {(to, *row): pool.submit(build_package, to, *row, args, folder) for to in devices for row in rows}
            checks = [pool.submit(check_graph, to, *graph, folder) for to in devices for graph in graphs.items()]
        faults = [fault for check in checks if (fault := check.result())]
        print(f"{len(checks) - len(faults)} of {len(checks)} graphs are right\n")
        print(f"Milliseconds, in {args.precision or 'float32'}:\n")
        headings = ["model", "batch", "target", *COLUMNS, "launches, waits, MB", "slowest kernels"]
        print(f"| {' | '.join(headings)} |\n|{' --- |' * len(headings)}")
        for name, batch in rows:
            packages = {target: built[target, name, batch].result() for target in devices}
            faults += time_model(name, batch, packages, answers[name].result(), args)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
