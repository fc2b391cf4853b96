"""Runs ONNX's own node tests through the NumPy backend: `python -m tests.end_to_end.conformance [GLOB]... [--verbose]`.

A test must pass, or be refused at conversion. Exit status 1 means a wrong answer, a crash, or too few passes.
"""

import argparse
import sys
import tempfile
import warnings
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

import converter
from converter_from_onnx.tensors import wide_dtype

REQUIRED_PASSES = 2004


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def as_input(value):
    """A package takes the values of a type that NumPy lacks as float32 or int8, which hold each of them exactly."""
    array = as_array(value)
    return array.astype(wide_dtype(array.dtype))


def compare(got, want, test):
    assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=test.rtol, atol=test.atol)
    else:
        np.testing.assert_array_equal(got, want)


def judge(test, folder):
    """The verdict, and the reason for any but "passed"."""
    graph, file = test.model.graph, folder / "model.onnx"
    onnx.save(test.model, file)
    try:
        package = converter.convert(file, folder / "package")
    except converter.ConverterError as error:
        return "refused", str(error).removeprefix(f"{file}: ")
    model = converter.load(package)
    for inputs, outputs in test.data_sets:
        answers = model.run({value.name: as_input(given) for value, given in zip(graph.input, inputs)})
        try:
            assert list(answers) == [value.name for value in graph.output], f"the outputs are {list(answers)}"
            for got, want in zip(answers.values(), outputs, strict=True):
                compare(got, as_array(want), test)
        except AssertionError as error:
            return "wrong", str(error)
    return "passed", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("globs", nargs="*", help="run only the tests with such names")
    parser.add_argument("--verbose", action="store_true", help="also list the refusals")
    args = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):  # the tests' own generators overflow on purpose
        tests = load_model_tests(kind="node")
    counts = Counter()
    for test in tests:
        if not any(fnmatchcase(test.name, glob) for glob in args.globs or ["*"]):
            continue
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            try:
                verdict, reason = judge(test, Path(folder))
            except Exception as error:
                verdict, reason = "crashed", repr(error)
        counts[verdict] += 1
        if verdict in ("wrong", "crashed") or (args.verbose and reason):
            print(f"{verdict:8}{test.name}: {' '.join(reason.split())[:300]}", flush=True)
    summary = ", ".join(f"{counts[verdict]} {verdict}" for verdict in ("passed", "refused", "wrong", "crashed"))
    print(f"onnx {onnx.__version__}, {counts.total()} node tests: {summary}")
    return int(counts["wrong"] + counts["crashed"] > 0 or counts["passed"] < (1 if args.globs else REQUIRED_PASSES))


if __name__ == "__main__":
    sys.exit(main())
