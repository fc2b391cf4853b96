"""The loop bodies that all dialects share. Each computes one element of its layer's output."""

from converter.kernels.bodies import movement, reduction, windows
from converter.kernels.bodies.table import ELEMENTS

__all__ = ["ELEMENTS", "movement", "reduction", "windows"]
