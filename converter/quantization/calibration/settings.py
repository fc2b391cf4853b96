"""What the user may choose."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from converter.ir import DType, Node


@dataclass(frozen=True)
class Settings:
    activations: DType = np.dtype(np.int8)  # noqa: RUF009 (a dtype cannot change)
    integer_only: bool = False
    integer_io: bool = False
    keep_float: tuple[str, ...] = ()
    """Names of layers or of their outputs, perhaps with wildcards."""

    def keeps_float(self, node: Node) -> bool:
        return any(is_named(node, pattern) for pattern in self.keep_float)


def names_of(node: Node) -> list[str]:
    names = [name for origin in node.origins for name in (origin.name, *origin.tensors)]
    return [name for name in (*names, *(y.name for y in node.outputs)) if name]


def is_named(node: Node, pattern: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names_of(node))


def name_of(node: Node) -> str:
    """A name by which `keep_float` finds the layer."""
    return next(iter(names_of(node)), "")
