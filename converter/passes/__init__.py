"""Rewrites that leave a graph's answers as they are."""

from converter.passes.legalize import legalize

__all__ = ["legalize"]
