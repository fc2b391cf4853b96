"""The lowerings, by family. Importing a family enters it in the table."""

from converter_from_tflite.operation import PLAIN_LOWERINGS
from converter_from_tflite.ops import (  # noqa: F401
    audio,
    control,
    detection,
    elementwise,
    images,
    indexing,
    linear,
    mediapipe,
    mediapipe_regions,
    recurrent,
    reductions,
    shapes,
    slicing,
    squeeze,
    types,
)

__all__ = ["PLAIN_LOWERINGS"]
