"""How blobs pass between layers: which leave the net, and which are the same memory."""

from collections.abc import Iterator
from dataclasses import replace

from converter.errors import InvalidModelError

from .options import Options
from .table import Operator

SHARED_MEMORY = "(shared memory)"
"""The type of a step that brings a blob up to date with another one, of the same memory, that was changed in place."""
_SCORERS = ("Accuracy", "Loss", "Evaluate")
_FILE_WRITERS = ("HDF5Output", "MatWrite")


def find_outputs(inputs: list[str], fed: list[str], operators: list[Operator]) -> list[str]:
    """The blobs that nothing reads, in Caffe's order.

    A net that feeds itself gives its predictions, not its scores. What a net writes to files is an output too, and one
    that silences all its results gives those.
    """
    written, unread = {*inputs, *fed}, set(inputs)
    predictions = set()
    for op in operators:
        if missing := [name for name in op.inputs if name not in written]:
            raise InvalidModelError(
                f"layer {op.name!r} reads {missing[0]!r}, which no layer before it writes",
                hint="correct the name or order, or give the deploy prototxt if this one only trains",
            )
        if again := [name for name in op.outputs if name in written and name not in op.inputs]:
            raise InvalidModelError(f"layer {op.name!r} writes {again[0]!r}, which exists already", hint="rename one")
        written.update(op.outputs)
        unread.difference_update(op.inputs)
        if fed and any(word in op.type for word in _SCORERS):
            predictions.update(op.inputs[:1])
        elif op.type in _FILE_WRITERS:
            predictions.update(name for name in op.inputs if name not in fed)
        else:
            unread.update(op.outputs)
    silenced = {name for op in operators if op.type == "Silence" for name in op.inputs}
    return sorted(unread | predictions or silenced)


def with_shared_memory(operators: list[Operator], outputs: list[str]) -> Iterator[Operator]:
    """The top of a view is its bottom's memory, so a layer in place on either changes both."""
    owners: dict[str, str] = {}  # for each view, the blob whose memory it is
    changes: dict[str, tuple[int, Operator]] = {}  # for each owner, the last layer in place on its memory
    written_at: dict[str, int] = {}
    first_writers = {top: op for op in reversed(operators) for top in op.outputs}

    def updates(names: list[str]) -> Iterator[Operator]:
        for name in names:
            if (change := changes.get(owners.get(name, name))) and change[0] > written_at.get(name, -1):
                written_at[name], op = change
                yield replace(op, type=SHARED_MEMORY, inputs=[op.outputs[0], name], outputs=[name], fields=Options())

    for index, op in enumerate(operators):
        yield from updates(op.inputs)
        yield op
        written_at.update(dict.fromkeys(op.outputs, index))
        if not op.inputs or op.type == "Dropout":
            continue
        owner = owners.get(op.inputs[0], op.inputs[0])
        if _is_view(op):
            owners.update(dict.fromkeys(op.outputs, owner))
        elif op.outputs[:1] == op.inputs[:1]:
            changes[owner] = index, op
            if owner in first_writers:
                first_writers[owner].overwritten.add(owner)
    yield from updates(outputs)


def _is_view(op: Operator) -> bool:
    if op.type == "Reshape" and op.options("reshape").integer("pixelshuffler", 1) > 1:
        return False
    is_single = len(op.inputs) == len(op.outputs) == 1
    return op.type in ("Flatten", "Reshape", "Split") or (is_single and op.type in ("Concat", "Slice"))
