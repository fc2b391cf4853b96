"""The loop bodies that all dialects share. Each computes one element of its layer's output."""

from converter.codegen.bodies import movement, reduction, windows
from converter.codegen.bodies.table import ELEMENTS

__all__ = ["ELEMENTS", "movement", "reduction", "windows"]
