"""What a GPU's language must spell, beyond the scalars of any dialect."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from converter.codegen.dialect import Dialect, Value
from converter.ir import DType

if TYPE_CHECKING:
    from converter.codegen.device.writer import DeviceWriter

Access: TypeAlias = Literal["load", "store", "load_quad", "store_quad", "atomic_max"]


class Pages(NamedTuple):
    """How many pages of each space a kernel binds, on a target whose buffers are limited in size."""

    arena: int
    weights: int


class DeviceDialect(Dialect):
    """Tensors go by the names of the kernel's arguments. A float16 is loaded as a float32, and stored from one."""

    group_id: str
    """The number of the workgroup in its launch, of the index type."""
    thread_id: str
    """The number of the thread in its workgroup."""
    barrier: str
    """The statement after which each thread sees what the others of its workgroup put into shared arrays."""

    @abstractmethod
    def supports(self, dtype: DType) -> bool:
        """Layers on other types run on the host."""

    @abstractmethod
    def declare_shared(self, name: str, dtype: DType, size: int, *, quads: bool) -> str:
        """An array of the workgroup, of `size` scalars or quads."""

    @abstractmethod
    def declare_quad(self, name: str, text: str) -> str:
        """The statement that names a quad, whose elements are then `name[0]` to `name[3]`."""

    @abstractmethod
    def quad(self, values: Sequence[Value]) -> str: ...

    @abstractmethod
    def access(self, kind: Access, tensor: str, dtype: DType, index: str, value: str = "") -> str:
        """The expression of a load, or the statement of a store. For a quad, `index` counts quads."""

    @abstractmethod
    def kernel(self, name: str, comment: str, k: DeviceWriter, pages: Pages) -> str:
        """The whole function around what `k` has gathered."""

    @abstractmethod
    def source(self, kernels: Sequence[str]) -> str:
        """A file of these kernels, with the helpers that they call."""

    def load(self, argument: object, dtype: DType, index: str) -> str:
        return self.access("load", str(argument), dtype, index)

    def store(self, argument: object, index: str, value: Value) -> str:
        return self.access("store", str(argument), value.dtype, index, value.text)

    def size(self, name: str) -> str:
        """How a kernel reads one of the sizes that its launch passes."""
        return name

    def moves_quads(self, dtype: DType) -> bool:
        """Whether quads of that type can be loaded and stored."""
        return True

    def uniform(self, k: DeviceWriter, value: Value) -> Value:
        """A loaded value that is the same in all threads, in a form on which a barrier may depend."""
        return value

    def end_kernel(self, k: DeviceWriter) -> None:
        """Adds any last statements."""

    @abstractmethod
    def dot_of_bytes(self, a: Value, b: Value, total: Value) -> str:
        """`total` plus the products of the four signed bytes in two int32."""

    def multiply_add(self, a: Value, b: Value, c: Value) -> str:
        """a * b + c on floats, which may round once or twice."""
        return f"{a.text} * {b.text} + {c.text}"

    def scale_as_float64(self, x: Value, multiplier: Value, shift: Value) -> str | None:
        """For a dialect without float64: the rounded product of such a `Requantize`, from and to int64."""
        return None
