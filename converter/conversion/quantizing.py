"""Carries out `--quantize` and `--fuse-qdq` on a graph that has been read."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from converter.conversion import api
from converter.conversion.feeding.samples import SampleSet, Survey, survey
from converter.conversion.quantization_error import describe_report, measure_outputs
from converter.conversion.quantize_options import QuantizeOptions, progress_log
from converter.errors import explained
from converter.ir import Graph, layers
from converter.packaging.loading import LoadedModel
from converter.plugins import EmitRequest
from converter.quantization.calibration.losses import layer_losses
from converter.quantization.calibration.quantizer import plan_quantization, quantize
from converter.quantization.calibration.running import evenly_spaced
from converter.quantization.calibration.settings import Settings
from converter.quantization.qdq.fusion import fuse_model
from converter.tools.report import describe_interface

_HELD_OUT_SHARE = 8  # one sample in so many
_MOST_HELD_OUT = 64
_MOST_FOR_LAYERS = 8
_FEW_SAMPLES = 32


class Outcome(NamedTuple):
    graph: Graph
    recorded: dict[str, Any]
    """What a package records of the options."""
    report: dict[str, Any] | None = None
    """What calibration has cost, as data that JSON can hold."""


def apply_quantization(graph: Graph, options: QuantizeOptions, model: Path) -> Outcome:
    """Logs the report as warnings."""
    if options.fuse_qdq:
        with explained(str(model)):
            return Outcome(_fused(graph), {"fuse_qdq": True})
    activations = np.dtype(options.activations or "int8")
    settings = Settings(activations, options.integer_only, options.integer_io, tuple(options.keep_float))
    with explained(str(model)):
        plan = plan_quantization(graph, settings)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        api.log.info("reading the calibration data")
        samples = SampleSet(options.calibration, describe_interface(graph), Path(folder))
        found = survey(samples)
        api.log.info("")
        chosen, held_out = _split(len(samples), in_order=bool(graph.states))
        with explained(str(model)):
            result, simulation = quantize(plan, samples, chosen, _show_progress)
            losses = layer_losses(simulation, samples, evenly_spaced(held_out or chosen, _MOST_FOR_LAYERS))
            models = _runnable(graph, Path(folder, "float")), _runnable(result, Path(folder, "integer"))
            outputs = measure_outputs(result, *models, samples, held_out or chosen, _show_progress)
    report = {"calibrated_on": len(chosen), "held_out": len(held_out), "outputs": outputs, "layers": losses}
    report["warnings"] = _doubts_about_data(found, len(samples))
    _show_progress("", 0, 0)
    for line in describe_report(report):
        api.log.warning("%s", line)
    recorded = vars(options) | {"calibration": f"{len(samples)} samples, sha256 {found.fingerprint}"}
    return Outcome(result, {name: value for name, value in recorded.items() if value}, report)


def _fused(graph: Graph) -> Graph:
    fused = fuse_model(graph)
    if not any(isinstance(node.layer, layers.IntegerOperator | layers.Quantized) for node in fused.walk()):
        api.log.warning("--fuse-qdq found no layer with quantized inputs; --quantize int8 quantizes a float model")
    return fused


def _split(count: int, *, in_order: bool) -> tuple[Sequence[int], Sequence[int]]:
    """The samples to calibrate on, and those to measure on. Samples that form a stream are cut near its end."""
    held = min(max(count // _HELD_OUT_SHARE, 1), _MOST_HELD_OUT, count - 1)
    if in_order:
        return range(count - held), range(count - held, count)
    held_out = [count - 1 - index for index in reversed(evenly_spaced(range(count), held))]
    return [index for index in range(count) if index not in held_out], held_out


def _doubts_about_data(found: Survey, count: int) -> list[str]:
    if found.are_alike and count > 1:
        return [f"the {count} calibration samples are all alike, so the error on other inputs may be far larger"]
    if found.different < _FEW_SAMPLES:
        return [f"too few different calibration samples ({found.different}); give 100 or more typical inputs"]
    return []


def _runnable(graph: Graph, package: Path) -> LoadedModel:
    api.emit(graph, "numpy", EmitRequest(path=package))
    return api.load_temporary(package)


def _show_progress(stage: str, done: int, total: int) -> None:
    progress_log.info("%s: %d of %d", stage, done, total)
