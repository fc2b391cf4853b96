"""The tree of layers that a model's JSON describes. It is read as plain data, and nothing in it is executed."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array

T = TypeVar("T")

MODELS = ("Functional", "Model", "Sequential", "Pipeline")
RECURRENT_LAYERS = ("SimpleRNN", "GRU", "LSTM", "CuDNNGRU", "CuDNNLSTM", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D")
_OWN_MODULES = ("keras", "tf_keras", "tensorflow")
_MAX_DEPTH = 32


class Release(NamedTuple):
    """Of the Keras that saved the file."""

    major: int
    minor: int

    @property
    def passes_masks_along_sequences(self) -> bool:
        """Whether recurrent layers and TimeDistributed give their output the mask of their input."""
        return self < (3, 16)


class Reference(NamedTuple):
    """One result of one call of a layer."""

    layer: str
    call: int
    result: int


@dataclass(eq=False)
class Layer:
    """A layer, a model, or an operation such as `keras.ops.add`."""

    type: str
    """Its class; for an operation, as in "ops.Add" or "tf.math.add"."""
    name: str
    config: dict[str, Any]
    release: Release
    children: dict[str, Layer] = field(default_factory=dict)
    """The layers that it wraps, under the names that a .keras file gives their weights."""
    members: list[Member] = field(default_factory=list)
    """The layers of a model."""
    weights: dict[str, Array] = field(default_factory=dict)

    @property
    def version(self) -> int:
        """The generation of Keras: 2 or 3."""
        return self.release.major

    @property
    def is_model(self) -> bool:
        return self.type in MODELS

    @property
    def is_trainable(self) -> bool:
        return bool(self.config.get("trainable", True))

    @property
    def policy(self) -> str:
        """As in "float32" or "mixed_float16"."""
        policy = self.config.get("dtype") or "float32"
        if isinstance(policy, dict) and isinstance(inner := policy.get("config"), dict):
            policy = inner.get("name", policy.get("class_name"))
        return str(policy)

    def sublayers(self) -> list[Layer]:
        return [*self.children.values(), *(member.layer for member in self.members)]

    def walk(self) -> Iterator[Layer]:
        yield self
        for layer in self.sublayers():
            yield from layer.walk()


class Member(NamedTuple):
    name: str
    layer: Layer
    calls: list[Any]
    """The arguments of each call, as the file has them."""


def expect(value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise InvalidModelError(f"{what} is {value!r:.60}, and should be of type {kind.__name__}")
    return value


def read_architecture(config: dict[str, Any], release: Release, built_in: Container[str]) -> Layer:
    model = LayerReader(release, built_in).read(_decoded(config, 0))
    if not model.is_model:
        raise UnsupportedError(
            f"the model is of the class {model.type!r}, whose code is not in the file",
            hint="save it as a functional model: keras.Model(x, model.call(x)), where x is a keras.Input",
        )
    return model


class LayerReader:
    def __init__(self, release: Release, built_in: Container[str]) -> None:
        self._release, self._built_in = release, built_in
        self._shared: dict[str, Layer] = {}

    def read(self, entry: Any, depth: int = 0) -> Layer:
        if depth > _MAX_DEPTH:
            raise UnsupportedError(f"its layers are nested more than {_MAX_DEPTH} deep")
        entry = expect(entry, dict, "a layer")
        if (key := str(entry.get("shared_object_id"))) in self._shared:
            return self._shared[key]
        config = entry.get("config")
        config = {"layers": config} if isinstance(config, list) else dict(expect(config, dict, "a layer's config"))
        kind = _type_of(entry, config, self._built_in)
        layer = Layer(kind, str(config.get("name") or entry.get("name") or kind.lower()), config, self._release)
        if "shared_object_id" in entry:
            self._shared[key] = layer
        if layer.is_model:
            for inner in expect(config.pop("layers", None), list, "the list of layers"):
                member = self.read(inner, depth + 1)
                calls = expect(inner.get("inbound_nodes", []), list, "the list of a layer's calls")
                layer.members.append(Member(str(inner.get("name", member.name)), member, calls))
            if isinstance(built := entry.get("build_config"), dict):
                config.setdefault("build_input_shape", built.get("input_shape"))
        else:
            layer.children = {key: self.read(inner, depth + 1) for key, inner in _wrapped(layer).items()}
        if any(layer is inner for child in layer.sublayers() for inner in (child, *child.sublayers())):
            raise InvalidModelError(f"the layer {layer.name!r} contains itself")
        return layer


def _type_of(entry: dict[str, Any], config: dict[str, Any], built_in: Container[str]) -> str:
    kind, module = expect(entry.get("class_name"), str, "a layer's class"), str(entry.get("module", "keras"))
    if module.partition(".")[0] not in _OWN_MODULES:  # a user's class may have the name of a built-in one
        return f"Custom>{kind}" if kind in built_in else kind
    if "ops" in module.split(".") or _is_bare_operation(entry, config):
        return f"ops.{kind}"
    if kind in ("TFOpLambda", "SlicingOpLambda"):
        return f"tf.{config.pop('function', '')}"
    if kind == "TensorFlowOpLayer":
        return f"tf.raw_ops.{expect(config.get('node_def'), dict, 'an operation').get('op')}"
    return kind


def _is_bare_operation(entry: dict[str, Any], config: dict[str, Any]) -> bool:
    """An .h5 file from Keras 3 names no modules, but there every layer has a `dtype` and a `trainable`."""
    calls = entry.get("inbound_nodes")
    is_keras_3 = isinstance(calls, list) and any(isinstance(call, dict) and "args" in call for call in calls)
    return is_keras_3 and "module" not in entry and "trainable" not in config and "layers" not in config


def _wrapped(layer: Layer) -> dict[str, Any]:
    """Takes the descriptions of a layer's children out of its config, or makes them up where Keras does."""
    config = layer.config
    if layer.type in ("TimeDistributed", "SpectralNormalization"):
        return {"layer": config.pop("layer", None)}
    if layer.type == "RNN":
        return {"cell": config.pop("cell", None)}
    if layer.type == "StackedRNNCells":
        return {f"cells/{i}": cell for i, cell in enumerate(expect(config.pop("cells", None), list, "its cells"))}
    if layer.type in RECURRENT_LAYERS:
        own = ("return_sequences", "return_state", "go_backwards", "stateful", "time_major", "zero_output_for_mask")
        of_cell = {key: config.pop(key) for key in list(config) if key not in (*own, "dtype", "trainable")}
        config.update({key: of_cell[key] for key in ("name", "batch_input_shape", "dropout") if key in of_cell})
        if layer.type == "CuDNNGRU":
            of_cell["reset_after"] = True
        return {
            "cell": {
                "class_name": f"{layer.type.removeprefix('CuDNN')}Cell",
                "config": of_cell | {"trainable": layer.is_trainable},
            }
        }
    if layer.type == "Bidirectional":
        forward = expect(config.pop("layer", None), dict, "its layer")
        options = expect(forward.get("config"), dict, "its layer's config")
        backwards = options | {"go_backwards": not options.get("go_backwards")}
        mirrored = {"class_name": forward.get("class_name"), "config": backwards}
        return {"forward_layer": forward, "backward_layer": config.pop("backward_layer", None) or mirrored}
    if layer.type in ("MultiHeadAttention", "GroupedQueryAttention"):
        parts = ["query", "key", *(["gate"] if config.get("use_gate") else []), "value", "output"]
        options = {"use_bias": config.get("use_bias", True), "trainable": layer.is_trainable}
        return {f"{part}_dense": {"class_name": "Dense", "config": options} for part in parts}
    return {}


def _decoded(value: Any, depth: int) -> Any:
    """Puts tuples, slices, arrays and references in place of the objects that stand for them in JSON."""
    if depth > 8 * _MAX_DEPTH:
        raise UnsupportedError("its JSON is nested too deeply")
    if isinstance(value, list):
        return [_decoded(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    match value := {key: _decoded(item, depth + 1) for key, item in value.items()}:
        case {"class_name": "__tuple__" | "TensorShape", "items": items}:
            return items
        case {"class_name": "__tuple__", "config": {"value": list(items)} | list(items)}:
            return items
        case {"class_name": "__ellipsis__"}:
            return ...
        case {"class_name": "__slice__", "config": slice() as bounds}:
            return bounds
        case {"start": start, "stop": stop, "step": step, **others} if not others:
            return slice(start, stop, step)
        case {"class_name": "__keras_tensor__", "config": {"keras_history": [str(name), int(call), int(result)]}}:
            return Reference(name, call, result)
        case {"class_name": "__numpy__" | "__tensor__", "config": {"value": numbers, "dtype": dtype}}:
            return _array(numbers, dtype)
        case {"type": "ndarray", "value": numbers}:
            return numbers
    return value


def _array(numbers: Any, dtype: Any) -> Array:
    try:
        return np.array(numbers, element_type(dtype))
    except (ValueError, TypeError, OverflowError) as error:
        raise InvalidModelError(f"a constant holds no array of {dtype}") from error


def element_type(name: object) -> np.dtype[Any]:
    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    if name not in ("bool", "float16", "float32", "float64", *integers):
        raise UnsupportedError(f"elements of type {name!s:.40} are not supported", hint="cut where they are numbers")
    return np.dtype(str(name))
