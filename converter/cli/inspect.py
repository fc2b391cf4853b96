import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from converter.api import log
from converter.cli.options import PATH, Command, force_option, model_options, optimize_option
from converter.cli.tables import print_table
from converter.cli.terminal import printable
from converter.errors import explained, os_errors
from converter.output import check_replaceable, staged
from converter.reading import read
from converter.registry import load_backend

_PLANNED_FOR = "numpy"


@click.command(cls=Command)
@click.argument("model", type=PATH)
@click.option("--json", "style", flag_value="json", help="Print the same as JSON.")
@click.option("--graph", "style", flag_value="graph", help="Print the layer graph, with every field.")
@click.option("--html", type=PATH, metavar="FILE", help="Write a page with the graph, the layers and the arena.")
@force_option
@optimize_option
@model_options
def inspect(model: Path, style: str | None, html: Path | None, force: bool, optimize: bool, **options: Any) -> None:
    """Show the inputs, outputs, layers and memory plan of MODEL.

    \b
    Examples:
      converter inspect deploy.prototxt
      converter inspect ocr_det/ --input-shape x=1,3,640,640 --json
      converter inspect face_landmark.tflite --html landmarks.html

    The layers are those that were read. The memory is that of the NumPy runtime.
    """
    from converter.ir import format_graph
    from converter.page import render_page
    from converter.report import describe

    if html:
        check_replaceable(html, force)
    log.info("reading %s", model)
    graph = read(model, **options)
    plan = load_backend(_PLANNED_FOR).plan
    assert plan is not None
    with explained(str(model)):
        report = describe(graph, plan(graph, optimize))
    log.info("")
    if html:
        with os_errors(html), staged(html, force) as path:
            path.write_text(render_page(model.resolve().name, report), "utf-8", "backslashreplace")
    if style == "json":
        click.echo(json.dumps(report, indent=1))
    elif style == "graph":
        click.echo(format_graph(graph))
    elif not html:
        _print_report(report)


def _print_report(report: Mapping[str, Any]) -> None:
    from converter.report import format_type, summarize

    memory = report["memory"]
    for part in ("inputs", "outputs", "states"):
        _print_section(part.capitalize(), ["name", "type"], [[x["name"], format_type(x)] for x in report[part]])
    layers = [
        [
            layer["type"],
            " ".join(map(format_type, layer["outputs"])),
            f"{layer['parameters']:,}" if layer["parameters"] else "",
            f"{layer['flops']:,}" if layer["flops"] else "",
            layer["name"],  # last, since some run to hundreds of characters
        ]
        for layer in report["layers"]
    ]
    _print_section("Layers", ["layer", "output", "parameters", "FLOPs", "name"], layers)
    _print_section("Aliases", ["tensor", "shares memory with", "why"], [[*a.values()] for a in memory["aliases"]])
    for line in summarize(report):
        click.echo(printable(line))


def _print_section(title: str, columns: list[str], rows: list[list[str]]) -> None:
    if rows:
        print_table(title, columns, rows, right=["parameters", "FLOPs"])
        click.echo()
