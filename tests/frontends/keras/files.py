"""Writes small files in Keras 2's layout, without Keras."""

import json

import h5py
import numpy as np

KERNEL = np.array([[1, -2], [3, 4], [0, 5]], np.float32)
BIAS = np.array([0.5, -1], np.float32)
X = np.array([[1, 2, -3], [0, 1, 1]], np.float32)


def layer(kind, name, **config):
    return {"class_name": kind, "config": {"name": name, **config}}


def dense(name="dense", **config):
    return layer("Dense", name, **{"units": 2, "batch_input_shape": [None, 3]} | config)


def sequential(*layers, name="sequential"):
    return layer("Sequential", name, layers=list(layers))


def functional(inputs, calls, outputs):
    """`inputs` are {name: shape}, and `calls` are (layer, the names of the layers that it reads)."""
    entries = [layer("InputLayer", name, batch_input_shape=shape) | {"name": name} for name, shape in inputs.items()]
    for entry, sources in calls:
        entries.append(entry | {"name": entry["config"]["name"], "inbound_nodes": [[[x, 0, 0, {}] for x in sources]]})
    ends = {"input_layers": [[name, 0, 0] for name in inputs], "output_layers": [[name, 0, 0] for name in outputs]}
    return layer("Functional", "model", layers=entries, **ends)


DENSE_WEIGHTS = {"dense": {"dense/kernel:0": KERNEL, "dense/bias:0": BIAS}}


def write_h5(path, model, weights=DENSE_WEIGHTS, **attributes):
    """Without a model, the file holds weights alone."""
    with h5py.File(path, "w") as file:
        file.attrs.update({"keras_version": "2.4.0", "backend": "tensorflow"} | attributes)
        if model:
            file.attrs["model_config"] = json.dumps(model)
        root = file.create_group("model_weights") if model else file
        root.attrs["layer_names"] = [name.encode() for name in weights]
        for name, arrays in weights.items():
            group = root.create_group(name)
            group.attrs["weight_names"] = [key.encode() for key in arrays]
            for key, array in arrays.items():
                group[key] = array
    return path
