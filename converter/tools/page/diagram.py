"""The graph as a picture: a row for each layer, in running order, with its tensors in lanes at the left."""

import heapq
from collections.abc import Mapping
from html import escape
from typing import Any

from converter.tools.report import format_type

_ROW, _LANE = 22, 14
_TEXT_WIDTH, _NAME_LENGTH = 760, 44
_COLOURS = ("#2f6db3", "#c8372d", "#2e8b57", "#b8860b", "#7d4fb0", "#15889b")


def draw_graph(report: Mapping[str, Any]) -> str:
    """A tensor keeps a lane from the row that writes it to the last that reads it, as a branch does in a git log."""
    rows = [_source_row(part, x) for part in ("input", "state") for x in report[f"{part}s"]]
    first_layer = len(rows)
    rows += report["layers"]
    last_read = {name: index for index, row in enumerate(rows) for name in row["inputs"]}
    places: dict[str, tuple[int, int]] = {}
    free: list[int] = []
    lanes, lines, dots = 0, [], []
    for index, row in enumerate(rows):
        sources = [name for name in dict.fromkeys(row["inputs"]) if name in places]
        for name in sources:
            if last_read[name] == index:
                heapq.heappush(free, places[name][0])
        taken = [heapq.heappop(free) if free else (lanes := lanes + 1) - 1 for _ in row["outputs"] or [None]]
        lines += [_edge(*places[name], taken[0], index) for name in sources]
        dots += [_dot(lane, index) for lane in taken]
        lines += [_edge(taken[0], index, lane, index) for lane in taken[1:]]
        names = [output["name"] for output in row["outputs"]]
        places.update((name, (lane, index)) for name, lane in zip(names, taken))
        for lane in [lane for name, lane in zip(names or [None], taken) if name not in last_read]:
            heapq.heappush(free, lane)
    left = _x(lanes) + 4
    labels = [_label(row, index, index - first_layer, left) for index, row in enumerate(rows)]
    size = f'width="{left + _TEXT_WIDTH}" height="{_ROW * len(rows)}"'
    return f'<svg {size} font-size="13">\n' + "\n".join(lines + dots + labels) + "\n</svg>"


def _source_row(kind: str, tensor: Mapping[str, Any]) -> dict[str, Any]:
    return {"title": kind, "name": tensor["name"], "definition": kind, "inputs": [], "outputs": [tensor]}


def _edge(lane: int, row: int, to_lane: int, to_row: int) -> str:
    bend = max(_y(to_row) - _ROW * 0.7, _y(row))
    path = f"M{_x(lane)} {_y(row)}V{bend:.0f}Q{_x(lane)} {_y(to_row)} {_x(to_lane)} {_y(to_row)}"
    return f'<path d="{path}" fill="none" stroke="{_COLOURS[lane % len(_COLOURS)]}" stroke-width="1.5"/>'


def _dot(lane: int, row: int) -> str:
    return f'<circle cx="{_x(lane)}" cy="{_y(row)}" r="4" fill="{_COLOURS[lane % len(_COLOURS)]}"/>'


def _label(row: Mapping[str, Any], index: int, layer_index: int, left: int) -> str:
    name = row["name"] if len(row["name"]) <= _NAME_LENGTH else "…" + row["name"][-_NAME_LENGTH:]
    text = (
        f'<text x="{left}" y="{_y(index) + 4}"><title>{escape(row["definition"])}</title>'
        f'<tspan font-weight="bold">{escape(row["title"])}</tspan><tspan dx="8">{escape(name)}</tspan>'
        f'<tspan dx="8" fill="#667">{escape(" ".join(map(format_type, row["outputs"])))}</tspan></text>'
    )
    return text if layer_index < 0 else f'<a href="#row{layer_index}">{text}</a>'


def _x(lane: int) -> int:
    return 8 + _LANE * lane


def _y(row: int) -> int:
    return _ROW // 2 + _ROW * row
