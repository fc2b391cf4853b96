"""From a saved Keras model to the layer graph."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError, explained
from converter.ir import Builder, Graph, Tensor
from converter.lowering import Cut, look_up, needed_operators
from converter.plugins import ReadRequest
from converter_from_keras import layers, operations  # noqa: F401 (each fills the table)
from converter_from_keras.architecture import Layer, element_type, read_architecture
from converter_from_keras.calls import Call
from converter_from_keras.saved import Saved, open_model, read_labels
from converter_from_keras.table import OPERATORS, inner_calls
from converter_from_keras.weights import load_weights
from converter_from_keras.wiring import RESULTS, Input, Wiring, read_topology

__all__ = ["OPERATORS", "oracle_arguments", "read"]


def read(request: ReadRequest) -> Graph:
    saved = open_model(request.path, request.weights)
    model, wiring = read_architecture(saved.config, saved.release, OPERATORS.lowerings), Wiring()
    inputs, outputs = wiring.add_outermost(read_topology(model))
    cut = Cut(request, [*inputs, *outputs, *(name for call in wiring.calls for name in call.outputs if name)], outputs)
    results = {name: outputs.get(name, name) for name in cut.outputs}
    calls = needed_operators(wiring.calls, results.values(), given=cut.given)
    OPERATORS.refuse_unsupported(calls, inputs, _wrapped_calls(calls))
    _refuse_theano(saved, calls)
    with saved.weights() as root:
        load_weights(model, root, _is_built_in, lambda layer: OPERATORS.is_custom(layer.type))

    b, values = Builder(request.input_shapes), {}
    used = {*results.values(), *(name for call in calls for name in call.inputs)}
    for name, given in inputs.items():
        if cut.keeps_input(name, is_read=name in used):
            with explained(f"input {name!r}"):
                dtype, shape = element_type(given.dtype), _shape(given)
            values[name] = b.input(name, dtype, shape)
    for name, known in cut.given.items():
        if name not in inputs:
            values[name] = b.input(name, known.dtype if known else np.float32, known.shape if known else None)
    OPERATORS.lower(b, calls, values)
    halves = _in_float16(calls)
    tensors = {name: look_up(values, result) for name, result in results.items()}
    tensors |= {
        name: b.cast(y, np.float16) for name, y in tensors.items() if results[name] in halves and y.dtype.kind == "f"
    }
    _add_labels(b, saved, tensors.values())
    return b.finish(tensors)


def oracle_arguments(request: ReadRequest) -> dict[str, object]:
    saved = open_model(request.path, request.weights)
    model = read_architecture(saved.config, saved.release, OPERATORS.lowerings)
    if foreign := [layer.name for layer in model.walk() if not _is_built_in(layer) and "." not in layer.type]:
        raise UnsupportedError(
            f"Keras cannot be asked, since it would need or run the code of the layer {foreign[0]!r}",
            hint="compare with stored answers instead",
        )
    topology = read_topology(model)
    return {
        "model": str(saved.file.resolve()),
        "weights": str(saved.weights_file.resolve()),
        "version": saved.release.major,
        "input_names": [given.name for given in topology.inputs.values()],
        "output_names": topology.output_names(),
    }


def _is_built_in(layer: Layer) -> bool:
    is_known = layer.is_model or layer.type in OPERATORS.lowerings or layer.type in layers.PARTS
    return is_known and not OPERATORS.is_custom(layer.type)


def _wrapped_calls(calls: Iterable[Call]) -> list[Call]:
    wrappers = [call for call in calls if call.type == "TimeDistributed" and not call.layer.children["layer"].members]
    return [inner for call in wrappers for inner in inner_calls(call, call.layer.children["layer"])[0].calls]


def _refuse_theano(saved: Saved, calls: Iterable[Call]) -> None:
    if saved.backend == "theano" and any("Conv" in layer.type for call in calls for layer in call.layer.walk()):
        raise UnsupportedError(
            "the model was saved on Theano, whose convolutions flip their kernels",
            hint="load it in Keras 2.2 on TensorFlow, and save it again",
        )


def _shape(given: Input) -> list[Any] | None:
    if given.shape is None:
        return None
    if not isinstance(given.shape, list) or not all(size is None or isinstance(size, int) for size in given.shape):
        raise InvalidModelError(f"its shape is {given.shape!r:.60}")
    return ["batch" if axis == 0 and size is None else size for axis, size in enumerate(given.shape)]


def _in_float16(calls: Iterable[Call]) -> set[str | None]:
    """The tensors that Keras would give as float16. They are computed in float32, and rounded if they are outputs."""
    halves: set[str | None] = set()
    for call in calls:
        if call.type == RESULTS:
            halves.update(output for x, output in zip(call.inputs, call.outputs) if x in halves)
        elif call.type.startswith(("tf.", "ops.")):
            if not call.type.lower().endswith("cast") and halves.issuperset(call.inputs):
                halves.update(call.outputs)
        elif call.layer.policy in ("float16", "mixed_float16"):
            halves.update(call.outputs)
    return halves


def _add_labels(b: Builder, saved: Saved, outputs: Iterable[Tensor]) -> None:
    labels = read_labels(saved.file.parent)
    if any(y.shape[-1:] == (len(labels),) for y in outputs):  # otherwise the file is about something else
        b.metadata["labels"] = "\n".join(labels)
