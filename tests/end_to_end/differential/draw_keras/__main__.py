"""Takes the generators in turn, for Keras 2 and 3 and in each file format, and has Keras answer from the saved file."""

import argparse
import json
import os
import shutil
import sys
import warnings
from collections import Counter
from pathlib import Path

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")

import numpy as np

from . import layers, operations, sequences  # noqa: F401
from .draw import GENERATORS, Draw


def save(draw, model, folder):
    """Gives the names of the files, and the model as Keras reads it back."""
    form = draw.choice(draw.forms)
    if form != "json":
        model.save(str(folder / f"model.{form}"))
        return {"model": f"model.{form}"}, draw.keras.models.load_model(str(folder / f"model.{form}"), compile=False)
    (folder / "model.json").write_text(model.to_json())
    model.save_weights(str(folder / "model.weights.h5"))
    loaded = draw.keras.models.model_from_json(model.to_json())
    loaded.load_weights(str(folder / "model.weights.h5"))
    return {"model": "model.json"}, loaded


def output_names(draw, model):
    names = [model.layers[-1].name] if isinstance(model, draw.keras.Sequential) else []
    seen = Counter()
    for output in [] if names else model.outputs:
        name = output._keras_history[0].name
        names.append(f"{name}:{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return names


def write_case(draw, generator, folder):
    draw.keras.backend.clear_session()
    result = generator(draw)
    model = result if isinstance(result, draw.keras.Model) else draw.keras.Model(draw.inputs, result)
    for weight in model.weights:
        if "float" in str(weight.dtype):
            values = draw.numbers.uniform(-0.6, 0.6, tuple(weight.shape))
            weight.assign((np.abs(values) + 0.1 if "variance" in weight.name else values).astype(weight.numpy().dtype))
    files, loaded = save(draw, model, folder)
    for number in range(2):
        inputs = draw.run()
        arrays = list(inputs.values())
        results = loaded(arrays if len(arrays) > 1 else arrays[0], training=False)
        results = results if isinstance(results, list | tuple) else [results]
        outputs = {f"out:{name}": np.asarray(y) for name, y in zip(output_names(draw, model), results, strict=True)}
        np.savez(folder / f"run{number}.npz", **{f"in:{name}": x for name, x in inputs.items()}, **outputs)
    about = f"Keras {draw.version}: " + ", ".join(dict.fromkeys(type(layer).__name__ for layer in model.layers))
    (folder / "case.json").write_text(json.dumps(files | {"about": about}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="*", help="The names of generators.")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    generators = [generator for generator in GENERATORS if not arguments.only or generator.__name__ in arguments.only]
    written = 0
    for attempt in range(3 * arguments.count):
        if written == arguments.count:
            break
        rounds, turn = divmod(attempt, len(generators))
        draw, generator = Draw(f"{arguments.seed}/{attempt}", version=2 + rounds % 2), generators[turn]
        folder = arguments.folder / f"{attempt:05}_{generator.__name__}"
        folder.mkdir(parents=True)
        try:
            write_case(draw, generator, folder)
            written += 1
        except Exception as error:  # Keras and TensorFlow refuse with errors of many classes
            print(f"Keras {draw.version} refused {generator.__name__}: {error!r:.200}", file=sys.stderr)
            shutil.rmtree(folder)


main()
