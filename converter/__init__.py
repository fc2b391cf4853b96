"""Converts trained models into runtimes that stand alone."""

from converter.api import convert, load
from converter.errors import ConverterError
from converter.reading import read

__all__ = ["ConverterError", "convert", "load", "read"]
