"""The builtins that come from StableHLO. Importing a family enters it in the table."""

from converter_from_tflite.stablehlo import elementwise, indexing, linear, reductions, shapes  # noqa: F401
