"""`verify --layers`: the source's inner tensors, as the outputs of another reading of the model."""

from collections.abc import Sequence

from converter.errors import ConverterError
from converter.ir import Origin
from converter.tools.verify.references import Source


def inner_tensors(source: Source) -> dict[str, Origin]:
    """Those that can be outputs, each with the operator that writes it last, and in that order."""
    writers: dict[str, Origin] = {}
    for node in source.graph.nodes:
        for name in (y.name for y in node.outputs if node.origins and y.name in node.origins[0].tensors):
            writers.pop(name, None)
            writers[name] = node.origins[0]
    if source.options.get("output_layout"):  # inner tensors keep the source's layout, and stored outputs do not
        writers = {name: origin for name, origin in writers.items() if name not in source.graph.outputs}
    return {name: writers[name] for name in _exposable(source, list(writers))}


def ending_at(source: Source, names: Sequence[str]) -> Source:
    axes = {
        name: axis
        for name, axis in (source.options.get("channel_axis") or {}).items()
        if name not in source.graph.outputs
    }
    return Source.read(
        source.path, {**source.options, "output_names": names, "output_layout": None, "channel_axis": axes}
    )


def _exposable(source: Source, names: Sequence[str]) -> list[str]:
    """A tensor inside a function or a branch has a name too, but a model cannot end there."""
    try:
        ending_at(source, names)
    except ConverterError:
        half = len(names) // 2
        return _exposable(source, names[:half]) + _exposable(source, names[half:]) if half else []
    return list(names)
