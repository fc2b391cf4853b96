import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from converter.cli.command import Command
from converter.cli.options import check_target, force_option, model_options, optimize_option, quantize_options
from converter.cli.plugin_flags import PATH
from converter.cli.progress import showing_progress
from converter.cli.tables import print_table
from converter.cli.terminal import printable
from converter.conversion.api import log
from converter.conversion.output import check_replaceable, staged
from converter.conversion.quantize_options import split_quantize_options
from converter.conversion.reading import read
from converter.conversion.registry import load_backend
from converter.conversion.sources import note_source
from converter.errors import ConverterError, explained, os_errors
from converter.packaging.manifest import edited_files, is_package, read_manifest


@click.command(cls=Command, plugin_groups=["frontends"])
@click.argument("model", type=PATH, metavar="OUTPUT_OR_MODEL")
@click.option("--json", "style", flag_value="json", help="Print the same as JSON.")
@click.option("--graph", "style", flag_value="graph", help="Print the layer graph, with every field.")
@click.option("--html", type=PATH, metavar="FILE", help="Write a page with the graph, the layers and the arena.")
@click.option(
    "--to", metavar="TARGET", callback=check_target, help="Plan the memory for this target; by default numpy."
)
@force_option
@optimize_option
@quantize_options
@model_options
def inspect(
    model: Path, style: str | None, html: Path | None, to: str | None, force: bool, optimize: bool, **options: Any
) -> None:
    """Show the inputs, outputs, layers and memory plan of a model, or what a package holds.

    \b
    Examples:
      converter inspect deploy.prototxt --to c
      converter inspect ocr_det/ --input-shape x=1,3,640,640 --json
      converter inspect face_landmark.tflite --html landmarks.html
      converter inspect net.onnx --quantize int8 --calibration photos/ --html losses.html

    The layers are those that were read, or quantized. The memory is that of the target, after its optimizations.
    """
    from converter.ir import format_graph
    from converter.tools.page import render_page
    from converter.tools.report import describe

    if is_package(model):
        if html or to or style == "graph" or not optimize or any(options.values()):
            raise click.UsageError("a package takes only --json; inspect its source model for more")
        _print_package(model, as_json=style == "json")
        return
    note_source(model)
    if html:
        check_replaceable(html, force)
    backend = load_backend(to or "numpy")
    if backend.plan is None:
        raise ConverterError(
            f"the {backend.title} target plans no memory", hint="choose one that emits a runtime, such as c"
        )
    log.info("reading %s", model)
    quantizing, options = split_quantize_options(options)
    graph, losses = read(model, **options), None
    if quantizing.changes_graph:
        from converter.conversion.quantizing import apply_quantization

        with showing_progress():
            graph, _, losses = apply_quantization(graph, quantizing, model)
    with explained(str(model)):
        report = describe(graph, backend.plan(graph, optimize))
    report["memory"]["target"] = backend.title
    if losses:
        report["quantization"] = losses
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


def _print_package(package: Path, *, as_json: bool) -> None:
    """It runs none of the package's code."""
    manifest, edited = read_manifest(package), edited_files(package)
    if as_json:
        click.echo(json.dumps(manifest, indent=1))
        return
    _print_interface(manifest)
    files = []
    for name in manifest["files"]:
        size = f"{(package / name).stat().st_size:,}" if (package / name).is_file() else "missing"
        files.append([name, size, "changed since it was written" if name in edited else ""])
    _print_section("Files", ["name", "bytes", ""], files)
    click.echo(printable(f"target {manifest['backend']}"))
    if source := manifest.get("source"):
        click.echo(printable(f"from {source['name']} (sha256 {source['sha256']}), by version {manifest['version']}"))
        click.echo(printable(f"options {json.dumps(manifest['options'], ensure_ascii=False)}"))


def _print_interface(interface: Mapping[str, Any]) -> None:
    from converter.tools.report import format_type

    for part in ("inputs", "outputs", "states"):
        _print_section(part.capitalize(), ["name", "type"], [[x["name"], format_type(x)] for x in interface[part]])


def _print_report(report: Mapping[str, Any]) -> None:
    from converter.tools.report import format_type, summarize

    memory = report["memory"]
    _print_interface(report)
    layers = [
        [
            layer["title"],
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
        print_table(title, columns, rows, right=["parameters", "FLOPs", "bytes"])
        click.echo()
