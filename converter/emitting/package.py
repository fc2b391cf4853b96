"""Puts an emitted package together."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from converter.emitting.spelling import Spelling
from converter.emitting.weights import Weights
from converter.ir import Graph, Origin, Symbol
from converter.memory import Buffer

_INIT = '''\
"""A converted model: `Model().run({name: array})` gives `{name: array}`."""

from .model import Model
from .runtime.base import RunError

__all__ = ["Model", "RunError"]
'''


def write_package(folder: Path, files: Mapping[str, str], runtime: Path, weights: Weights) -> None:
    """Writes `files`, among them model.py with its `Model`; the weights; and a copy of the backend's `runtime` folder.

    That gets `converter.emitting.base` as one more module, and its imports of that become relative.
    """
    (folder / "runtime").mkdir(parents=True)
    texts = {"__init__.py": _INIT, **files}
    for path in (*runtime.glob("*.py"), Path(__file__).with_name("base.py")):
        texts[f"runtime/{path.name}"] = path.read_text("utf-8").replace("from converter.emitting.base ", "from .base ")
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())
    weights.write(folder)


def model_attributes(graph: Graph, weights: Weights) -> Iterator[str]:
    """The lines that give a subclass of `BaseModel` its attributes."""
    inputs = {
        tensor.name: (tensor.dtype.name, tuple(dim.name if isinstance(dim, Symbol) else dim for dim in tensor.shape))
        for tensor in graph.inputs
    }
    yield f"inputs = {inputs!r}"
    yield f"outputs = {tuple(graph.outputs)!r}"
    if graph.aliases:
        yield f"aliases = {dict(graph.aliases)!r}"
    if graph.metadata:
        yield f"metadata = {dict(graph.metadata)!r}"
    if graph.states:
        yield f"_initial_states = {tuple(weights.add(state.initial) for state in graph.states)}"


def plan_module(graph: Graph, buffers: Iterable[Buffer], spell: Spelling) -> str:
    """The text of plan.py."""
    guards = graph.guards_after[None]
    rows = (spell.literal((buffer.nbytes, buffer.first, buffer.last)) + "," for buffer in buffers)
    unbreakable = " ".join(row.replace(" ", "~") for row in rows)
    table = textwrap.wrap(unbreakable, 112, break_long_words=False, break_on_hyphens=False)
    lines = ['"""What the sizes of the inputs must satisfy, and the memory that they need."""']
    lines += ["\nfrom .runtime.base import require"] if guards else []
    lines += [
        f"\n\ndef {spell.call('buffers', *graph.symbols)}:",
        '    """(bytes, first step, last step) of each part of the arena, in the order of placement."""',
        *indent([*map(spell.guard, guards), "return [", *indent(line.replace("~", " ") for line in table), "]"]),
    ]
    return "\n".join(lines) + "\n"


def label(origins: Iterable[Origin]) -> str:
    """What a layer is called in model.py and in a profile."""
    return " + ".join(dict.fromkeys(origin.name for origin in origins))


def indent(lines: Iterable[str]) -> Iterator[str]:
    return (line and f"    {line}" for line in lines)
