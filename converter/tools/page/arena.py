"""The arena as a picture: time runs to the right, and offsets upwards."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

_WIDTH, _HEIGHT, _LEFT, _TOP, _BOTTOM = 1000, 340, 70, 26, 36
_COLOURS = {"one tensor": "#7aa6d6", "several, as aliases": "#f0b354", "scratch": "#c3c7cf"}
_PEAK = "#c8372d"
_TICKS = 4


def draw_arena(memory: Mapping[str, Any]) -> str:
    size = f'viewBox="0 0 {_LEFT + _WIDTH + 10} {_TOP + _HEIGHT + _BOTTOM}" font-family="sans-serif" font-size="12"'
    parts = ['<rect width="100%" height="100%" fill="white"/>', *_buffers(memory), *_marks(memory)]
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>\n' + "\n".join(parts) + "\n</svg>"


def _buffers(memory: Mapping[str, Any]) -> Iterator[str]:
    single, shared, scratch = _COLOURS.values()
    aliases = {alias["tensor"]: f" ({alias['reason']})" for alias in memory["aliases"]}
    for buffer in memory["buffers"]:
        left, right = _x(memory, buffer["first"]), _x(memory, buffer["last"] + 1)
        top, bottom = _y(memory, buffer["offset"] + buffer["bytes"]), _y(memory, buffer["offset"])
        names = [name + aliases.get(name, "") for name in buffer["tensors"]]
        colour = scratch if not names else shared if len(names) > 1 else single
        about = names or [f"scratch of {memory['steps'][buffer['first']]}"]
        tip = escape("\n".join([*about, f"{buffer['bytes']:,} bytes at {buffer['offset']:,}"]))
        place = f'x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{bottom - top:.1f}"'
        yield f'<rect {place} fill="{colour}" stroke="#445" stroke-width="0.4"><title>{tip}</title></rect>'


def _marks(memory: Mapping[str, Any]) -> Iterator[str]:
    floor = _TOP + _HEIGHT
    yield f'<path d="M{_LEFT} {_TOP}V{floor}h{_WIDTH}" fill="none" stroke="#445"/>'
    for tick in range(_TICKS + 1):
        offset, step = memory["arena_bytes"] * tick // _TICKS, (len(memory["steps"]) - 1) * tick // _TICKS
        yield f'<text x="{_LEFT - 6}" y="{_y(memory, offset) + 4:.1f}" text-anchor="end">{_short(offset)}</text>'
        yield f'<text x="{_x(memory, step + 0.5):.1f}" y="{floor + 15}" text-anchor="middle">{step}</text>'
    yield f'<text x="{_LEFT + _WIDTH}" y="{floor + 31}" text-anchor="end">step</text>'
    for index, (meaning, colour) in enumerate(_COLOURS.items()):
        yield f'<rect x="{_LEFT + 150 * index}" y="{floor + 21}" width="12" height="12" fill="{colour}"/>'
        yield f'<text x="{_LEFT + 150 * index + 17}" y="{floor + 31}">{meaning}</text>'
    x = _x(memory, memory["peak_step"] + 0.5)
    label = escape(f"peak: {_short(memory['lower_bound_bytes'])} alive at {memory['steps'][memory['peak_step']][:70]}")
    yield f'<path d="M{x:.1f} {_TOP - 6}V{floor}" stroke="{_PEAK}" stroke-dasharray="4 3" pointer-events="none"/>'
    anchor = "start" if x < _LEFT + _WIDTH / 2 else "end"
    yield f'<text x="{x:.1f}" y="{_TOP - 11}" fill="{_PEAK}" text-anchor="{anchor}">{label}</text>'


def _x(memory: Mapping[str, Any], step: float) -> float:
    return _LEFT + _WIDTH * step / len(memory["steps"])


def _y(memory: Mapping[str, Any], offset: int) -> float:
    return _TOP + _HEIGHT * (1 - offset / max(int(memory["arena_bytes"]), 1))


def _short(nbytes: int) -> str:
    if nbytes >= 2**20:
        return f"{nbytes / 2**20:.1f} MiB"
    return f"{nbytes / 2**10:.1f} KiB" if nbytes >= 2**10 else f"{nbytes} B"
