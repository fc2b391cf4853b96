"""Converts a model, runs the result, and compares its tensors with a reference's."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from converter import api
from converter.errors import ConverterError, explained, os_errors
from converter.ir import Array, Graph, Origin, Tensor
from converter.ir.layers import Quantized
from converter.plugins import EmitRequest
from converter.reading import ReadOptions, read
from converter.registry import load_backend
from converter.verifying.comparison import Difference, Tolerance, compare, default_tolerance
from converter.verifying.frameworks import Answers
from converter.verifying.references import Framework, Reference, taken_by


class Outcome(NamedTuple):
    got: Answers
    expected: Answers
    differences: dict[str, Difference]
    """For the tensors that both have."""

    @property
    def differing(self) -> list[str]:
        return [name for name, difference in self.differences.items() if difference.complaint]


@dataclass(frozen=True, kw_only=True)
class Trial:
    model: Path
    options: ReadOptions
    inputs: Mapping[str, Array]
    reference: Reference
    to: str
    request: EmitRequest
    """Its path is a bare name."""
    threads: int | None
    rtol: float | None
    atol: float | None

    def compare_outputs(self, graph: Graph) -> Outcome:
        outcome = self._compare(graph, self.options)
        if missing := [name for name in graph.outputs if name not in outcome.differences]:
            raise ConverterError(
                f"{outcome.expected.source} has no answer for {', '.join(map(repr, missing))}; "
                "store every output under its name, or choose the outputs with --output-name"
            )
        return outcome

    def compare_layers(self, names: Sequence[str]) -> Outcome:
        """Converts the model again, with the source tensors `names` for its outputs."""
        options: ReadOptions = self.options | {"output_names": names}
        return self._compare(read(self.model, **options), options)

    def source_tensors(self, graph: Graph) -> dict[str, Origin]:
        """Those that can be outputs, each with the operator that writes it last, and in that order."""
        writers: dict[str, Origin] = {}
        for node in graph.nodes:
            for name in (y.name for y in node.outputs if node.origins and y.name in node.origins[0].tensors):
                writers.pop(name, None)
                writers[name] = node.origins[0]
        return {name: writers[name] for name in self._exposable(list(writers))}

    def _exposable(self, names: Sequence[str]) -> list[str]:
        """A tensor inside a function or a branch has a name too, but a model cannot end there."""
        options: ReadOptions = self.options | {"output_names": names, "output_layout": None}
        try:
            read(self.model, **options)
        except ConverterError:
            half = len(names) // 2
            return self._exposable(names[:half]) + self._exposable(names[half:]) if half else []
        return list(names)

    def _compare(self, graph: Graph, options: ReadOptions) -> Outcome:
        got = self._run_converted(graph)
        expected = self.reference.answer(self.model, options, graph, self.inputs)
        # A target that offers to dequantize writes integer layers as their real computation, not their exact one.
        rounds_otherwise = "dequantize" in load_backend(self.to).options and any(
            isinstance(node.layer, Quantized) for node in graph.walk()
        )
        differences = {
            name: compare(got.arrays[name], expected.arrays[name], self._tolerance(tensor, rounds_otherwise))
            for name, tensor in graph.outputs.items()
            if name in expected.arrays
        }
        return Outcome(got, expected, differences)

    def _run_converted(self, graph: Graph) -> Answers:
        """A target that writes a model file is run by the framework of that file's format."""
        inputs = taken_by(graph, self.inputs)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = Path(folder, self.request.path)
            with os_errors(path), explained(str(self.model)):
                api.emit(graph, self.to, replace(self.request, path=path))
            if path.is_dir():
                try:
                    model = api.load(path, threads=self.threads)
                except ConverterError as error:  # the temporary path would mean nothing to the user
                    raise ConverterError(str(error).removeprefix(f"{path}: ")) from error
                return Answers(f"the {self.to} package", model.run(inputs))
            framework = Framework(None, "It cannot run the converted file; upgrade it, or please report this.")
            source, arrays = framework.answer(path, {}, read(path), inputs)
        return Answers(f"the {self.to} file in {source}", arrays)

    def _tolerance(self, tensor: Tensor, rounds_otherwise: bool) -> Tolerance:
        relative, absolute = default_tolerance(tensor, rounds_otherwise=rounds_otherwise)
        return Tolerance(relative if self.rtol is None else self.rtol, absolute if self.atol is None else self.atol)
