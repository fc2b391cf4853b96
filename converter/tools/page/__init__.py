"""`inspect --html`: one page that needs no other file. It is drawn from the report that `--json` prints."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from converter.tools.page.arena import draw_arena
from converter.tools.page.diagram import draw_graph
from converter.tools.report import format_type, summarize


def render_page(title: str, report: Mapping[str, Any]) -> str:
    ends = [(part, x) for part in ("inputs", "outputs", "states") for x in report[part]]
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        title=escape(title),
        summary="<br>".join(map(escape, summarize(report))),
        interface="\n".join(_row("", part.removesuffix("s"), x["name"], format_type(x)) for part, x in ends),
        arena=draw_arena(report["memory"]),
        layers="\n".join(_layer_row(index, layer) for index, layer in enumerate(report["layers"])),
        graph=draw_graph(report),
    )


def _layer_row(index: int, layer: Mapping[str, Any]) -> str:
    attributes = f' id="row{index}" title="{escape(layer["definition"])}"'
    outputs = " ".join(map(format_type, layer["outputs"]))
    return _row(attributes, index, layer["name"], layer["type"], outputs, layer["parameters"], layer["flops"] or 0)


def _row(attributes: str, *cells: str | int) -> str:
    texts = (f'<td data-number="{x}">{x:,}</td>' if isinstance(x, int) else f"<td>{escape(x)}</td>" for x in cells)
    return f"<tr{attributes}>{''.join(texts)}</tr>"
