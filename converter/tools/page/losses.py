"""What quantization has cost: the report's lines, and a bar for each layer's own error."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

from converter.conversion.quantization_error import describe_report

_WIDTH, _HEIGHT, _LEFT, _MARGIN = 1000, 200, 70, 20
_TICKS = 4


def draw_losses(report: Mapping[str, Any]) -> str:
    lines = "<br>".join(map(escape, describe_report(report)))
    size = f'viewBox="0 0 {_LEFT + _WIDTH + 10} {_HEIGHT + 2 * _MARGIN}" font-family="sans-serif" font-size="12"'
    return (
        f"\n<h2>Quantization</h2>\n<p>{lines}</p>\n"
        "<p>Each bar is one layer's error if all layers before it were exact. Point at a bar for its name.</p>\n"
        f'<svg id="losses" xmlns="http://www.w3.org/2000/svg" {size}>\n{"".join(_bars(report["layers"]))}</svg>\n'
    )


def _bars(layers: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    floor, largest = _MARGIN + _HEIGHT, max((layer["error"] for layer in layers), default=0) or 1
    yield f'<path d="M{_LEFT} {_MARGIN}V{floor}h{_WIDTH}" fill="none" stroke="#445"/>\n'
    yield f'<text x="{_LEFT + _WIDTH}" y="{floor + 15}" text-anchor="end">layers, in order</text>\n'
    for tick in range(_TICKS + 1):
        y = floor - _HEIGHT * tick / _TICKS + 4
        yield f'<text x="{_LEFT - 6}" y="{y:.1f}" text-anchor="end">{largest * tick / _TICKS:.1%}</text>\n'
    for index, layer in enumerate(layers):
        width, height = _WIDTH / len(layers), _HEIGHT * layer["error"] / largest
        place = f'x="{_LEFT + index * width:.1f}" y="{floor - height:.1f}" width="{0.85 * width:.1f}"'
        tip = escape(f"{layer['name']}\n{layer['title']}\n{layer['error']:.2%}")
        yield f'<rect {place} height="{height:.1f}" fill="#7aa6d6"><title>{tip}</title></rect>\n'
