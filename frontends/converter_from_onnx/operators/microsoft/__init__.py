"""The operators that ONNX Runtime's optimizer and quantizer write, in the domain com.microsoft."""

from converter_from_onnx.operators.microsoft import attention, fused, low_bit, quantized, transformers  # noqa: F401
