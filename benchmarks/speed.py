"""Times an emitted package beside ONNX Runtime, OpenVINO, LiteRT and OpenCV 4, in turn, after checking the answers.

    python benchmarks/speed.py                               # the standard set, from the corpus in ../shared
    python benchmarks/speed.py wide --to c                   # the wide set, which also downloads MiniLM
    python benchmarks/speed.py 'caffe/zoo_*' --threads 2     # other cases of the corpus, on their first run's inputs
    python benchmarks/speed.py face.tflite --onnx face.onnx  # a model file, on seeded random inputs

A peer gets the source file if it can read that. Otherwise ONNX Runtime and OpenVINO get our ONNX export at fixed
shapes, or the file that --onnx names. In brackets after a peer's time stands ours as a multiple of it.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from peers import PEERS, Arrays, Context, Engine, onnx_runtime

import converter
from converter.conversion.feeding.probing import random_inputs
from converter.ir import Interpreter

SHARED = Path(__file__).absolute().parents[2] / "shared"
STANDARD_SET = [
    *(f"caffe/zoo_{name}" for name in ("resnet50", "googlenet", "squeezenet", "mobilenet_v2")),
    *(f"tflite/real_{name}" for name in ("face_landmark", "hand_landmark", "selfie_segmentation")),
    *(f"paddle/real_ocr_{name}" for name in ("det", "rec")),
]
WIDE_SET = [
    *(f"tflite/real_{name}" for name in ("mobilenet_v1_uint8", "person_detect", "resnet8_int8")),
    *(f"tflite/real_{name}" for name in ("basic_pitch", "iris_landmark")),
    *(f"onnx/real_{name}" for name in ("magika", "yunet", "silero_vad_sequence")),
    "caffe/real_ultraface_rfb320",
    *(str(SHARED / "quantize" / f"{name}.onnx") for name in ("efficientnet_b0", "mobilenet_v3_small")),
    "minilm",
    "minilm_quantized",
]
SETS = {"standard": STANDARD_SET, "wide": WIDE_SET}
TOLERANCE = 2e-3
"""Of an output's largest magnitude, or of 1."""


class Subject(NamedTuple):
    name: str
    model: Path
    options: dict[str, Any]
    inputs: Arrays
    answers: Arrays
    peers_stray: float = 0
    """How far the fast integer kernels of peers may be from the reference ones."""
    ours_strays: float = 0
    """For a model that quantizes as it runs, where the last bit of a float can change a rounding."""


def minilm(name: str) -> Subject:
    """A sentence encoder on 128 tokens, with ONNX Runtime's answers."""
    from huggingface_hub import hf_hub_download

    file = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name.replace('minilm', 'model')}.onnx"))
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, 128))
    inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
    reference = onnx_runtime(file, Context(None, ["last_hidden_state"], {}), 1)
    assert reference
    answers = reference(inputs)
    stray = 0.1 * float(np.abs(answers["last_hidden_state"]).max()) if name.endswith("quantized") else 0
    return Subject(name, file, {}, inputs, answers, stray, stray)


def subjects(argument: str) -> Iterator[Subject]:
    if argument in SETS:
        yield from (subject for member in SETS[argument] for subject in subjects(member))
        return
    if argument in ("minilm", "minilm_quantized"):
        yield minilm(argument)
        return
    if (path := Path(argument)).exists():
        graph = converter.read(path)
        inputs = random_inputs(graph)
        options = {"weights": path.with_suffix(".caffemodel")} if path.suffix == ".prototxt" else {}
        yield Subject(path.name, path, options, inputs, Interpreter(graph).run(inputs))
        return
    sys.path.append(str(SHARED))
    from cases import find_cases

    for case in find_cases(pattern=argument) or sys.exit(f"{argument} is neither a model file nor in the corpus"):
        options = {"weights": case.weights(), "input_shapes": case.spec.get("input_shapes")}
        limits = case.spec.get("tolerance", {}).values() if case.spec.get("quantized") else ()
        inputs, answers = next(case.runs())
        yield Subject(
            case.name, case.model, options, inputs, answers, max((x.get("abs", 0) for x in limits), default=0)
        )


def open_engines(subject: Subject, folder: Path, to: str, onnx: Path | None, threads: int) -> dict[str, Engine]:
    package = converter.convert(subject.model, folder / "package", to=to, **subject.options)
    engines: dict[str, Engine] = {"ours": converter.load(package, threads=threads).run}
    shapes = {name: array.shape for name, array in subject.inputs.items()}
    fixed: dict[str, Any] = subject.options | {"input_shapes": shapes}
    candidates = [subject.model]
    if onnx or subject.model.suffix != ".onnx":
        candidates.append(onnx or converter.convert(subject.model, folder / "model.onnx", to="onnx", **fixed))
    context = Context(subject.options.get("weights"), list(subject.answers), shapes)
    if not is_right(engines["ours"], subject, subject.ours_strays):
        sys.exit(f"{subject.name}: our answer is wrong")
    for name, open_peer in PEERS.items():
        for model in candidates:
            try:
                if (engine := open_peer(model, context, threads)) and is_right(engine, subject, subject.peers_stray):
                    engines[name] = engine
                    break
                if engine:
                    print(f"{subject.name}: the answer of {name} on {model.name} is wrong", file=sys.stderr)
            except Exception as error:  # The peers' errors have no common base.
                print(f"{subject.name}: {name} fails on {model.name} ({str(error).strip()[:100]})", file=sys.stderr)
    return engines


def is_right(engine: Engine, subject: Subject, slack: float = 0) -> bool:
    outputs = engine(subject.inputs)
    return all(
        np.allclose(outputs[name].reshape(answer.shape), answer, 0, slack + TOLERANCE * np.abs(answer).max(initial=1))
        for name, answer in subject.answers.items()
    )


def best_times(engines: Mapping[str, Engine], inputs: Arrays, args: argparse.Namespace) -> dict[str, float]:
    clock = time.process_time if args.cpu_time else time.perf_counter
    best = dict.fromkeys(engines, np.inf)
    for _ in range(args.rounds):
        for name, engine in engines.items():
            time.sleep(0.15 if args.threads > 1 else 0)  # until the last engine's workers have stopped spinning
            for _ in range(3):  # the first brings the weights back into the cache
                start = clock()
                engine(inputs)
                best[name] = min(best[name], clock() - start)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=["standard"], metavar="SET_OR_MODEL_OR_PATTERN")
    parser.add_argument("--to", default="numpy", metavar="TARGET", help="our backend")
    parser.add_argument("--onnx", type=Path, metavar="FILE", help="the same model, converted by another tool")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a machine that has other work")
    args = parser.parse_args()
    columns, ratios = [*PEERS, "fastest peer"], defaultdict(list)
    print(f"{'best ms':34}{'ours':>8}" + "".join(f"{name:>16}" for name in columns))
    for subject in (subject for argument in args.models for subject in subjects(argument)):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            engines = open_engines(subject, Path(folder), args.to, args.onnx, args.threads)
            times = best_times(engines, subject.inputs, args)
        ours, cells = times.pop("ours"), dict.fromkeys(columns, "")
        if times:
            times["fastest peer"] = min(times.values())
        for name, seconds in times.items():
            ratios[name].append(ours / seconds)
            cells[name] = f"{seconds * 1e3:.3f} ({ours / seconds:.2f})"
        print(f"{subject.name:34}{ours * 1e3:8.3f}" + "".join(f"{cell:>16}" for cell in cells.values()), flush=True)
    means = (f"({statistics.geometric_mean(ratios[name]):.2f})" if ratios[name] else "" for name in columns)
    print(f"{'geometric mean':42}" + "".join(f"{mean:>16}" for mean in means))


if __name__ == "__main__":
    main()
