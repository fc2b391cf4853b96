"""A model's names as C text."""

_PLAIN = frozenset(range(32, 127)) - frozenset(b'"\\?*')


def string(text: str) -> str:
    """A string literal, which is also safe inside a comment."""
    data = text.encode("utf-8", "backslashreplace")
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in data) + '"'
