"""Carries out `--quantize` and `--fuse-qdq` on a graph that has been read."""

import logging
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from converter.conversion.feeding.samples import SampleSet, survey
from converter.conversion.quantize_options import QuantizeOptions
from converter.errors import explained
from converter.ir import Graph
from converter.passes import simplify
from converter.quantization.calibration.quantizer import plan_quantization, quantize
from converter.quantization.calibration.settings import Settings
from converter.quantization.qdq.fusion import fuse_qdq
from converter.quantization.qdq.products import quantized_matmuls_as_fully_connected
from converter.tools.report import describe_interface

log = logging.getLogger("converter")


class Outcome(NamedTuple):
    graph: Graph
    recorded: dict[str, Any]
    """What a package records of the options."""


def apply_quantization(graph: Graph, options: QuantizeOptions, model: Path) -> Outcome:
    if options.fuse_qdq:
        with explained(str(model)):
            return Outcome(fuse_qdq(simplify(quantized_matmuls_as_fully_connected(graph))), {"fuse_qdq": True})
    activations = np.dtype(options.activations or "int8")
    settings = Settings(activations, options.integer_only, options.integer_io, tuple(options.keep_float))
    with explained(str(model)):
        plan = plan_quantization(graph, settings)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log.info("reading the calibration data")
        samples = SampleSet(options.calibration, describe_interface(graph), Path(folder))
        found = survey(samples)
        with explained(str(model)):
            result = quantize(plan, samples, range(len(samples)), lambda *_: None)
    recorded = vars(options) | {"calibration": f"{len(samples)} samples, sha256 {found.fingerprint}"}
    return Outcome(result.graph, {name: value for name, value in recorded.items() if value})
