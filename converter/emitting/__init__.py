"""What the backends that emit a Python package have in common."""

from converter.emitting.excerpt import Excerpt
from converter.emitting.package import model_attributes, write_package
from converter.emitting.spelling import Code, Spelling
from converter.emitting.weights import Weights

__all__ = ["Code", "Excerpt", "Spelling", "Weights", "model_attributes", "write_package"]
