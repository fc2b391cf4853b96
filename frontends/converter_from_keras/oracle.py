"""The answers of Keras, for `converter verify`."""

import json
import os
from importlib import import_module
from importlib.metadata import version as installed_version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
_PACKAGES = {name: installed_version(name) for name in ("keras", "tf_keras") if find_spec(name)}


def framework() -> "str | None":
    titles = {"keras": "Keras", "tf_keras": "tf-keras"}
    return " and ".join(f"{titles[name]} {version}" for name, version in _PACKAGES.items()) or None


def answer(
    inputs: "dict[str, Any]",
    names: "list[str]",
    model: str,
    weights: str,
    version: int,
    input_names: "list[str]",
    output_names: "list[str]",
) -> "dict[str, Any]":
    """A file is answered by the generation of Keras that wrote it, since the two differ in some layers."""
    fitting = [name for name, found in _PACKAGES.items() if found.startswith(f"{version}.")]
    if not fitting:
        raise SystemExit(
            f"the file is from Keras {version}; run `pip install {'tf-keras' if version == 2 else 'keras'}`"
        )
    keras = import_module(fitting[0])
    network = _load(keras, Path(model), weights)
    arrays = [inputs[name] for name in input_names]
    outputs = dict(zip(output_names, _predict(network, arrays)))
    inner = {layer.name: layer for layer in network.layers if layer.name in names and layer.name not in outputs}
    plain = {name: layer for name, layer in inner.items() if len(layer._inbound_nodes) == 1}
    tensors = {name: layer.output for name, layer in plain.items() if hasattr(layer.output, "shape")}
    if tensors and not any(getattr(layer, "stateful", False) for layer in network.layers):
        outputs.update(zip(tensors, _predict(keras.Model(network.inputs, list(tensors.values())), arrays)))
    return {name: outputs[name] for name in names if name in outputs}


def _load(keras: Any, model: Path, weights: str) -> Any:
    with model.open("rb") as file:
        is_json = not file.read(4).startswith((b"PK", b"\x89HDF"))
    if is_json:
        network = keras.models.model_from_json(json.dumps(json.loads(model.read_bytes())))
    else:
        network = keras.models.load_model(str(model), compile=False)
    if weights != str(model):
        network.load_weights(weights)
    return network


def _predict(network: Any, arrays: "list[Any]") -> "list[Any]":
    given = getattr(network, "input", None)
    if isinstance(given, dict):
        return _flatten(network.predict_on_batch(dict(zip(sorted(given), arrays))))
    return _flatten(network.predict_on_batch(arrays if isinstance(given, (list, tuple)) else arrays[0]))


def _flatten(results: Any) -> "list[Any]":
    if isinstance(results, dict):
        results = [results[key] for key in sorted(results)]
    if isinstance(results, (list, tuple)):
        return [array for result in results for array in _flatten(result)]
    return [np.asarray(results)]
