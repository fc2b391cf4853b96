"""Rewrites that leave a graph's answers as they are. A backend calls those that it needs, in this order:

inline_quantized -> simplify -> set_layout -> legalize -> fuse
"""

from converter.passes.fuse import fuse
from converter.passes.inline_quantized import inline_quantized
from converter.passes.legalize import legalize
from converter.passes.set_layout import set_layout
from converter.passes.simplify import simplify

__all__ = ["fuse", "inline_quantized", "legalize", "set_layout", "simplify"]
