"""What all kernels share."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Steps: TypeAlias = Iterator[Callable[[], object]]
