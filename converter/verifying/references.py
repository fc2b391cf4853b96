"""Where the right answers come from."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from converter.errors import ConverterError
from converter.ir import Array, Graph, Interpreter
from converter.reading import ReadOptions, located
from converter.registry import load_frontend
from converter.verifying.frameworks import Answers, ask_framework

_CHANGES_UNKNOWN_TO_FRAMEWORKS = (
    *("input_names", "input_layout", "output_layout"),
    *("mean", "std", "swap_rb", "input_dtype"),
)


class Reference(Protocol):
    def answer(self, model: Path, options: ReadOptions, graph: Graph, inputs: Mapping[str, Array]) -> Answers:
        """Those outputs that it can give of `graph`, which was read from `model` with `options`."""


class Stored:
    """Arrays by name. `in:` or `out:` before a name says which of the two it is."""

    def __init__(self, file: Path, arrays: Mapping[str, Array]) -> None:
        if "" in arrays:
            raise ConverterError(f"{file} holds one array without a name; save the outputs by name with numpy.savez")
        self._file, self._arrays = file, arrays

    def inputs(self, graph: Graph) -> dict[str, Array]:
        names = [*graph.aliases, *(x.name for x in graph.inputs)]
        bare = {name: self._arrays[name] for name in names if name in self._arrays and name not in graph.outputs}
        return bare | {name: self._arrays[f"in:{name}"] for name in names if f"in:{name}" in self._arrays}

    def answer(self, model: Path, options: ReadOptions, graph: Graph, inputs: Mapping[str, Array]) -> Answers:
        keys = {name: key for name in graph.outputs for key in (name, f"out:{name}") if key in self._arrays}
        return Answers(str(self._file), {name: self._arrays[key] for name, key in keys.items()})


class Interpreted:
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def answer(self, model: Path, options: ReadOptions, graph: Graph, inputs: Mapping[str, Array]) -> Answers:
        arrays = Interpreter(graph).run(taken_by(graph, inputs))
        return Answers(f"the converter's own interpreter ({self._reason})", arrays)


class Framework:
    """The one in `python`. Without `python`, the one that is installed here, or else the interpreter."""

    def __init__(self, python: str | None, way_out: str) -> None:
        """`way_out` is what to tell the user if the framework fails."""
        if python is not None and not shutil.which(python):
            raise ConverterError(f"{python} is not a program; give --python the path of an environment's `python`")
        self._python, self._way_out = python, way_out

    def answer(self, model: Path, options: ReadOptions, graph: Graph, inputs: Mapping[str, Array]) -> Answers:
        answers = self._ask(model, options, list(graph.outputs), inputs)
        if isinstance(answers, Answers):
            return answers
        if self._python:
            raise ConverterError(f"{answers}; change --python, or leave it out")
        return Interpreted(answers).answer(model, options, graph, inputs)

    def _ask(self, model: Path, options: ReadOptions, names: list[str], inputs: Mapping[str, Array]) -> Answers | str:
        """The answers, or why there are none."""
        changes = map(options.get, _CHANGES_UNKNOWN_TO_FRAMEWORKS)
        if any(change not in (None, False, (), []) for change in changes):
            return "no framework runs a model with cut inputs, another layout or preprocessing"
        with located(model, options) as (format, request):
            frontend = load_frontend(format)
            if not (oracle := frontend.oracle):
                return f"the plugin for {frontend.title} names no framework"
            try:
                answers = ask_framework(self._python or sys.executable, oracle, request, inputs, names)
            except ConverterError as error:
                raise ConverterError(f"{error}\n{self._way_out}") from error
        return answers or f"{oracle.frameworks} is not installed in {self._python or 'this Python'}"


def taken_by(graph: Graph, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """A graph that ends early may have fewer inputs than its model."""
    return {x.name: inputs[x.name] for x in graph.inputs}
