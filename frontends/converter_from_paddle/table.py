"""The table of lowerings, and the view of an operator that a lowering gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import DTypeLike

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Dim, DType, Tensor, normalize_axis
from converter.lowering import Lowering, OperatorTable
from converter_from_paddle.harmless import is_harmless
from converter_from_paddle.program import Operator
from converter_from_paddle.schema import element_type

UNUSED = "_"
_REQUIRED: Any = object()
L = TypeVar("L", bound=Lowering)


@dataclass(frozen=True)
class Signature:
    """The slots of an operator, under ProgramDesc's names and in PIR's order, which has no names."""

    operands: list[str]
    outputs: list[str]


def _describe(
    b: Builder, operator: Operator, inputs: list[Tensor | None]
) -> tuple[dict[str, Any], list[Tensor | None]]:
    return {name: value for name, value in operator.attributes.items() if not is_harmless(name)}, inputs


TABLE = OperatorTable(_describe)
SIGNATURES: dict[str, Signature] = {}


class Call:
    """An operator with its tensors.

    An option may be an attribute or an operand, under several names. The methods take those names in one string,
    and use the first that is present.
    """

    def __init__(self, b: Builder, operator: Operator, tensors: Sequence[Tensor]) -> None:
        self._b, self.operator, self.type, self.version = b, operator, operator.type, operator.version
        remaining = iter(tensors)
        self._slots = {slot: [next(remaining) for _ in variables] for slot, variables in operator.operands.items()}

    def tensors(self, names: str) -> list[Tensor]:
        self.operator.options.ignore(*names.split())
        return next((self._slots[name] for name in names.split() if self._slots.get(name)), [])

    def attribute(self, names: str, default: Any = _REQUIRED) -> Any:
        """An option that must be known at conversion. An operand gives a flat list."""
        if tensors := self.tensors(names):
            values = [tensor.value for tensor in tensors if tensor.value is not None]
            if len(values) < len(tensors):
                raise UnsupportedError(f"{names.split()[-1]} is computed when the model runs, and must be a constant")
            return [item for value in values for item in value.ravel().tolist()]
        attributes = self.operator.attributes
        value = next((attributes[name] for name in names.split() if name in attributes), default)
        if value is _REQUIRED:
            raise InvalidModelError(f"the attribute {names.split()[-1]} is missing")
        items = value if isinstance(value, list) else [value]
        if value is not default and not all(isinstance(item, int | float | str) for item in items):
            raise InvalidModelError(f"the attribute {names.split()[-1]} holds neither numbers nor text")
        return value

    def numbers(self, names: str, default: Any = _REQUIRED) -> list[Any]:
        value = self.attribute(names, default)
        return list(value) if isinstance(value, list | tuple) else [value]

    def number(self, names: str, default: Any = _REQUIRED) -> Any:
        values = self.numbers(names, default)
        if len(values) != 1:
            raise InvalidModelError(f"{names.split()[-1]} needs one value, but has {len(values)}")
        return values[0]

    def axis(self, names: str, rank: int, default: Any = _REQUIRED) -> int:
        return normalize_axis(self.number(names, default), rank)

    def sizes(self, names: str, default: Any = _REQUIRED) -> list[Dim]:
        """Integers that may be known only when the model runs."""
        tensors = [x if x.dtype.kind == "i" else self._b.cast(x, "int64") for x in self.tensors(names)]
        return (
            [size for tensor in tensors for size in self._b.sizes(tensor)] if tensors else self.numbers(names, default)
        )

    def scalar(self, names: str, dtype: DTypeLike, default: Any = _REQUIRED) -> Tensor:
        """A number that may be known only when the model runs."""
        tensors = self.tensors(names) or [self._b.constant(self.number(names, default))]
        return self._b.cast(self._b.reshape(tensors[0], ()), dtype)

    def dtype(self, names: str, default: DTypeLike = "float32") -> DType:
        spelled = self.attribute(names, -1)
        return element_type(str(default) if spelled == -1 or str(spelled).startswith("Undefined") else spelled)

    def choice(self, names: str, options: dict[Any, Any], default: Any = _REQUIRED) -> Any:
        value = self.attribute(names, default)
        if value not in options:
            raise UnsupportedError(f"{names.split()[-1]} {value!r} is not supported")
        return options[value]

    def channel_axis(self) -> int:
        layout = self.attribute("data_format data_layout", "NCHW")
        return -1 if layout.upper().endswith("C") else 1

    def ignore(self, names: str) -> None:
        self.operator.options.ignore(*names.split())


def lowers(types: str, signature: str = "X -> Out") -> Callable[[L], L]:
    """Registers `lowering(b, call, *arguments)` for the operators `types`, which are PIR's names and ProgramDesc's.

    The signature reads `arguments | options -> outputs`. An argument is one tensor, or with `?` perhaps None, or with
    `*` a list. The options are those that PIR passes as further operands. `_` is a slot that is not used.
    """
    operands, outputs = signature.split("->")
    arguments = [slot for slot in operands.partition("|")[0].split() if slot != UNUSED]
    slots = [slot.rstrip("?*") for slot in operands.replace("|", " ").split()]
    SIGNATURES.update(dict.fromkeys(types.split(), Signature(slots, outputs.split())))

    def register(lowering: L) -> L:
        @TABLE.register(*types.split())
        def lower(b: Builder, operator: Operator, *tensors: Tensor) -> Tensor | Sequence[Tensor | None] | None:
            call = Call(b, operator, tensors)
            results = lowering(b, call, *(_argument(call, slot) for slot in arguments))
            if operator.scalars_are_vectors and isinstance(results, Tensor) and results.rank == 0:
                return b.reshape(results, [1])
            return results

        return lowering

    return register


def _argument(call: Call, slot: str) -> Tensor | list[Tensor] | None:
    tensors = call.tensors(slot.rstrip("?*"))
    if slot.endswith("*"):
        return tensors
    if len(tensors) > 1 or not (tensors or slot.endswith("?")):
        raise InvalidModelError(f"needs one tensor as {slot.rstrip('?')}, but has {len(tensors)}")
    return tensors[0] if tensors else None
