"""What Darknet makes of a cfg as a whole: which layers each one reads, and which give the results."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from converter.errors import ConverterError, UnsupportedError, explained
from converter.ir import Builder, Tensor

from .cfg import Section, read_cfg
from .layers import SECTIONS
from .table import Operator, Shared, earlier_layer
from .weights import Weights

INPUT = "data"
HEADS = ("yolo", "region")


class Net(NamedTuple):
    settings: Section
    operators: list[Operator]
    outputs: list[str]
    shared: Shared

    def add_input(self, b: Builder) -> Tensor:
        """A size that the cfg leaves out is dynamic."""
        sizes = (self.settings.integer(key, 0, least=0) or key for key in ("channels", "height", "width"))
        x = b.input(INPUT, np.float32, [1, *sizes])
        if x.rank != 4:
            raise ConverterError("the input must have four axes", hint=f"write --input-shape {INPUT}=1,3,HEIGHT,WIDTH")
        self.shared.image_size = x.shape[2:]
        return x


def read_net(cfg: Path) -> Net:
    settings, *sections = read_cfg(cfg)
    while len(sections) > 1 and sections[-1].type == "cost":
        sections.pop()
    names = [f"{section.type}_{index}" for index, section in enumerate(sections)]
    outputs = [name for name, section in zip(names, sections) if section.type in HEADS]
    if not outputs:
        names[-1:] = outputs = ["output"]
    shared, operators = Shared(Weights()), []
    for index, section in enumerate(sections):
        with explained(f"{section.type} {names[index]!r}"):
            operators.append(Operator(index, names[index], _sources(section, index, names), section, shared))
    return Net(settings, operators, outputs, shared)


def _sources(section: Section, index: int, names: list[str]) -> list[str]:
    previous = [names[index - 1] if index else INPUT]
    if section.type == "route":
        previous, numbers = [], section.integers("layers")
    elif section.type == "shortcut":
        numbers = section.integers("from")
    elif section.type in ("sam", "scale_channels"):
        numbers = [section.integer("from")]
    else:
        numbers = []
    return previous + [names[earlier_layer(index, number)] for number in numbers]


def measure(net: Net, needed: Sequence[Operator], input_shapes: Mapping[str, Sequence[int | str]]) -> dict[str, Tensor]:
    """Finds the place of each layer's weights, by lowering the net without them. Gives the tensors that it reached.

    All layers up to the last of those `needed` must convert. After it, the first one that does not ends the search.
    """
    count = max((op.index + 1 for op in needed), default=0)
    required = net.operators[:count]
    if required and required[0].type not in SECTIONS:
        SECTIONS.refuse_unsupported([], nested=required)  # no cut helps, as the later weights cannot be found
    SECTIONS.refuse_unsupported(required, [INPUT])
    _refuse_reading_heads(net, needed)

    b = Builder({name: shape for name, shape in input_shapes.items() if name == INPUT})
    values = {INPUT: net.add_input(b)}
    SECTIONS.lower(b, required, values)
    for op in net.operators[count:]:
        try:
            SECTIONS.refuse_unsupported([op])
            SECTIONS.lower(b, [op], values)
        except ConverterError:
            break
    return values


def _refuse_reading_heads(net: Net, needed: Sequence[Operator]) -> None:
    heads = {op.name for op in net.operators if op.type in HEADS}
    for op in needed:
        if read := heads.intersection(op.inputs):
            raise UnsupportedError(
                f"{op.name!r} reads {min(read)!r}, whose boxes are not an image",
                hint="put a [route] to an earlier layer after that head",
            )
