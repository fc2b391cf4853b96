"""Registers operations. One function serves both libraries, which name the same parameters differently."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Dim, Tensor, normalize_axis
from converter_from_keras.architecture import expect
from converter_from_keras.calls import Call, Named, leaves, map_leaves
from converter_from_keras.table import OPERATORS, call_with

F = TypeVar("F", bound=Callable[..., Any])

_USUAL_NAMES = {
    **dict.fromkeys(["x1", "a", "input", "inputs", "input_tensor", "tensor", "features", "logits", "images", "t"], "x"),
    **dict.fromkeys(["x2", "b"], "y"),
}
_PROTO_TYPES = {"DT_FLOAT": "float32", "DT_DOUBLE": "float64", "DT_HALF": "float16"}
_RAW_TYPE_ATTRIBUTES = (
    "T",
    "Tidx",
    "Tshape",
    "Tperm",
    "Tdim",
    "Tpaddings",
    "Tmultiples",
    "Index",
    "N",
    "SrcT",
    "Truncate",
)


def operation(keras: str = "", tf: str = "", raw: str = "", **renamed: str) -> Callable[[F], F]:
    """Registers `function(b, *arguments, **keywords)` under names that are parted by spaces.

    `keras` are classes of `keras.ops`, `tf` functions of TensorFlow, and `raw` the kernels that TensorFlow 2.0 to 2.3
    stored. `renamed` gives our name for each keyword that they call otherwise.
    """
    types = [
        f"{prefix}.{name}"
        for prefix, names in (("ops", keras), ("tf", tf), ("tf.raw_ops", raw))
        for name in names.split()
    ]

    def register(function: F) -> F:
        def lower(b: Builder, call: Call, *inputs: Tensor) -> Any:
            values = dict(zip(call.inputs, inputs))
            arguments, keywords = _raw_arguments(call) if "node_def" in call.layer.config else _arguments(call)
            call.options.ignore(*call.layer.config)
            arguments, keywords = map_leaves(
                lambda x: values[x.name] if isinstance(x, Named) else x, [arguments, keywords]
            )
            keywords = {
                (_USUAL_NAMES | renamed).get(key, key): value for key, value in keywords.items() if key != "name"
            }
            return call_with(function, [b, *arguments], keywords)

        OPERATORS.register(*types)(lower)
        return function

    return register


def _arguments(call: Call) -> tuple[list[Any], dict[str, Any]]:
    """An operation of Keras 3 keeps some of its arguments in its config."""
    config = call.layer.config if call.type.startswith("ops.") else {}
    stored = {key: value for key, value in config.items() if key != "dtype" or not isinstance(value, dict)}
    return call.arguments, stored | call.keywords


def _raw_arguments(call: Call) -> tuple[list[Any], dict[str, Any]]:
    """The constants are stored by their positions among the tensors, and the keywords as attributes."""
    config, arguments = call.layer.config, list(leaves(call.arguments))
    constants = expect(config.get("constants") or {}, dict, "its constants")
    for position in sorted(constants, key=lambda key: (len(key), key)):
        arguments.insert(int(position) if position.isdigit() else 0, constants[position])
    keywords = {}
    for key, attribute in expect(config["node_def"].get("attr", {}), dict, "its attributes").items():
        match attribute:
            case _ if key in _RAW_TYPE_ATTRIBUTES or key.startswith("_"):
                pass
            case {"b": value} | {"f": value}:
                keywords[key] = value
            case {"i": str(number)} if number.lstrip("-").isdigit():
                keywords[key] = int(number)
            case {"list": {"i": list(numbers)}}:
                keywords[key] = [int(number) for number in numbers]
            case {"type": str(name)}:
                keywords[key] = _PROTO_TYPES.get(name, name.removeprefix("DT_").lower())
            case _:
                raise UnsupportedError(f"its attribute {key!r} is not supported")
    return arguments, keywords


def as_tensors(b: Builder, *operands: Any, floats: bool = False) -> list[Tensor]:
    """The operands in one type. Numbers take that of the tensors, unless that would cut off a fraction."""
    parts = [_packed(b, x) for x in operands]
    types = [x.dtype for x in parts if isinstance(x, Tensor)]
    kinds = {x.dtype.kind for x in parts}
    if float_types := [dtype for dtype in types if dtype.kind == "f"]:
        dtype = np.result_type(*float_types)
    elif floats or "f" in kinds:
        dtype = np.dtype(np.float32)
    else:
        dtype = np.result_type(*types) if types else np.dtype(bool)
        if dtype.kind == "b" and kinds != {"b"}:
            dtype = np.dtype(np.int32)
    return [b.cast(x, dtype) if isinstance(x, Tensor) else b.tensor(x, dtype) for x in parts]


def as_tensor(b: Builder, operand: Any, *, floats: bool = False) -> Tensor:
    return as_tensors(b, operand, floats=floats)[0]


def _packed(b: Builder, operand: Any) -> Any:
    """A tensor or an array, from lists that may hold both."""
    if isinstance(operand, Tensor):
        return operand
    if any(isinstance(leaf, Tensor) for leaf in leaves(operand)):
        return b.stack(as_tensors(b, *expect(operand, list, "an argument")), 0)
    try:
        array = np.asarray(operand)
    except ValueError as error:
        raise InvalidModelError("an argument is a list whose rows differ in length") from error
    if array.dtype.kind not in "biuf":
        raise InvalidModelError(f"an argument is {operand!r:.60}, and should hold numbers")
    return array


def as_dims(b: Builder, sizes: Any) -> list[Dim]:
    """From numbers, tensors, or lists of both."""
    dims: list[Dim] = []
    for leaf in leaves(sizes):
        if isinstance(leaf, Tensor):
            dims += b.sizes(leaf)
        else:
            dims += [expect(size, int, "a size") for size in np.ravel(leaf).tolist()]
    return dims


def as_integers(values: Any) -> list[int]:
    return [expect(value, int, "an axis or a count") for leaf in leaves(values) for value in np.ravel(leaf).tolist()]


def as_axis(axis: Any, rank: int) -> int:
    if len(axes := as_integers(axis)) != 1:
        raise InvalidModelError(f"it takes one axis, and is given {axes}")
    return normalize_axis(axes[0], rank)


def as_axes(axis: Any, x: Tensor) -> list[int]:
    """None stands for all."""
    given: Iterable[int] = range(x.rank) if axis is None else as_integers(axis)
    return [normalize_axis(number, x.rank) for number in given]
