"""Stores a model with its inputs and answers, as the differential suite reads them."""

import json

import numpy as np


def save_case(folder, model, runs, answers, about, **case):
    folder.mkdir(parents=True)
    (folder / "model.tflite").write_bytes(model)
    (folder / "case.json").write_text(json.dumps({"model": "model.tflite", "about": about, **case}), "utf-8")
    for number, (inputs, outputs) in enumerate(zip(runs, answers)):
        arrays = {f"in:{name}": x for name, x in inputs.items()} | {f"out:{name}": y for name, y in outputs.items()}
        np.savez(folder / f"run{number}.npz", **arrays)
