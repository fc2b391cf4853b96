"""The table of layers and operations, and how a call's arguments reach the function that lowers it."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Tensor
from converter.lowering import OperatorTable, look_up
from converter_from_keras.architecture import Layer
from converter_from_keras.calls import Call, Masked, Named, leaves, map_leaves
from converter_from_keras.wiring import RESULTS, Wiring

F = TypeVar("F", bound=Callable[..., Any])

_HIDDEN_FROM_PLUGINS = ("name", "trainable", "dtype", "batch_input_shape", "node_def")
_CODE_OF_A_LAMBDA = ("function", "module", "output_shape", "mask")


def _describe(b: Builder, call: Call, inputs: list[Tensor | None]) -> tuple[Mapping[str, Any], Sequence[Tensor | None]]:
    """A plugin gets the tensors and then the weights. It must pass over a mask by name, since it cannot read one."""
    options = {
        key: value for key, value in (call.layer.config | call.keywords).items() if key not in _HIDDEN_FROM_PLUGINS
    }
    if call.type == "Lambda":
        options = {key: value for key, value in options.items() if not key.startswith(_CODE_OF_A_LAMBDA)}
    options = dict(_dotted(options))
    if any(name in call.known_masks for name in call.inputs):
        options["mask"] = True
    if call.is_training:
        options["training"] = True
    weights = [b.constant(array, name) for name, array in call.layer.weights.items()]
    return options, [*inputs, *weights]


def _dotted(options: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in options.items():
        if key.endswith(("initializer", "regularizer", "constraint")):
            continue
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        elif value is not None and not any(isinstance(leaf, Named) for leaf in leaves(value)):
            yield prefix + key, value.tolist() if isinstance(value, np.ndarray) else value


OPERATORS: OperatorTable[Call] = OperatorTable(_describe)


def layer(*types: str, keeps_mask: bool = False, takes_integers: bool = False) -> Callable[[F], F]:
    """Registers `lowering(b, call, *arguments, **keywords)`, whose parameters are those of the layer's `call`.

    Its tensors come in the type that the layer computes in, unless they are integers and it `takes_integers`. It
    gives a tensor, a `Masked` one, or a list. With `keeps_mask`, a plain tensor gets the mask of the first input.
    """

    def register(lowering: F) -> F:
        def lower(b: Builder, call: Call, *inputs: Tensor) -> list[Tensor]:
            values = dict(zip(call.inputs, inputs))

            def converted(leaf: Any) -> Any:
                if not isinstance(leaf, Named):
                    return leaf
                x = values[leaf.name]
                return x if call.type == RESULTS or (takes_integers and x.dtype.kind != "f") else b.cast(x, call.dtype)

            keywords = dict(call.keywords)
            call.masks = _masks(b, call, keywords.pop("mask", None), values)
            arguments, keywords = map_leaves(converted, [call.arguments, keywords])
            _check_first_argument(lowering, arguments)
            results = call_with(lowering, [b, call, *arguments], keywords)
            masked = [
                y if isinstance(y, Masked) else Masked(y, call.mask if keeps_mask else None)
                for y in (results if isinstance(results, list) else [results])
            ]
            call.known_masks.update({name: y.mask for name, y in zip(call.outputs, masked) if name and y.mask})
            return [y.tensor for y in masked]

        OPERATORS.register(*types)(lower)
        return lowering

    return register


def _masks(b: Builder, call: Call, given: Any, values: Mapping[str, Tensor]) -> list[Tensor | None]:
    """A mask that is passed as an argument takes the place of the one that came with the tensor."""
    masks = [call.known_masks.get(name) for name in call.inputs]
    for position, leaf in zip(range(len(masks)), leaves(given)):
        if isinstance(leaf, Named):
            masks[position] = b.cast(values[leaf.name], bool)
        elif leaf is not None:
            raise UnsupportedError("its mask is a constant", hint="pass the mask as an input")
    return masks


def _check_first_argument(lowering: Callable[..., Any], arguments: list[Any]) -> None:
    """A parameter that is called `x` takes one tensor; any other first one takes a tensor or a list of them."""
    first = arguments[0] if arguments else []
    takes_one = list(_signature(lowering).parameters)[2] == "x"
    if (takes_one and arguments and not isinstance(first, Tensor)) or not all(
        isinstance(x, Tensor) for x in leaves(first)
    ):
        raise InvalidModelError(f"it takes {'one tensor' if takes_one else 'tensors'}, and is given something else")


_signature = cache(inspect.signature)


def call_with(function: Callable[..., Any], arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Refuses an argument that `function` does not know, unless it is null."""
    signature = _signature(function)
    keywords = {key: value for key, value in keywords.items() if value is not None or key in signature.parameters}
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise UnsupportedError(f"it is called in a way that is not supported ({error})") from error
    return function(*arguments, **keywords)


def inner_calls(call: Call, inner: Layer, count: int = 1) -> tuple[Wiring, list[str], str]:
    """The calls of a layer that `call` wraps, with the names of their `count` inputs and of their result."""
    wiring = Wiring()
    inputs = [wiring.new_name(f"{call.name}/input") for _ in range(count)]
    return wiring, inputs, wiring.add_lone_call(inner, f"{call.name}/{inner.name}", inputs, call.is_training)


def apply_inner(b: Builder, call: Call, inner: Layer, *inputs: Masked) -> Masked:
    wiring, names, result = inner_calls(call, inner, len(inputs))
    OPERATORS.refuse_unsupported([], nested=wiring.calls)
    values = {name: x.tensor for name, x in zip(names, inputs)}
    wiring.masks.update({name: x.mask for name, x in zip(names, inputs) if x.mask})
    OPERATORS.lower(b, wiring.calls, values)
    return Masked(look_up(values, result), wiring.masks.get(result))


@layer(RESULTS)
def _results(b: Builder, call: Call, tensors: list[Tensor]) -> list[Masked]:
    return [Masked(x, mask) for x, mask in zip(tensors, call.masks)]
