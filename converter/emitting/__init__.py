"""What the backends that emit a Python package have in common."""

from converter.emitting.excerpt import Excerpt
from converter.emitting.named_sizes import NamedSizes
from converter.emitting.package import fetch_sizes, indent, label, model_attributes, plan_module, write_package
from converter.emitting.spelling import Code, Spelling
from converter.emitting.weights import Weights

__all__ = [
    "Code",
    "Excerpt",
    "NamedSizes",
    "Spelling",
    "Weights",
    "fetch_sizes",
    "indent",
    "label",
    "model_attributes",
    "plan_module",
    "write_package",
]
