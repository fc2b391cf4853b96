"""Converts trained models into runtimes that stand alone."""

from converter.api import convert, load, read
from converter.errors import ConverterError

__all__ = ["ConverterError", "convert", "load", "read"]
