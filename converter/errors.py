"""The ways in which the converter refuses."""


class ConverterError(Exception):
    """Base of every refusal. The message gives the cause and the way out."""


class InvalidModelError(ConverterError):
    """The file is damaged, or says something that its own framework would reject."""


class UnsupportedError(ConverterError):
    """The model may be sound, but its answer cannot be reproduced."""
