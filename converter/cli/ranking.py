"""`run --top`: the highest scores of each output, with their labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from converter.cli.tables import print_table
from converter.errors import ConverterError
from converter.ir import Array


def print_top(results: Mapping[str, Array], count: int, label_text: str, file: Path | None) -> None:
    """Labels go with the outputs that have as many classes. `file` is where they came from, if not from the model."""
    labels = label_text.rstrip("\n").split("\n") if label_text else []
    scores = {name: rows for name, array in results.items() if (rows := _as_rows(array)) is not None}
    if not scores:
        raise ConverterError(
            "--top needs an output of one score for each class, and the model has none", hint="leave it out"
        )
    if file and all(rows.shape[1] != len(labels) for rows in scores.values()):
        classes = " or ".join(str(rows.shape[1]) for rows in scores.values())
        raise ConverterError(
            f"{file} has {len(labels)} labels, and the model {classes} classes", hint="give one a line"
        )
    table = [
        [name, item, *entry]
        for name, rows in scores.items()
        for item, row in enumerate(rows)
        for entry in _best(row, count, labels if len(labels) == len(row) else [""] * len(row))
    ]
    print_table("", ["output", "item", "class", "score", "label"], table, right=["item", "class", "score"])


def _as_rows(array: Array) -> Array | None:
    """[items, classes], if all other axes have size 1."""
    items = len(array) if array.ndim > 1 else 1
    if not array.size or array.dtype.kind not in "fiu":
        return None
    classes = max(array.shape[1:] or array.shape, default=0)
    return array.reshape(items, classes) if array.size == items * classes else None


def _best(row: Array, count: int, labels: Sequence[str]) -> list[tuple[int, str, str]]:
    return [
        (index, f"{row[index]:.4g}", labels[index]) for index in np.argsort(-row.astype(float), kind="stable")[:count]
    ]
