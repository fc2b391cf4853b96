"""The kernels of a model, as static functions. Layers that compute alike share one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from converter.codegen import Compute, head_of
from converter.ir import Layer, layers
from converter_to_c.kernels.writer import DIALECT, KernelWriter
from converter_to_c.tuned import Tuned


class Functions:
    def __init__(self) -> None:
        self.headers: set[str] = set()
        self._names: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def add(self, step: Compute, k: KernelWriter) -> str:
        """The name of the function whose body `k` holds."""
        self.headers |= k.headers
        parameters, lines = list(_parameters(k)), list(_without_warnings(k.lines))
        if k.work:
            unpacked = [f"{type}{name} = {value};" for type, name, value in parameters]
            lines = ["const argument *arguments = job;", *unpacked, *lines]
            declared = ["const void *job", "index_t first", "index_t last"]
        else:
            declared = [type + name for type, name, _ in parameters] + ["int *status"] * k.can_fail
        body = "".join(f"    {line}\n" for line in lines)
        text = f"KERNEL {'index_t' if step.layer.defines else 'void'} @({', '.join(declared) or 'void'}) {{\n{body}}}\n"
        if text not in self._names:
            kind = kind_of(head_of(step)[0])
            self._counts[kind] += 1
            self._names[text] = f"{kind}_{self._counts[kind]}"
        return self._names[text]

    def text(self) -> str:
        includes = "".join(f'#include "{header}"\n' for header in sorted(self.headers))
        return "\n".join([includes, *(text.replace("@", name, 1) for text, name in self._names.items())])


def kind_of(layer: Layer) -> str:
    if isinstance(layer, Tuned):
        return "depthwise" if layer.kind == "window" and isinstance(layer.layer, layers.Conv) else kind_of(layer.layer)
    return layer.function if isinstance(layer, layers.Elementwise) else type(layer).__name__.lower()


def _without_warnings(lines: Sequence[str]) -> Iterator[str]:
    """A variable goes unused where, say, it indexes an axis of size 1."""
    mentions = Counter(re.findall(r"\w+", "\n".join(lines)))
    for line in lines:
        declared = re.match(r" *const \w+ (\w+) = .*;$", line)
        yield f"{line} (void){declared[1]};" if declared and mentions[declared[1]] == 1 else line


def _parameters(k: KernelWriter) -> Iterator[tuple[str, str, str]]:
    """The type and the name of each, and where a shared kernel finds it."""
    for i, x in enumerate(k.arguments):
        element = DIALECT.stored_type(x.dtype)
        type = f"{element} *" if i in k.written else f"const {element} *"
        yield type, f"a{i}", f"({type})arguments[{i}].pointer"
    for i in range(len(k.sizes)):
        yield "index_t ", f"d{i}", f"arguments[{len(k.arguments) + i}].size"
