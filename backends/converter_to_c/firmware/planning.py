"""From the graph as it was read to a program of firmware kernels, within a budget of memory."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from converter.codegen import schedule
from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Graph, Node, Symbol, Tensor, layers, rewrite_between
from converter.memory import Plan, Streamed, Target, plan_memory, plan_within
from converter.passes import Pass, run_passes
from converter_to_c import planning
from converter_to_c.arena import SpareRoom, aligned
from converter_to_c.firmware import floats, integer_operators, integer_products, recurrent
from converter_to_c.firmware.cpus import Cpu
from converter_to_c.firmware.stages import as_stage
from converter_to_c.firmware.windows import has_fixed_sizes
from converter_to_c.kernels.integer_sums import is_byte
from converter_to_c.processor import Processor, Site
from converter_to_c.selection import select_kernels

_ALIGNMENT = 8


def describe(cpu: Cpu) -> Processor:
    return Processor(
        composite_kernels={
            layers.IntegerLstm: partial(recurrent.lstm, cpu),
            layers.IntegerOperator: integer_operators.integer_operator,
        },
        kernels={
            layers.AveragePool: floats.pool,
            layers.Conv: floats.weighted_sums,
            layers.Elementwise: floats.clamp,
            layers.FullyConnected: floats.weighted_sums,
            layers.Gather: integer_operators.computed_curve,
            layers.MaxPool: _max_pool,
            layers.Reduce: integer_operators.sum_over_pixels,
            layers.Requantize: partial(integer_products.requantize, cpu),
            layers.Reshape: _without_idle_reshape,
        },
        has_clock=False,
        alignment=_ALIGNMENT,
    )


def memory_target(processor: Processor) -> Target:
    target = planning.memory_target(processor)

    def scratch_bytes(node: Node) -> Dim:
        return node.layer.stream.nbytes if isinstance(node.layer, Streamed) else target.scratch_bytes(node)

    return replace(target, scratch_bytes=scratch_bytes, reads_inputs_in_place=True)


def plan(graph: Graph, cpu: Cpu, *, optimize: bool, budget: int | None) -> Plan:
    """The graph's inputs must have fixed sizes."""
    processor = describe(cpu)
    for_lone_sums = replace(processor, kernels={layers.IntegerProduct: partial(integer_products.integer_product, cpu)})
    passes = [
        *planning.pipeline(processor, optimize=optimize, winograd=False, rounds_weights=False),
        Pass("select_lone_sums", partial(select_kernels, processor=for_lone_sums, allows_winograd=False)),
    ]
    target = memory_target(processor)
    whole = plan_memory(run_passes(graph, passes), target)
    if budget is None:
        return whole

    def arena_bytes(planned: Plan) -> int:
        spare = SpareRoom(schedule(planned, target), _ALIGNMENT)
        if not spare.is_enough:
            raise UnsupportedError("its memory depends on the data, with no bound", hint="leave out --ram-budget")
        return max(aligned(planned.layout().arena_bytes, _ALIGNMENT) + int(spare.nbytes), _ALIGNMENT)

    return plan_within(whole, target, budget, partial(as_stage, whole.graph), arena_bytes)


def with_batch_of_one(graph: Graph) -> tuple[Graph, Sequence[Symbol]]:
    """The graph with a dynamic first axis of its inputs fixed at 1, and the sizes that were so fixed."""
    batches = list(dict.fromkeys(x.shape[0] for x in graph.inputs if x.rank and isinstance(x.shape[0], Symbol)))

    def enter(b: Builder, x: Tensor) -> Tensor:
        shape = [1 if size in batches else size for size in x.shape]
        if not all(isinstance(size, int) for size in shape):
            raise UnsupportedError(
                f"--cpu and --ram-budget need fixed sizes, but the input {x.name!r} is {x.type}",
                hint="give its sizes with --input-shape",
            )
        aliases = [alias for alias, name in graph.aliases.items() if name == x.name]
        return b.input(x.name, x.dtype, shape, x.quantization, aliases)

    return rewrite_between(graph, enter, lambda b, name, y: y) if graph.symbols else graph, batches


def _max_pool(site: Site, layer: layers.MaxPool, x: Tensor) -> Tensor | None:
    has_bytes = is_byte(x.dtype) and has_fixed_sizes(x)
    return (integer_operators.max_pool if has_bytes else floats.pool)(site, layer, x)


def _without_idle_reshape(site: Site, layer: layers.Reshape, x: Tensor) -> Tensor | None:
    """One that only gives a tensor another encoding would stand between the layers of a stream."""
    return x if layer.is_identity(x) else None
