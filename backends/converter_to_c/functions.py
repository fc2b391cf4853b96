"""The kernels of a model, as the static functions of kernels.h. Layers that compute alike share one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from converter.ir import Symbol
from converter_to_c.kernels.dialects import DIALECT
from converter_to_c.kernels.writer import KernelWriter, TaskLoop
from converter_to_c.spelling import indented, words_in

_NAME = "@"  # It stands for a function's name, which is chosen once the text is known to be new.
_CONSTANT_DECLARATION = re.compile(r"( *)const \w+ (\w+) = .*;$")


class Parameter(NamedTuple):
    type: str
    name: str
    source: int | Symbol | str
    """What a call passes: the kernel's argument of this number, a dynamic size, or this text."""

    def __str__(self) -> str:
        return self.type + self.name


class Function(NamedTuple):
    name: str
    parameters: Sequence[Parameter]


class Functions:
    def __init__(self) -> None:
        self.headers: set[str] = set()
        self._names: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def add(self, k: KernelWriter) -> Function:
        """The function whose body `k` holds."""
        parameters, body = list(_parameters(k)), list(k.lines)
        parts: list[str] = []
        for number, loop in reversed(list(enumerate(k.task_loops, 1))):
            name = _NAME if number == len(k.task_loops) else f"{_NAME}_stage_{number}"
            definitions, call = _shared_loop(name, loop, parameters)
            parts.insert(0, definitions)
            body[loop.position : loop.position] = call
        body = _without_unused_constants(body)
        parameters = _used(parameters, body)
        head = f"{'static' if k.task_loops else 'KERNEL'} {'index_t' if k.step.layer.defines else 'void'} {_NAME}"
        text = "\n".join([*parts, _definition(f"{head}({', '.join(map(str, parameters)) or 'void'})", body)])
        if text not in self._names:
            stem = "_".join(re.findall("[a-z0-9]+", re.split("[,+]", k.step.title)[0].lower()))
            self._counts[stem] += 1
            self._names[text] = f"{stem}_{self._counts[stem]}"
            self.headers |= k.headers | ({"half.h"} if "_half(" in text else set())
        return Function(self._names[text], parameters)

    def text(self) -> str:
        includes = "".join(f'#include "{header}"\n' for header in sorted(self.headers))
        start = f"/* A function for each distinct layer of the model. */\n{includes}"
        return "\n".join([start, *(text.replace(_NAME, name) for text, name in self._names.items())])


def _shared_loop(name: str, loop: TaskLoop, parameters: Sequence[Parameter]) -> tuple[str, list[str]]:
    """The definitions that let threads share a loop, and the lines that start it."""
    lines = _without_unused_constants(loop.lines)
    fields = _used(parameters, lines)
    job = "\n".join(["typedef struct {", *indented(f"{field};" for field in fields), f"}} {name}_job;\n"])
    declared, given = "".join(f"{field}, " for field in fields), "".join(f"given->{field.name}, " for field in fields)
    body = _definition(f"KERNEL void {name}_loop({declared}index_t first, index_t last)", lines)
    unpacking = [f"const {name}_job *given = job;", f"{name}_loop({given}first, last);"]
    tasks = _definition(f"static void {name}_tasks(const void *job, index_t first, index_t last)", unpacking)
    arguments = f"context, {name}_tasks, &({name}_job){{{', '.join(field.name for field in fields)}}}, {loop.tasks}"
    call = f"run_tasks_shared_if({loop.is_long}, {arguments});" if loop.is_long else f"run_tasks({arguments});"
    return f"{body}\n{job}\n{tasks}", [call]


def _definition(head: str, body: Sequence[str]) -> str:
    return "\n".join([f"{head} {{", *indented(body), "}\n"])


def _parameters(k: KernelWriter) -> Iterator[Parameter]:
    """In the order of the context, the inputs, the constants, the results and the sizes."""

    def rank(number: int) -> tuple[bool, bool]:
        return number in k.written, number in k.packings or k.arguments[number].storage is not None

    yield Parameter("const run_context *", "context", "context")
    for number in sorted(range(len(k.arguments)), key=rank):
        element = DIALECT.stored_type(k.arguments[number].dtype)
        pointer = f"{element} *" if number in k.written else f"const {element} *"
        # Without `restrict`, a compiler loads a table again after each store.
        yield Parameter(f"{pointer}restrict " if number in k.packings else pointer, k.argument_names[number], number)
    for number, size in enumerate(k.sizes):
        yield Parameter("index_t ", k.size_name(number), size)
    yield Parameter("int *", "status", "status")


def _used(parameters: Sequence[Parameter], lines: Sequence[str]) -> list[Parameter]:
    words = words_in(lines)
    return [parameter for parameter in parameters if parameter.name in words]


def _without_unused_constants(lines: Sequence[str]) -> list[str]:
    """A variable goes unused where, say, it indexes an axis of size 1."""
    kept: list[str] = []
    mentioned: set[str] = set()
    for line in reversed(lines):
        declaration = _CONSTANT_DECLARATION.match(line)
        if declaration is None or declaration[2] in mentioned:
            kept.append(line)
            mentioned |= words_in([line])
    return kept[::-1]
