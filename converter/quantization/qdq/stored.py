"""Finds the integers behind a real tensor."""

from converter.ir import Builder, Tensor, layers
from converter.quantization.encodings import with_encoding


def stored_form(b: Builder, real: Tensor) -> Tensor | None:
    """The input of the Dequantize that gives `real`, carrying that layer's encoding."""
    before = b.producer(real)
    if before is None or not isinstance(before.layer, layers.Dequantize):
        return None
    (stored,), quantization = before.inputs, before.layer.quantization
    if stored.value is not None:
        return b.constant(stored.value, stored.name or real.name, quantization)
    return with_encoding(b, stored, quantization)
