"""What the user is told of an exception, and whose fault it is."""

from converter.conversion.registry import third_party_packages
from converter.errors import OUT_OF_MEMORY, ConverterError, where_raised


def describe_failure(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    if not isinstance(error, ConverterError):
        if where := where_raised(error, third_party_packages()):
            return f"{error!r}{where}. This is a fault of that plugin; --debug shows more"
        return f"{error!r}. This is a fault of the converter; please report the output of --debug"
    cause = error.__cause__
    where = where_raised(cause, third_party_packages()) if cause and not isinstance(cause, ConverterError) else ""
    return f"{error} (raised{where})" if where not in str(error) else str(error)
