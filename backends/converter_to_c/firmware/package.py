"""Puts the package for firmware together."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from converter.codegen import schedule
from converter.errors import ConverterError
from converter.ir import Graph, Tensor
from converter.plugins import EmitRequest
from converter_to_c import COptions
from converter_to_c.firmware.cpus import find_cpu
from converter_to_c.firmware.functions import every_node
from converter_to_c.firmware.kernels import LibraryKernel
from converter_to_c.firmware.planning import describe, memory_target, plan, with_batch_of_one
from converter_to_c.firmware.source import FirmwareSource
from converter_to_c.interface import Interface
from converter_to_c.kernels.dialects import DIALECT
from converter_to_c.package import PackageWriter, checked_prefix, integer_operator_titles
from converter_to_c.prebuilt import chosen_platforms

_HERE = Path(__file__).parent
_BYTES_PER_LINE = 28
_ALIGNED = """\
/* Put this before the declarations of the arena and the state. */
#if defined({prefix}_ALIGNED)
#elif defined(__GNUC__) || defined(__ICCARM__) || defined(__CC_ARM)
#define {prefix}_ALIGNED __attribute__((aligned({bytes})))
#elif defined(_MSC_VER)
#define {prefix}_ALIGNED __declspec(align({bytes}))
#elif defined(__cplusplus)
#define {prefix}_ALIGNED alignas({bytes})
#else
#define {prefix}_ALIGNED _Alignas({bytes})
#endif

"""


def write_firmware_package(graph: Graph, request: EmitRequest, options: COptions) -> list[str]:
    """Returns remarks for the user."""
    prefix, cpu = checked_prefix(options.prefix), find_cpu(options.cpu or "generic")
    platforms = chosen_platforms(options.prebuilt)
    if request.weights_dtype:
        raise ConverterError(
            "--weights-dtype widens the weights into RAM, so it cannot go with --cpu or --ram-budget",
            hint="use --quantize int8 for smaller weights",
        )
    graph, batches = with_batch_of_one(graph)
    processor, planned = describe(cpu), plan(graph, cpu, optimize=request.optimize, budget=options.ram_budget)
    program = schedule(planned, memory_target(processor))
    source = FirmwareSource(program, cpu, integer_operator_titles(graph))

    writer = PackageWriter(source, prefix, request.path)
    del writer.templates["weights"]
    writer.templates |= {path.stem: path for path in (_HERE / "templates").glob("*.in")}
    writer.library |= {path.name: path for path in (_HERE / "c").iterdir()}
    macros = _ALIGNED.format(prefix=prefix.upper(), bytes=processor.alignment) + "".join(
        _macros(source.interface, prefix)
    )
    writer.fields["arena_macro"] = f"{writer.fields['arena_macro']}\n{macros}"
    includes = [f'#include "{header}"' for header in sorted(source.library.headers)]
    library = [f"#define CHUNK {cpu.chunk}", *includes, *source.library.lines, "", ""] if includes else []
    writer.write_weights("\n".join(library) + source.functions.text())
    writer.fields["weights_array"] = list(_array_lines((request.path / "weights.bin").read_bytes()))
    writer.write_sources()
    writer.build_libraries(platforms)

    arena, state = writer.arena_bytes, source.state_bytes
    return [
        *(f"the dynamic size {batch.name!r} is fixed at 1" for batch in batches),
        f"RAM: {arena + state:,} bytes (an arena of {arena:,} and a state of {state:,}), besides inputs and stack",
        f"flash for weights: {writer.fields['weights_bytes']:,} bytes",
        f"multiply-accumulates: {_multiply_accumulates(planned.graph):,}",
    ]


def _macros(interface: Interface, prefix: str) -> Iterator[str]:
    tensors: dict[str, Tensor] = interface.inputs | {field: y for field, (_, y) in interface.outputs.items()}
    yield "/* A stored integer stands for SCALE * (integer - ZERO_POINT). */\n"
    taken: set[str] = set()
    for field, x in tensors.items():
        name = re.sub("_+", "_", f"{prefix}_{field}").upper()
        while name in taken:  # Two fields may differ in case alone.
            name += "_2"
        taken.add(name)
        yield f"#define {name}_RANK {x.rank}\n"
        if isinstance(x.type.size, int):
            yield f"#define {name}_SHAPE {{{', '.join(map(str, x.shape)) or 1}}}\n#define {name}_SIZE {x.type.size}\n"
        if x.quantization and x.quantization.axis is None:
            yield f"#define {name}_SCALE {DIALECT.literal(np.array(x.quantization.scales[0], np.float32))}\n"
            yield f"#define {name}_ZERO_POINT ({x.quantization.zero_points[0]})\n"


def _array_lines(data: bytes) -> Iterator[str]:
    """C has no empty array."""
    for start in range(0, len(data) or 1, _BYTES_PER_LINE):
        yield ",".join(map(str, data[start : start + _BYTES_PER_LINE] or b"\0")) + ","


def _multiply_accumulates(graph: Graph) -> int:
    """A layer inside a loop counts once."""
    nodes = [node for node in every_node(graph) if isinstance(node.flops, int) and not node.subgraphs]
    summing = (node for node in nodes if isinstance(node.layer, LibraryKernel) or node.layer.innermost.sums_products)
    return sum(int(node.flops) for node in summing) // 2
