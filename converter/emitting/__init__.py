"""What the backends that emit a Python package have in common."""

from converter.emitting.excerpt import Excerpt
from converter.emitting.package import indent, label, model_attributes, plan_module, write_package
from converter.emitting.spelling import Code, Spelling
from converter.emitting.weights import Weights

__all__ = [
    "Code",
    "Excerpt",
    "Spelling",
    "Weights",
    "indent",
    "label",
    "model_attributes",
    "plan_module",
    "write_package",
]
