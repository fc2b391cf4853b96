"""From a float graph and sample inputs to a graph of integer operators."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from converter.errors import ConverterError, UnsupportedError, unknown_name
from converter.ir import Graph, layers
from converter.quantization.calibration.equalization import equalize
from converter.quantization.calibration.fitting import Simulation, fit_weights
from converter.quantization.calibration.planning import Plan, make_plan, no_integer_form
from converter.quantization.calibration.preparation import prepare
from converter.quantization.calibration.ranges import choose_encodings
from converter.quantization.calibration.running import Progress, Run, Samples, start_runs
from converter.quantization.calibration.settings import Settings, is_named, names_of
from converter.quantization.calibration.writing import write_qdq
from converter.quantization.qdq.fusion import fuse_qdq
from converter.quantization.qdq.interface import with_integer_interface, with_integer_states


class Result(NamedTuple):
    graph: Graph
    simulation: Simulation


def plan_quantization(graph: Graph, settings: Settings) -> Plan:
    """Makes every refusal that needs no data."""
    if any(
        isinstance(node.layer, layers.Quantize | layers.IntegerOperator | layers.Quantized) for node in graph.walk()
    ):
        raise UnsupportedError(
            "it is quantized already", hint="leave out --quantize; --fuse-qdq runs a QDQ model in integers"
        )
    graph = prepare(graph, settings)
    for pattern in settings.keep_float:
        if not any(is_named(node, pattern) for node in graph.nodes):
            names = dict.fromkeys(name for node in graph.nodes for name in names_of(node))
            raise ConverterError(f"--keep-float: {unknown_name('layer', pattern, names)}")
    plan = make_plan(graph, settings)
    if not plan.integer:
        raise UnsupportedError(
            "it has no float32 convolution or matrix product to quantize, outside loops, branches and recurrent layers",
            hint="--weights-dtype int8 stores its weights smaller",
        )
    return plan


def quantize(plan: Plan, samples: Samples, chosen: Sequence[int], progress: Progress) -> Result:
    """Calibrates on the `chosen` samples."""

    def runs(stage: str, graph: Graph, indices: Sequence[int]) -> Iterator[Run]:
        for done, run in enumerate(start_runs(graph, samples, indices)):
            progress(stage, done, len(indices))
            yield run

    settings = plan.settings
    plan = make_plan(equalize(plan, runs("equalizing the channels", plan.graph, chosen)), settings)
    simulation = Simulation(plan, choose_encodings(plan, runs("choosing the ranges", plan.graph, chosen)))
    fit_weights(simulation, samples, chosen, progress)
    graph = write_qdq(simulation)
    if settings.integer_only:
        graph = with_integer_states(graph)
    graph = fuse_qdq(with_integer_interface(graph) if settings.integer_io else graph)
    if settings.integer_only:
        _check_integer_only(graph, settings)
    return Result(graph, simulation)


def _check_integer_only(graph: Graph, settings: Settings) -> None:
    """A layer stays in floats if its scales have turned out to be past what its integer arithmetic can take."""
    for node in graph.nodes:
        if isinstance(node.layer, layers.Quantize | layers.Dequantize | layers.Cast) or settings.keeps_float(node):
            continue
        if any(y.dtype.kind == "f" for y in node.outputs):
            raise no_integer_form(node)
