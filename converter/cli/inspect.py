import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from converter.cli.options import PATH, Command, model_options, optimize_option
from converter.cli.tables import print_table
from converter.cli.terminal import printable
from converter.errors import explained
from converter.reading import read
from converter.registry import load_backend

_PLANNED_FOR = "numpy"


@click.command(cls=Command)
@click.argument("model", type=PATH)
@click.option("--json", "style", flag_value="json", help="Print the same as JSON.")
@click.option("--graph", "style", flag_value="graph", help="Print the layer graph, with every field.")
@optimize_option
@model_options
def inspect(model: Path, style: str | None, optimize: bool, **options: Any) -> None:
    """Show the inputs, outputs, layers and memory plan of MODEL.

    \b
    Examples:
      converter inspect deploy.prototxt
      converter inspect ocr_det/ --input-shape x=1,3,640,640 --json

    The layers are those that were read. The memory is that of the NumPy runtime.
    """
    from converter.ir import format_graph
    from converter.report import describe

    graph = read(model, **options)
    if style == "graph":
        click.echo(format_graph(graph))
        return
    plan = load_backend(_PLANNED_FOR).plan
    assert plan is not None
    with explained(str(model)):
        report = describe(graph, plan(graph, optimize))
    if style == "json":
        click.echo(json.dumps(report, indent=1))
    else:
        _print_report(report)


def _print_report(report: Mapping[str, Any]) -> None:
    memory = report["memory"]
    for part in ("inputs", "outputs", "states"):
        _print_section(part.capitalize(), ["name", "type"], [[x["name"], _format_type(x)] for x in report[part]])
    layers = [
        [
            layer["name"],
            layer["type"],
            " ".join(map(_format_type, layer["outputs"])),
            f"{layer['parameters']:,}" if layer["parameters"] else "",
            f"{layer['flops']:,}" if layer["flops"] else "",
        ]
        for layer in report["layers"]
    ]
    _print_section("Layers", ["name", "layer", "output", "parameters", "FLOPs"], layers)
    _print_section("Aliases", ["tensor", "shares memory with", "why"], [[*a.values()] for a in memory["aliases"]])
    if sizes := ", ".join(f"{name} = {size}" for name, size in report["typical_sizes"].items()):
        click.echo(printable(f"With {sizes}:"))
    click.echo(f"{len(layers):,} layers, {report['parameters']:,} parameters, {report['flops']:,} FLOPs")
    click.echo(
        f"arena {memory['arena_bytes']:,} bytes "
        f"(lower bound {memory['lower_bound_bytes']:,}; without a plan {memory['unplanned_bytes']:,})"
    )


def _print_section(title: str, columns: list[str], rows: list[list[str]]) -> None:
    if rows:
        print_table(title, columns, rows, right=["parameters", "FLOPs"])
        click.echo()


def _format_type(tensor: Mapping[str, Any]) -> str:
    text = f"{tensor['dtype']}[{', '.join(map(str, tensor['shape']))}]"
    match tensor.get("quantization"):
        case {"scales": [scale], "zero_points": [zero_point]}:
            return f"{text} scale {scale:.6g} zero {zero_point}"
    return text
