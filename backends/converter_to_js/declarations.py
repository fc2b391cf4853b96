"""Writes model.d.ts: the TypeScript types, with the model's own names and shapes."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from string import Template

from converter.ir import Graph, Tensor
from converter_to_js.module import declared_shape

_TEMPLATE = Path(__file__).parent / "model.d.ts.in"


def declarations(graph: Graph) -> str:
    def members(kind: str, tensors: Iterable[tuple[str, Tensor]]) -> Iterator[str]:
        for name, tensor in tensors:
            shape = declared_shape(graph, tensor)
            sizes = ", ".join(str(size) if isinstance(size, int) else "number" for size in shape)
            if any(isinstance(size, str) for size in shape):
                yield f"  /** Its shape is {_in_comment(shape)}. */\n"
            yield f'  {json.dumps(name)}: {kind}<"{tensor.dtype.name}", [{sizes}]>;\n'

    return Template(_TEMPLATE.read_text("utf-8")).substitute(
        inputs="".join(members("Input", ((x.name, x) for x in graph.inputs))),
        outputs="".join(members("Output", graph.outputs.items())),
    )


def _in_comment(value: object) -> str:
    """A size's name may be any text, and must not end the comment."""
    return json.dumps(value).replace("*/", "*\\/")
