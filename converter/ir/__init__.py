"""The layer graph. This package, and its modules `layers`, `dims`, `windows` and `broadcasting`, are public."""

from converter.ir.builder import Builder
from converter.ir.checks import Checks, Guard
from converter.ir.dims import Dim, Expr, Shape, Symbol
from converter.ir.graph import Graph, Node, Origin, State, Tensor
from converter.ir.interpreter import Interpreter
from converter.ir.layer import Layer, Nested
from converter.ir.recipes.bins import adaptive_pool, bin_cells
from converter.ir.recipes.deformable import deformable_conv
from converter.ir.recipes.detection import select_detections
from converter.ir.recipes.einsum import einsum
from converter.ir.recipes.regions import max_pool_regions
from converter.ir.recipes.sampling import random_normal, random_uniform
from converter.ir.recipes.scatter import scatter_elements
from converter.ir.recorder import Operand
from converter.ir.rewrite import Rule, rewrite, rewrite_between
from converter.ir.shaping import normalize_axis
from converter.ir.text import Labels, format_graph, format_layer
from converter.ir.types import Array, DType, Quantization, TensorType, with_dim
from converter.ir.typical import typical_sizes
from converter.ir.validate import validate

__all__ = [
    "Array",
    "Builder",
    "Checks",
    "DType",
    "Dim",
    "Expr",
    "Graph",
    "Guard",
    "Interpreter",
    "Labels",
    "Layer",
    "Nested",
    "Node",
    "Operand",
    "Origin",
    "Quantization",
    "Rule",
    "Shape",
    "State",
    "Symbol",
    "Tensor",
    "TensorType",
    "adaptive_pool",
    "bin_cells",
    "deformable_conv",
    "einsum",
    "format_graph",
    "format_layer",
    "max_pool_regions",
    "normalize_axis",
    "random_normal",
    "random_uniform",
    "rewrite",
    "rewrite_between",
    "scatter_elements",
    "select_detections",
    "typical_sizes",
    "validate",
    "with_dim",
]
