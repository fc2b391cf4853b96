"""`inspect --html`: one page that needs no other file. It is drawn from the report that `--json` prints."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from converter.tools.page.arena import draw_arena
from converter.tools.page.diagram import draw_graph
from converter.tools.page.losses import draw_losses
from converter.tools.report import format_type, summarize


def render_page(title: str, report: Mapping[str, Any]) -> str:
    ends = [(part, x) for part in ("input", "output", "state") for x in report[f"{part}s"]]
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        title=escape(title),
        summary="<br>".join(map(escape, summarize(report))),
        interface="\n".join(f"<tr>{_cells(part, x['name'], format_type(x))}</tr>" for part, x in ends),
        target=escape(report["memory"]["target"]),
        arena=draw_arena(report["memory"]),
        losses=draw_losses(report["quantization"]) if "quantization" in report else "",
        layers="\n".join(_layer_row(index, layer) for index, layer in enumerate(report["layers"])),
        graph=draw_graph(report),
        script=Path(__file__).with_name("page.js").read_text("utf-8"),
    )


def _layer_row(index: int, layer: Mapping[str, Any]) -> str:
    outputs = " ".join(map(format_type, layer["outputs"]))
    cells = _cells(index, layer["name"], layer["title"], outputs, layer["parameters"], layer["flops"] or 0)
    return f'<tr id="row{index}" tabindex="0">{cells}<template>{_details(layer)}</template></tr>'


def _details(layer: Mapping[str, Any]) -> str:
    parts = {
        "In the source": [f"{origin['operator']} {origin['name']}" for origin in layer["source"]],
        "Definition": [layer["definition"]],
        "Inputs": layer["inputs"],
        "Constants": [f"{x['name']} {format_type(x)}" for x in layer["constants"]],
        "Outputs": [f"{y['name']} {format_type(y)}" for y in layer["outputs"]],
    }
    entries = (f"<dt>{term}</dt><dd>{'<br>'.join(map(escape, lines))}</dd>" for term, lines in parts.items() if lines)
    return f"<h3>{escape(layer['title'])}</h3><dl>{''.join(entries)}</dl>"


def _cells(*values: str | int) -> str:
    return "".join(
        f'<td data-number="{x}">{x:,}</td>' if isinstance(x, int) else f"<td>{escape(x)}</td>" for x in values
    )
