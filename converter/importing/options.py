"""Remembers which of an operator's options a lowering has read, so that the others can be refused."""

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from converter.errors import InvalidModelError

V = TypeVar("V")
D = TypeVar("D")


class TrackedOptions(Generic[V]):
    def __init__(self, values: Mapping[str, V], is_harmless: Callable[[str, V], bool] = lambda *_: False) -> None:
        """`is_harmless(name, value)` tells the options that cannot change the answer, and so need not be read."""
        self.values, self._is_harmless = values, is_harmless
        self._read: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def required(self, name: str) -> V:
        if name not in self.values:
            raise InvalidModelError(f"the option {name} is missing")
        self._read.add(name)
        return self.values[name]

    def get(self, name: str, default: D) -> V | D:
        self._read.add(name)
        return self.values.get(name, default)

    def ignore(self, *names: str) -> None:
        """Counts them as read."""
        self._read.update(names)

    def unread(self) -> list[str]:
        left = (name for name in self.values if name not in self._read)
        return sorted(name for name in left if not self._is_harmless(name, self.values[name]))
