"""Runs a converted model and a reference on the same inputs, and judges each output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from converter.conversion.registry import backend_names, load_backend
from converter.errors import ConverterError
from converter.ir import Array
from converter.passes.inline_quantized import has_integer_operators
from converter.tools.report import describe_interface
from converter.tools.verify.comparison import (
    Difference,
    Tolerance,
    Verdict,
    compare,
    default_tolerance,
    why_inconclusive,
)
from converter.tools.verify.detections import in_expected_order
from converter.tools.verify.frameworks import Answers
from converter.tools.verify.references import Framework, Interpreted, Source, Stored
from converter.tools.verify.subjects import Conversion, Shipped


class Outcome(NamedTuple):
    got: Answers
    expected: Answers
    differences: dict[str, Difference]
    """For the tensors that both have."""
    spreads: Mapping[str, float] = {}
    """For outputs that differ: how far the framework's own kernels are from each other."""

    def names(self, verdict: Verdict) -> list[str]:
        return [name for name, difference in self.differences.items() if difference.verdict == verdict]

    def is_within_spread(self, name: str) -> bool:
        error = self.differences[name].error
        return error is not None and name in self.spreads and error <= self.spreads[name] < float("inf")


@dataclass(frozen=True, kw_only=True)
class Trial:
    subject: Conversion | Shipped
    reference: Stored | Interpreted | Framework
    source: Source | None
    """None for a package that is compared with stored answers."""
    interface: Mapping[str, Any]
    """The inputs and outputs, as a package's manifest describes them."""
    inputs: Mapping[str, Array]
    rtol: float | None
    atol: float | None

    def compare_outputs(self) -> Outcome:
        outcome = self._compare()
        if missing := [name for name in self._outputs if name not in outcome.differences]:
            lacking = outcome.expected if missing[0] in outcome.got.arrays else outcome.got
            raise ConverterError(
                f"{lacking.source} has no answer for {', '.join(map(repr, missing))}",
                hint="store every output under its name, or choose the outputs with --output-name",
            )
        differences = outcome.differences | self._inconclusive(outcome)
        return Outcome(outcome.got, outcome.expected, differences, self._spreads(outcome))

    def compare_tensors(self, cut: Source) -> Outcome:
        """`cut` is the same model with inner tensors for its outputs."""
        return replace(self, source=cut, interface=describe_interface(cut.graph))._compare()

    @cached_property
    def _outputs(self) -> dict[str, Mapping[str, Any]]:
        return {output["name"]: output for output in self.interface["outputs"]}

    def _compare(self) -> Outcome:
        got = self.subject.run(self.source, self.inputs)
        if isinstance(self.reference, Stored):
            expected = self.reference.outputs(self.interface)
        else:
            assert self.source is not None
            expected = self.reference.answer(self.source, self.inputs)
        return Outcome(got, expected, self._differences(got.arrays, expected.arrays))

    def _differences(self, got: Mapping[str, Array], expected: Mapping[str, Array]) -> dict[str, Difference]:
        tolerances = {name: self._tolerance(name) for name in self._outputs if name in got and name in expected}
        differences = {name: compare(got[name], expected[name], tolerances[name]) for name in tolerances}
        rows = {name: expected[name] for name in self._detections if name in tolerances}
        if any(differences[name].verdict == "differs" for name in rows):
            allowed = {name: tolerances[name].allowed(y) for name, y in rows.items()}
            images = next((len(x) for x in self.inputs.values() if x.ndim), 1)
            for name, ordered in in_expected_order(got, rows, allowed, images).items():
                difference = compare(ordered, expected[name], tolerances[name])
                differences[name] = difference._replace(detail=difference.detail or "its rows are matched as a set")
        return differences

    @property
    def _detections(self) -> Sequence[str]:
        return list(self.interface.get("detections", ()))

    def _inconclusive(self, outcome: Outcome) -> dict[str, Difference]:
        """A detector's outputs count together, since the classes of what it found may well be all 0."""
        expected = outcome.expected.arrays
        reasons = {
            name: why_inconclusive(expected[name], y, self._tolerance(name)) for name, y in self._outputs.items()
        }
        if any(reasons[name] is None and expected[name].size > 1 for name in self._detections):
            reasons.update(dict.fromkeys(self._detections))
        return {
            name: outcome.differences[name]._replace(verdict="inconclusive", detail=reason)
            for name in outcome.names("agrees")
            if (reason := reasons[name])
        }

    def _spreads(self, outcome: Outcome) -> dict[str, float]:
        if not (outcome.names("differs") and isinstance(self.reference, Framework) and self.source):
            return {}
        own = self._differences(self.reference.other_answer(self.source, self.inputs), outcome.expected.arrays)
        return {
            name: error for name in outcome.names("differs") if name in own and (error := own[name].error) is not None
        }

    def _tolerance(self, name: str) -> Tolerance:
        relative, absolute = default_tolerance(self._outputs[name], rounds_otherwise=self._rounds_otherwise)
        return Tolerance(relative if self.rtol is None else self.rtol, absolute if self.atol is None else self.atol)

    @cached_property
    def _rounds_otherwise(self) -> bool:
        """Whether one side computes a layer in integers, and the other in floats.

        A target that offers to dequantize writes integer layers as their real computation, not their exact one.
        """
        if self.subject.options.get("fuse_qdq") or self.subject.options.get("quantize"):
            return True
        to = self.subject.to
        if self.source is None or to not in backend_names() or "dequantize" not in load_backend(to).options:
            return False
        return has_integer_operators(self.source.graph)
