"""The keywords that make an integer model. docs/int8.md explains them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from converter.errors import ConverterError

progress_log = logging.getLogger("converter.progress")
"""Each record's arguments are a stage of calibration, its finished steps and all its steps. An empty stage ends it."""
progress_log.propagate = False


@dataclass(frozen=True)
class QuantizeOptions:
    quantize: str | None = None
    calibration: object = None
    integer_only: bool = False
    integer_io: bool = False
    activations: str | None = None
    keep_float: Sequence[str] = ()
    fuse_qdq: bool = False

    def __post_init__(self) -> None:
        if self.quantize not in (None, "int8"):
            raise ConverterError(
                f"--quantize cannot be {self.quantize!r}", hint="give int8, perhaps with --activations int16"
            )
        if self.activations not in (None, "int8", "int16"):
            raise ConverterError(f"--activations cannot be {self.activations!r}", hint="give int8 or int16")
        if self.quantize and self.fuse_qdq:
            raise ConverterError("--quantize is for a float model, and --fuse-qdq for a quantized one", hint="give one")
        if self.quantize and self.calibration is None:
            raise ConverterError(
                "--quantize needs typical inputs",
                hint="give them with --calibration, or only store the weights smaller with --weights-dtype int8",
            )
        refines = self.integer_only or self.integer_io or self.activations or self.keep_float
        if not self.quantize and (refines or self.calibration is not None):
            raise ConverterError(
                "--calibration, --integer-only, --integer-io, --activations and --keep-float are for quantizing",
                hint="add --quantize int8",
            )
        if self.integer_io and not self.integer_only:
            raise ConverterError("--integer-io is for a model without float layers", hint="add --integer-only")

    @property
    def changes_graph(self) -> bool:
        return bool(self.quantize or self.fuse_qdq)


def split_quantize_options(options: Mapping[str, Any]) -> tuple[QuantizeOptions, dict[str, Any]]:
    """These options, and the others."""
    names = {field.name for field in fields(QuantizeOptions)}
    own = {name: value for name, value in options.items() if name in names and value is not None}
    if isinstance(own.get("keep_float"), str):
        own["keep_float"] = [own["keep_float"]]
    return QuantizeOptions(**own), {name: value for name, value in options.items() if name not in names}
