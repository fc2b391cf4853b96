"""Converts trained models into runtimes that stand alone."""

from converter.conversion.api import convert, load
from converter.conversion.reading import read
from converter.errors import ConverterError

__all__ = ["ConverterError", "convert", "load", "read"]
