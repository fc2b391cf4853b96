"""Rewrites that leave a graph's answers as they are.

A backend lists those that it needs for `run_passes`, in this order:
inline_quantized -> simplify -> set_layout -> legalize -> skip_unread_pixels -> fuse
"""

from converter.passes.fuse import fuse
from converter.passes.inline_quantized import inline_quantized
from converter.passes.legalize import legalize
from converter.passes.pipeline import Pass, run_passes
from converter.passes.set_layout import set_layout
from converter.passes.simplify import simplify, simplifying_passes
from converter.passes.skip_unread_pixels import skip_unread_pixels

__all__ = [
    "Pass",
    "fuse",
    "inline_quantized",
    "legalize",
    "run_passes",
    "set_layout",
    "simplify",
    "simplifying_passes",
    "skip_unread_pixels",
]
