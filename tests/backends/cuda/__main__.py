"""Checks the CUDA backend on a corpus without a GPU: NVRTC compiles each case's kernels, and the shim runs them.

python -m tests.backends.cuda ../shared '*/op_*'
python -m tests.backends.cuda ../shared '*/zoo_*' --compile-only
python -m tests.backends.cuda ../shared '*' --corpus ../shared/wild
"""

import argparse
import importlib
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import converter
from tests.backends.cuda import nvrtc, stand_in


def check(case, compile_only):
    """Why the case fails, or None."""
    sys.modules["cupy"] = stand_in
    with tempfile.TemporaryDirectory() as folder:
        options = {"weights": case.weights(), "input_shapes": case.spec.get("input_shapes")}
        try:
            package = converter.convert(case.model, Path(folder) / "package", to="cuda", **options)
            for source in package.glob("kernels.cu"):  # A model that only reshapes has none.
                for architecture in nvrtc.ARCHITECTURES:
                    nvrtc.compile_for(architecture, source.read_text("utf-8"))
            return None if compile_only else mismatch(case, converter.load(package))
        except Exception as error:
            return f"{type(error).__name__}: {error}"


def mismatch(case, model):
    runs = list(case.runs())
    answers = [model.run(inputs) for inputs, _ in runs]
    model.reset()
    answers.append(model.run(runs[0][0]))
    return next(filter(None, (case.mismatch(got, want) for got, (_, want) in zip(answers, runs + runs[:1]))), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", help="holds cases.py and the corpus that it reads")
    parser.add_argument("patterns", nargs="+", metavar="PATTERN")
    parser.add_argument("--corpus", type=Path, help="a folder of cases other than the corpus")
    parser.add_argument("--compile-only", action="store_true", help="for models that are too large for the shim")
    parser.add_argument("--jobs", type=int, help="processes; one for each core by default")
    args = parser.parse_args()
    if nvrtc.library() is None:
        sys.exit(f"install {nvrtc.WHEEL}")
    sys.path.append(args.folder)
    reader = importlib.import_module("cases")
    corpus = args.corpus or reader.CORPUS
    cases = {case.name: case for pattern in args.patterns for case in reader.find_cases(corpus, pattern)}
    failures = 0
    with ProcessPoolExecutor(args.jobs) as pool:
        for name, reason in zip(cases, pool.map(partial(check, compile_only=args.compile_only), cases.values())):
            print(f"{name}: {reason or 'passes'}", flush=True)
            failures += reason is not None
    print(f"{len(cases) - failures} of {len(cases)} pass")
    sys.exit(failures > 0 or not cases)


if __name__ == "__main__":
    main()
