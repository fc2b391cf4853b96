"""The arguments of the calls in model.py: tensors, their places in memory, and functions."""

from collections.abc import Callable

import numpy as np

from converter.ir import Array, DType, Layer, Tensor
from converter.memory import Buffer, Plan
from converter.packaging.excerpt import Excerpt
from converter.packaging.spelling import Code, Spelling, identifier
from converter.packaging.weights import Weights
from converter_to_numpy.kernels.requantization import Requantization
from converter_to_numpy.kernels.windows import Window
from converter_to_numpy.selection import Packed

_LONGEST_KEY = 64


class Arguments:
    """Writes arguments as code, and gathers the weights and the functions that this code refers to."""

    def __init__(self, plan: Plan, spell: Spelling, weights: Weights) -> None:
        self.plan, self.spell, self.weights = plan, spell, weights
        self.excerpts = {
            "kernels": Excerpt("Each kernel is given its arrays once, and yields the calls that compute its layer."),
            "layers": Excerpt("The layers that have no tuned kernel, in plain NumPy."),
        }
        self._buffers = {buffer: Code(f"buffers[{index}]") for index, buffer in enumerate(plan.buffers)}
        self.variables = {state.read: Code(f"states[{index}]") for index, state in enumerate(plan.graph.states)}
        self.layer_name = "model"
        """Of the layer that is being written, after which its nameless constants are named."""

    def declare(self, tensor: Tensor, layer_name: str = "") -> Code:
        self.variables[tensor] = self.spell.name(tensor, tensor.name or layer_name)
        return self.variables[tensor]

    def read(self, value: object, role: str = "constant") -> object:
        """`value`, with code in place of all that has no literal. A constant without a name is named after its role."""
        match value:
            case Tensor(value=None):
                return self.variables[value]
            case Tensor(value=np.ndarray() as array):
                is_number = array.ndim == 0 and array.dtype.kind != "c"
                return self._number(array.flat[0]) if is_number else self._weight(array, value.name, role)
            case np.ndarray():
                return value.item() if value.ndim == 0 else self._weight(value, "", role)
            case Packed(Tensor(value=np.ndarray() as array) as tensor, order, axis):
                return self._weight(array.transpose(order), tensor.name, "weights", axis)
            case Packed(tensor, order):
                return Code(self.variables[tensor] + ("" if list(order) == sorted(order) else f".transpose{order}"))
            case Buffer():
                return self._buffers[value]
            case np.generic():
                return self._number(value)
            case Window() | Requantization():
                return self._record(value)
            case list() | tuple():
                return type(value)(map(self.read, value))
        return self.function("kernels", value) if callable(value) else value

    def place(self, tensor: Tensor) -> Code:
        """Its view of the arena, or else memory of its own."""
        if (view := self.plan.views.get(tensor)) is None:
            return self.spell.call("np.empty", tensor.shape, scalar_type(tensor.dtype))
        layout: dict[str, object] = {"offset": view.offset} if view.offset != 0 else {}
        if not view.is_contiguous:
            layout["strides"] = view.strides
        return self.spell.call("view", self.read(view.storage), scalar_type(tensor.dtype), view.shape, **layout)

    def function(self, module: str, function: Callable[..., object]) -> Code:
        return self.excerpts[module].add_function(function, module)

    def evaluation(self, layer: Layer) -> Code:
        self.excerpts["layers"].add_layer(type(layer))
        return Code(self.spell.layer(layer, "layers") + ".evaluate")

    def _weight(self, array: Array, name: str, role: str, channel_axis: int | None = None) -> Code:
        position = self.weights.add(array, channel_axis=channel_axis)
        key = self.weights.name(position, identifier(name, _LONGEST_KEY) or f"{self.layer_name}_{role}")
        return Code(f"weights[{self.spell.literal(key)}]")

    def _record(self, record: Window | Requantization) -> Code:
        """The call that makes a named tuple, without the fields that have their default values."""
        fields = {
            key: self.read(value, key)
            for key, value in record._asdict().items()
            if isinstance(value, np.ndarray)
            or key not in record._field_defaults
            or value != record._field_defaults[key]
        }
        return self.spell.call(self.function("kernels", type(record)), **fields)

    def _number(self, number: np.generic) -> Code:
        is_short_exact = isinstance(number, np.floating) and type(number)(float(str(number))) == number
        return self.spell.call(scalar_type(number.dtype), float(str(number)) if is_short_exact else number)


def scalar_type(dtype: DType) -> Code:
    return Code(f"np.{dtype.name}")
