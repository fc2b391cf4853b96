"""Converts one drawn model and compares its answers with the framework's."""

import json
import tempfile
from pathlib import Path

import numpy as np

import converter

FLOAT_TOLERANCE = {"rel": 1e-4, "abs": 1e-6}


def check_case(folder, backend):
    """Raises AssertionError for a wrong answer; a refusal or a crash passes through."""
    case = json.loads((folder / "case.json").read_text("utf-8"))
    runs = sorted(folder.glob("run*.npz"), key=lambda file: int(file.stem.removeprefix("run")))
    assert runs, "the case has no runs"
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "emitted.onnx" if backend == "onnx" else "emitted")
        weights = folder / case["weights"] if case.get("weights") else None
        shapes = case.get("input_shapes")
        options = {"weights": weights, "input_shapes": shapes, **case.get("options", {})}
        converter.convert(folder / case["model"], output, to=backend, **options)
        model = _OnnxRuntime(output) if backend == "onnx" else converter.load(output)
        for run in runs:
            got, expected = model.run(_arrays(run, "in:")), _arrays(run, "out:")
            assert set(got) == set(expected), f"outputs are {sorted(got)}, expected {sorted(expected)}"
            for name, array in expected.items():
                reason = difference(np.asarray(got[name]), array, case.get("tolerance", {}).get(name))
                assert reason is None, f"{run.stem}, {name}: {reason}"


def difference(got, expected, tolerance=None):
    """Says how two arrays differ, or returns None. Without a tolerance, only floats may differ at all."""
    if got.dtype != expected.dtype or got.shape != expected.shape:
        return f"{got.dtype}{list(got.shape)}, expected {expected.dtype}{list(expected.shape)}"
    if not tolerance and expected.dtype.kind not in "fc":
        close = got == expected
    else:
        tolerance = tolerance or FLOAT_TOLERANCE
        wide = expected.astype(np.result_type(expected, np.float64))
        largest = np.abs(wide[np.isfinite(wide)]).max(initial=0)
        allowed = tolerance.get("abs", 0) + tolerance.get("rel", 0) * largest
        close = np.isclose(got, wide, rtol=0, atol=allowed, equal_nan=True)
    if close.all():
        return None
    first = tuple(map(int, np.argwhere(~close)[0]))
    return f"{np.count_nonzero(~close)} of {close.size} differ; at {first}, {got[first]} for {expected[first]}"


class _OnnxRuntime:
    def __init__(self, file):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.session, self.state = onnxruntime.InferenceSession(file, options), {}

    def run(self, inputs):
        names = [output.name for output in self.session.get_outputs()]
        outputs = dict(zip(names, self.session.run(None, inputs | self.state)))
        self.state = {name.removesuffix(".next"): outputs.pop(name) for name in names if name.endswith(".next")}
        return outputs


def _arrays(run, prefix):
    with np.load(run) as stored:
        return {key.removeprefix(prefix): stored[key] for key in stored if key.startswith(prefix)}
