"""What the runtime asks of a GPU's interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

from converter.packaging.base import Array

ALIGNMENT = 256

Space: TypeAlias = Literal["weights", "arena"]
"""The two stretches of device memory. Kernels write only to the arena."""


class Place(NamedTuple):
    """A byte of device memory, in the block from `start` to `end`. A kernel that is given it stays in that block."""

    space: Space
    offset: int
    start: int
    end: int

    def at(self, nbytes: int) -> "Place":
        return self._replace(offset=self.offset + nbytes)


STATUS = Place("arena", 0, 0, ALIGNMENT)
"""A word that is 0 until a kernel fails."""


class View(NamedTuple):
    """A contiguous array on the device."""

    place: Place
    dtype: str
    shape: tuple[int, ...]


class Launch(NamedTuple):
    label: str
    kernel: str
    groups: int
    arguments: tuple[Place, ...]
    sizes: tuple[int, ...]


class Driver(ABC):
    """Writes, launches and reads take effect in the order of the calls."""

    name: str
    """Of the device."""
    failures: ClassVar[Mapping[int, str]] = {1: "an index is out of range: check the inputs that are used as indices"}
    """What each status means."""

    @abstractmethod
    def __init__(self, program: Mapping[str, Any], sources: Mapping[str, str]) -> None:
        """Takes the text of each file of kernels. Without a device, raises a RunError that says what to install."""

    @abstractmethod
    def reserve(self, space: Space, nbytes: int) -> None:
        """Enlarges the space, and keeps its contents. Nothing that was prepared before is called again."""

    @abstractmethod
    def write(self, place: Place, array: Array) -> None:
        """The array may have any layout and byte order, and may be empty. The rest of its last word may be zeroed."""

    @abstractmethod
    def prepare(self, launches: Sequence[Launch]) -> Callable[[], None]:
        """A function that starts the launches, and may be called many times."""

    @abstractmethod
    def read(self, views: Sequence[View]) -> list[Array]:
        """New arrays, once all that was started has finished."""
