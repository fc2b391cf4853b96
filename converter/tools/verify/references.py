"""Where the right answers come from."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from converter.conversion.adapt import Adapter
from converter.conversion.plugin_options import flag_of, is_given
from converter.conversion.reading import ReadOptions, located, read_adapted
from converter.conversion.registry import load_frontend
from converter.errors import ConverterError
from converter.ir import Array, Graph, Interpreter
from converter.tools.verify.frameworks import Answers, ask_framework


class Source(NamedTuple):
    """A source model, and the graph that it was read into with these options."""

    path: Path
    options: ReadOptions
    graph: Graph
    adapter: Adapter | None

    @classmethod
    def read(cls, path: Path, options: ReadOptions) -> "Source":
        return cls(path, options, *read_adapted(path, options))

    def taken(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """A graph that ends early may have fewer inputs than its model."""
        return {x.name: inputs[x.name] for x in self.graph.inputs}


class Stored:
    """Arrays by name. `in:` or `out:` before a name says which of the two it is."""

    def __init__(self, file: Path, arrays: Mapping[str, Array]) -> None:
        if "" in arrays:
            raise ConverterError(
                f"{file} holds one array without a name", hint="save the outputs by name with numpy.savez"
            )
        self._file, self._arrays = file, arrays

    def inputs(self, interface: Mapping[str, Any]) -> dict[str, Array]:
        names = [*interface["input_aliases"], *(x["name"] for x in interface["inputs"])]
        outputs = {y["name"] for y in interface["outputs"]}
        bare = {name: self._arrays[name] for name in names if name in self._arrays and name not in outputs}
        return bare | {name: self._arrays[f"in:{name}"] for name in names if f"in:{name}" in self._arrays}

    def outputs(self, interface: Mapping[str, Any]) -> Answers:
        names = [y["name"] for y in interface["outputs"]]
        keys = {name: key for name in names for key in (name, f"out:{name}") if key in self._arrays}
        return Answers(str(self._file), {name: self._arrays[key] for name, key in keys.items()})


class Interpreted:
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def answer(self, source: Source, inputs: Mapping[str, Array]) -> Answers:
        arrays = Interpreter(source.graph).run(source.taken(inputs))
        return Answers(f"the converter's own interpreter ({self._reason})", arrays)


class Framework:
    """The one in `python`. Without `python`, the one that is installed here, or else the interpreter."""

    def __init__(self, python: str | None, way_out: str) -> None:
        """`way_out` is what to tell the user if the framework fails."""
        if python is not None and not shutil.which(python):
            raise ConverterError(
                f"{python} is not a program", hint="give --python the path of an environment's `python`"
            )
        self._python, self._way_out = python, way_out

    def answer(self, source: Source, inputs: Mapping[str, Array]) -> Answers:
        answers = self._ask(source, inputs, "answer")
        if isinstance(answers, Answers):
            return answers
        if self._python:
            raise ConverterError(f"{answers}", hint="change --python, or leave it out")
        return Interpreted(answers).answer(source, inputs)

    def other_answer(self, source: Source, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        """What the framework gives with its other kernels, if it has any and they run."""
        try:
            answers = self._ask(source, inputs, "other_answer")
        except ConverterError:
            return {}
        return answers.arrays if isinstance(answers, Answers) else {}

    def _ask(self, source: Source, inputs: Mapping[str, Array], function: str) -> Answers | str:
        """The answers, or why there are none. Preprocessing and layouts are applied around the framework."""
        with located(source.path, source.options) as (format, request):
            frontend = load_frontend(format)
            if not (oracle := frontend.oracle):
                return f"the plugin for {frontend.title} names no framework"
            for name, value in source.options.items():
                if is_given(value) and name in {"input_names", *oracle.unknown_options}:
                    return f"{oracle.frameworks} has nothing like {flag_of(name).replace('-names', '-name')}"
            if source.adapter:
                inputs = {**inputs, **source.adapter.source_inputs(inputs)}
            try:
                python, names = self._python or sys.executable, list(source.graph.outputs)
                answers = ask_framework(python, oracle, request, inputs, names, function)
            except ConverterError as error:
                raise ConverterError(f"{error}\n{self._way_out}") from error
        if answers is None:
            return f"{oracle.frameworks} is not installed in {self._python or 'this Python'}"
        if adapter := source.adapter:
            names = [name for name in names if name in answers.arrays]
            return Answers(answers.source, {name: adapter.adapted_output(name, answers.arrays[name]) for name in names})
        return answers
