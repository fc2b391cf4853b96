from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from converter.cli.command import Command
from converter.cli.options import force_option, run_options
from converter.cli.plugin_flags import PATH
from converter.cli.tables import print_table
from converter.conversion.output import check_replaceable, staged
from converter.conversion.sources import note_source
from converter.errors import os_errors

if TYPE_CHECKING:
    from converter.ir import Array

_VALUES_SHOWN = 10
_DEFAULT_TOP = 5


@click.command(cls=Command, plugin_groups=["frontends"])
@click.argument("model", type=PATH, metavar="OUTPUT_OR_MODEL")
@click.option("-o", "--output", type=PATH, metavar="RESULTS.npz", help="Save the outputs under their names.")
@force_option
@click.option("--top", type=click.IntRange(1), metavar="K", help="Print the K highest scores in place of the summary.")
@click.option("--labels", type=PATH, metavar="FILE", help="One a line, for --top; by default the model's own.")
@run_options
def run(
    model: Path,
    output: Path | None,
    force: bool,
    top: int | None,
    labels: Path | None,
    specs: tuple[str, ...],
    seed: int,
    threads: int | None,
    **options: Any,
) -> None:
    """Run a package or a source model, and summarize each output.

    \b
    Examples:
      converter run face_landmark.tflite
      converter run net --input data=image.npy -o results.npz
      converter run ocr_det/ --input-shape x=1,3,320,640 --seed 7
      converter run mobilenet.tflite --input cat.jpg --mean 127.5 --std 127.5 --top 3

    A package is Python code: run only those that you trust.
    """
    from converter.cli.feeding import prepared
    from converter.cli.ranking import print_top
    from converter.conversion.feeding.labels import read_labels

    note_source(model)
    if output:
        check_replaceable(output, force)
    label_text = read_labels(labels) if labels else ""
    with prepared(model, specs, seed, threads, options) as (loaded, inputs):
        results = loaded.run(inputs)
    if output:
        with os_errors(output), staged(output, force) as path:
            _save(path, results)
    if top or labels:
        print_top(results, top or _DEFAULT_TOP, label_text if labels else loaded.metadata.get("labels", ""), labels)
        return
    numbers = ["min", "mean", "max", "argmax"]
    print_table("", ["output", "type", *numbers, "values"], map(_summarize, results, results.values()), numbers)


def _summarize(name: str, array: Array) -> list[object]:
    import numpy as np

    statistics = [""] * 4
    if array.size and array.dtype.kind != "c":
        with np.errstate(all="ignore"):
            statistics = [f"{value:.4g}" for value in (array.min(), array.mean(dtype=float), array.max())]
        statistics.append(str(array.argmax()))
    first = [f"{value:.4g}" if array.dtype.kind in "fc" else str(value) for value in array.flat[:_VALUES_SHOWN]]
    if array.size > len(first):
        first.append("...")
    return [name, f"{array.dtype}{list(array.shape)}", *statistics, " ".join(first)]


def _save(path: Path, results: Mapping[str, Array]) -> None:
    """As `numpy.savez`, which cannot take an output called "file"."""
    import zipfile

    import numpy as np

    with zipfile.ZipFile(path, "w") as archive:
        for name, array in results.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
