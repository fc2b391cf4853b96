"""The lowerings, by family. Importing a family enters its sections in the table."""

from ..table import SECTIONS
from . import activations, heads, joining, learned, resampling  # noqa: F401

__all__ = ["SECTIONS"]
