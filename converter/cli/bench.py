import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import click

from converter.cli.options import PATH, Command, run_options
from converter.cli.tables import print_table


@click.command(cls=Command)
@click.argument("model", type=PATH, metavar="OUTPUT_OR_MODEL")
@click.option("--runs", type=click.IntRange(1), default=20, show_default=True, metavar="N", help="Runs to time.")
@run_options
def bench(model: Path, runs: int, specs: tuple[str, ...], seed: int, threads: int | None, **options: Any) -> None:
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
    rows = [[f"{spent * 1000:.3f}", f"{spent / total:.1%}", kernel, name] for (name, kernel), spent in layers.items()]
    print_table("", ["ms", "share", "kernel", "layer"], rows, right=["ms", "share"])
    click.echo(f"\nmedian {statistics.median(wholes) * 1000:.3f} ms, best {min(wholes) * 1000:.3f} ms of {runs} runs")
