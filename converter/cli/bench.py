import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import click

from converter.cli.command import Command
from converter.cli.options import run_options
from converter.cli.plugin_flags import PATH
from converter.cli.tables import print_table

_LAYERS_SHOWN = 15


@click.command(cls=Command, plugin_groups=["frontends"])
@click.argument("model", type=PATH, metavar="OUTPUT_OR_MODEL")
@click.option("--runs", type=click.IntRange(1), default=20, show_default=True, metavar="N", help="Runs to time.")
@click.option(
    "--all", "shows_all", is_flag=True, help="List every layer in the order of the run, not only the slowest."
)
@run_options
def bench(
    model: Path, runs: int, shows_all: bool, specs: tuple[str, ...], seed: int, threads: int | None, **options: Any
) -> None:
    """Time a package or a source model, as a whole and layer by layer.

    \b
    Examples:
      converter bench face_landmark.tflite --threads 1
      converter bench ocr_det/ --input-shape x=1,3,640,640 --runs 50
    """
    import statistics

    from converter.cli.feeding import prepared

    with prepared(model, specs, seed, threads, options) as (loaded, inputs):
        loaded.run(inputs)  # the first run at a shape binds the kernels
        wholes = []
        for _ in range(runs):
            start = time.perf_counter()
            loaded.run(inputs)
            wholes.append(time.perf_counter() - start)
        timings = defaultdict(list)
        for _ in range(runs):
            for name, kernel, seconds in loaded.profile(inputs):
                timings[name, kernel].append(seconds)
    layers = {key: statistics.median(seconds) for key, seconds in timings.items()}
    total = sum(layers.values()) or 1
    shown = list(layers.items()) if shows_all else _slowest(layers)
    rows = [[f"{spent * 1000:.3f}", f"{spent / total:.1%}", kernel, name] for (name, kernel), spent in shown]
    print_table("", ["ms", "share", "kernel", "layer"], rows, right=["ms", "share"])
    click.echo(f"\nmedian {statistics.median(wholes) * 1000:.3f} ms, best {min(wholes) * 1000:.3f} ms of {runs} runs")


def _slowest(layers: dict[tuple[str, str], float]) -> list[tuple[tuple[str, str], float]]:
    """With one more entry for all the others."""
    ranked = sorted(layers.items(), key=lambda entry: entry[1], reverse=True)
    shown, others = ranked[:_LAYERS_SHOWN], ranked[_LAYERS_SHOWN:]
    if others:
        shown.append(((f"({len(others)} more; --all lists them)", ""), sum(seconds for _, seconds in others)))
    return shown
