"""Measures what quantization does to a model's answers, and puts that into words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from converter.ir import Array, Graph, layers
from converter.packaging.loading import LoadedModel
from converter.quantization.calibration.running import Progress, Samples
from converter.tools.report import describe_interface

_POOR_ERROR = 0.2
_POOR_ERROR_OF_SCORES = 0.4  # most classes score alike, so their deviation is small beside the first one's lead
_POOR_AGREEMENT = 0.8
_LAYERS_NAMED = 3


class _Tally:
    """Of one output, over the samples."""

    def __init__(self) -> None:
        self.count = self.reshaped = self.rows = self.agreeing = 0
        self.total = self.squares = self.squared_errors = self.largest = 0.0

    def add(self, got: Array, exact: Array) -> None:
        if got.shape != exact.shape:
            self.reshaped += 1
            return
        if exact.dtype.kind in "biu":
            self.rows += exact.size
            self.agreeing += int(np.count_nonzero(got == exact))
            return
        if exact.ndim and sum(size > 1 for size in exact.shape[1:] or exact.shape) == 1:  # scores of classes
            classes = max(exact.shape[1:] or exact.shape)
            first, wanted = (scores.reshape(-1, classes).argmax(1) for scores in (got, exact))
            self.rows += len(wanted)
            self.agreeing += int(np.count_nonzero(first == wanted))
        is_finite = np.isfinite(exact)
        errors, values = np.abs(got[is_finite] - exact[is_finite]).astype(float), exact[is_finite].real.astype(float)
        self.count += values.size
        self.total += values.sum()
        self.squares += values @ values
        self.squared_errors += errors @ errors
        self.largest = max(self.largest, errors.max(initial=0))

    def as_data(self) -> dict[str, Any]:
        """The error is the root of the mean square, as a share of the float values' standard deviation."""
        spread = self.squares - self.total**2 / self.count if self.count > 1 else self.squares
        return {
            "error": math.sqrt(self.squared_errors / max(spread, 1e-30)) if self.count else None,
            "largest_error": float(self.largest),
            "agreement": self.agreeing / self.rows if self.rows else None,
            "changed_shapes": self.reshaped,
        }


def measure_outputs(
    graph: Graph, exact: LoadedModel, model: LoadedModel, samples: Samples, chosen: Sequence[int], progress: Progress
) -> list[dict[str, Any]]:
    """`model` runs the quantized `graph`. Models with a state also run on all samples before the chosen ones."""
    tallies = {name: _Tally() for name in graph.outputs}
    indices = range(max(chosen) + 1) if graph.states else chosen
    for done, index in enumerate(indices):
        progress("measuring the error", done, len(indices))
        sample = samples[index]
        wanted, inputs = exact.run(sample), dict(sample)
        for x in graph.inputs:
            if x.quantization and sample[x.name].dtype != x.dtype:
                inputs[x.name] = np.asarray(layers.Quantize(x.quantization, x.dtype).evaluate(sample[x.name]))
        answers = model.run(inputs)
        if index < chosen[0]:
            continue
        for name, got in answers.items():
            quantization = graph.outputs[name].quantization
            if quantization and got.dtype != wanted[name].dtype:
                got = np.asarray(layers.Dequantize(quantization).evaluate(got))
            tallies[name].add(got, wanted[name])
    detections = describe_interface(graph).get("detections", ())
    return [{"name": name, **tally.as_data(), "is_detections": name in detections} for name, tally in tallies.items()]


def describe_report(report: Mapping[str, Any]) -> Iterator[str]:
    measured = f"{report['held_out']} others" if report["held_out"] else "the same"
    yield f"int8: calibrated on {report['calibrated_on']} samples, and measured on {measured}"
    for output in report["outputs"]:
        yield f"int8: {output['name']!r} {_describe_output(output)}"
    worst = sorted(report["layers"], key=lambda layer: -layer["error"])[:_LAYERS_NAMED]
    if worst:
        yield "int8: the layers that lose most are " + ", ".join(f"{x['name']!r} ({x['error']:.1%})" for x in worst)
    for warning in report["warnings"]:
        yield f"WARNING: {warning}"
    if poor := [output["name"] for output in report["outputs"] if _is_poor(output)]:
        yield (
            f"WARNING: the quantized model is POOR at {', '.join(map(repr, poor))}; check the data and its "
            "preprocessing, name the layers that lose most with --keep-float, or try --activations int16"
        )


def _describe_output(output: Mapping[str, Any]) -> str:
    parts = []
    if output["error"] is not None:
        parts.append(
            f"is off by {output['error']:.1%} of its standard deviation, at most {output['largest_error']:.3g}"
        )
    if output["agreement"] is not None:
        what = "its values" if output["error"] is None else "its first class"
        parts.append(f"keeps {what} in {output['agreement']:.0%} of the cases")
    if output["changed_shapes"]:
        parts.append(f"changes its shape on {output['changed_shapes']} samples")
    if output["is_detections"]:
        parts.append("holds detections, where rows that only swap places count as errors")
    return "; ".join(parts) or "is empty on these samples"


def _is_poor(output: Mapping[str, Any]) -> bool:
    error, agreement = output["error"] or 0, output["agreement"]
    if agreement is None:
        return not error <= _POOR_ERROR  # also where it is NaN
    return agreement < _POOR_AGREEMENT or not error <= _POOR_ERROR_OF_SCORES
