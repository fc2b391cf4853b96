"""The result of `verify` as plain data, with the advice that goes with it."""

import math
from collections.abc import Mapping
from typing import Any

from converter.ir import Origin
from converter.tools.verify.trial import Outcome


def describe_findings(
    outcome: Outcome,
    layers: Mapping[str, Any] | None,
    *,
    is_shipped: bool,
    is_random: bool,
    is_calibrated: bool = False,
) -> dict[str, Any]:
    verdict, error = "agrees", None
    if outcome.names("differs") or (layers and layers["first_differing"]):
        verdict, error = "differs", _advice_on_difference(outcome, suggests_layers=not layers and not is_shipped)
        if is_calibrated:
            error += (
                "; the package was quantized, so give an input like its calibration data with --input, "
                "and the error that you accept with --rtol"
            )
    elif names := outcome.names("inconclusive"):
        inputs = "a real input" if is_random else "an input on which the model finds something"
        verdict, listed = "inconclusive", ", ".join(map(repr, names))
        error = (
            f"the comparison is inconclusive, as a model that computes nothing would pass on {listed}; "
            f"give {inputs} with --input, lower --atol if the values are really so small, "
            "or choose other outputs with --output-name"
        )
    return {
        "ok": error is None,
        "verdict": verdict,
        "error": error,
        "checked": outcome.got.source,
        "reference": outcome.expected.source,
        "outputs": [_describe(outcome, name) for name in outcome.differences],
        "layers": layers,
    }


def describe_layers(outcome: Outcome, writers: Mapping[str, Origin]) -> dict[str, Any]:
    differing = [{**_describe(outcome, name), "operator": str(writers[name])} for name in outcome.names("differs")]
    return {
        "tensors": len(writers),
        "compared": len(outcome.differences),
        "first_differing": next(iter(differing), None),
    }


def _advice_on_difference(outcome: Outcome, *, suggests_layers: bool) -> str:
    differing = outcome.names("differs")
    if differing and all(map(outcome.is_within_spread, differing)):
        spread = max(outcome.spreads[name] for name in differing)
        return (
            f"the answers differ, but by no more than the kernels of {outcome.expected.source} among themselves; "
            f"accept that with --atol {spread * 1.1:.2g}"
        )
    return "the answers differ; --layers shows where that starts" if suggests_layers else "the answers differ"


def _describe(outcome: Outcome, name: str) -> dict[str, Any]:
    array, (error, allowed, verdict, detail) = outcome.got.arrays[name], outcome.differences[name]
    if outcome.is_within_spread(name):
        detail += f"; the framework's own kernels differ by {outcome.spreads[name]:.3g}"
    return {
        "name": name,
        "dtype": str(array.dtype),
        "shape": list(array.shape),
        "verdict": verdict,
        "error": _for_json(error),
        "allowed": _for_json(allowed),
        "framework_spread": _for_json(outcome.spreads.get(name)),
        "detail": detail,
    }


def _for_json(number: float | None) -> float | None:
    """JSON has no infinity."""
    return number if number is not None and math.isfinite(number) else None
