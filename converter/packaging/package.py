"""Puts an emitted package together."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from converter.ir import Graph, Node, Origin, Shape, Symbol, Tensor
from converter.memory import Buffer
from converter.packaging.formatting import format_lines, without_unused_variables, wrap
from converter.packaging.spelling import Spelling
from converter.packaging.weights import Weights

_INIT = '''\
"""A converted model: `Model().run({name: array})` gives `{name: array}`."""

from .model import Model
from .runtime.base import RunError

__all__ = ["Model", "RunError"]
'''


def write_package(folder: Path, files: Mapping[str, str], runtime: Path, weights: Weights) -> str:
    """Writes `files`, the weights, and a copy of the backend's `runtime` folder. Returns their fingerprint.

    The file model.py must end with its class `Model`, which gets the fingerprint as one more attribute. The runtime
    gets `converter.packaging.base` as one more module, and its imports of that become relative.
    """
    (folder / "runtime").mkdir(parents=True)
    fingerprint = weights.write(folder, files.values())
    texts = {"__init__.py": _INIT, **files}
    texts["model.py"] += f'    _fingerprint = "{fingerprint}"\n'
    for path in (*runtime.glob("*.py"), Path(__file__).with_name("base.py")):
        texts[f"runtime/{path.name}"] = path.read_text("utf-8").replace("from converter.packaging.base ", "from .base ")
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())
    return fingerprint


def model_attributes(graph: Graph, weights: Weights) -> Iterator[str]:
    """The lines that give a subclass of `BaseModel` its attributes."""
    inputs = {
        tensor.name: (tensor.dtype.name, tuple(dim.name if isinstance(dim, Symbol) else dim for dim in tensor.shape))
        for tensor in graph.inputs
    }
    attributes: dict[str, object] = {"inputs": inputs, "outputs": tuple(graph.outputs)}
    if graph.aliases:
        attributes["aliases"] = dict(graph.aliases)
    if graph.metadata:
        attributes["metadata"] = dict(graph.metadata)
    if graph.states:
        attributes["_initial_states"] = tuple(weights.add(state.initial) for state in graph.states)
    for name, value in attributes.items():
        yield from (line[4:] for line in wrap(f"    {name} = {Spelling().literal(value)}"))


def plan_module(graph: Graph, buffers: Iterable[Buffer], spell: Spelling, grids: Sequence[Shape] = ()) -> str:
    """The text of plan.py. It must be written last, since it defines the sizes that `spell` has named."""
    guards = [spell.guard(guard) for guard in graph.guards_after[None]]
    rows = [f"{spell.literal((buffer.nbytes, buffer.first, buffer.last))}," for buffer in buffers]
    grid_rows = [f"{spell.literal(grid)}," for grid in grids]

    def function(name: str, purpose: str, body: list[str]) -> list[str]:
        head = f"def {spell.call(name, *graph.symbols)}:"
        return ["", "", head, *indent([f'"""{purpose}"""', *without_unused_variables(body)])]

    lines = ['"""What the sizes of the inputs must satisfy, and the memory that they need."""']
    if guards:
        lines += ["", "from .runtime.base import require"]
    if formulas := spell.named_sizes.formulas:
        assignments = [f"{spell.literal(name)} = {spell.formula(formula)}" for name, formula in formulas.items()]
        body = [f"sizes = [0] * {len(formulas)}", *assignments, "return sizes"]
        lines += function("derived_sizes", "The sizes whose formulas are too long to repeat.", body)
    start = list(fetch_sizes(graph, spell, ""))
    purpose = "(bytes, first step, last step) of each part of the arena, in the order of placement."
    lines += function("buffers", purpose, [*start, *guards, "return [", *indent(rows), "]"])
    if grids:
        purpose = "(workgroups, threads, sizes...) of the launches that depend on the sizes of the inputs."
        lines += function("grids", purpose, [*start, "return [", *indent(grid_rows), "]"])
    return format_lines(lines)


def fetch_sizes(graph: Graph, spell: Spelling, module: str) -> Iterator[str]:
    """The line that a function needs before it uses the sizes that `spell` has named so far."""
    if spell.named_sizes.formulas:
        yield f"sizes = {spell.call(f'{module}derived_sizes', *graph.symbols)}"


def label(origins: Iterable[Origin]) -> str:
    """What a layer is called in model.py and in a profile."""
    return " + ".join(dict.fromkeys(origin.name for origin in origins))


def layer_comment(node: Node, spell: Spelling) -> str:
    """As in "# Conv 3x3 + ReLU: float32 [1, 28, 28, 1] -> [1, 26, 26, 8]". Constant inputs are left out."""
    last_type = None

    def describe(tensor: Tensor) -> str:
        nonlocal last_type
        prefix = "" if tensor.dtype.name == last_type else f"{tensor.dtype.name} "
        last_type = tensor.dtype.name
        return prefix + spell.literal(list(tensor.shape))

    inputs = ", ".join(describe(x) for x in node.inputs if x.value is None)
    outputs = ", ".join(map(describe, node.outputs))
    title = re.sub("[^ -~]", "?", node.layer.title(*node.inputs))  # it may hold a size's name, which can be any text
    title = title.removesuffix(f", {last_type}")
    return f"# {title}: {' -> '.join(filter(None, [inputs, outputs]))}"


def indent(lines: Iterable[str]) -> Iterator[str]:
    return (line and f"    {line}" for line in lines)
