from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from converter.cli.command import Command
from converter.cli.options import force_option, model_options, quantize_options, target_options
from converter.cli.plugin_flags import PATH
from converter.cli.progress import showing_progress
from converter.cli.terminal import printable, printable_lines
from converter.conversion import api
from converter.conversion.registry import GROUPS

if TYPE_CHECKING:
    from converter.conversion.batch import Job, Result


@click.command(cls=Command, plugin_groups=GROUPS)
@click.argument("models", type=PATH, nargs=-1, required=True, metavar="MODEL...")
@click.option(
    "-o", "--output", type=PATH, metavar="OUTPUT", help="By default MODEL_numpy or MODEL.onnx, in this folder."
)
@click.option("--output-dir", type=PATH, metavar="FOLDER", help="Where the outputs go, under their default names.")
@click.option("--jobs", type=click.IntRange(1), default=1, metavar="N", help="Convert this many models at once.")
@click.option("--json", "as_json", is_flag=True, help="Print a list with one object for each model.")
@force_option
@target_options
@quantize_options
@click.option(
    "--input", multiple=True, metavar="[NAME=]FILE", help="Data to measure the error of --weights-dtype on; as for run."
)
@click.option("--labels", type=PATH, metavar="FILE", help="The names of the classes, one a line, to keep with it.")
@click.option("--print-after", multiple=True, metavar="PASS", help="Print the graph after this pass, or after `all`.")
@model_options
def convert(
    models: tuple[Path, ...], output: Path | None, output_dir: Path | None, jobs: int, as_json: bool, **options: Any
) -> None:
    """Convert each MODEL, a file or a folder, and print the path of the result.

    \b
    Examples:
      converter convert face_landmark.tflite
      converter convert deploy.prototxt --weights net.caffemodel -o net
      converter convert ocr_det/ -o det.onnx --input-shape x=1,3,h,w
      converter convert net.onnx --to c --quantize int8 --calibration photos/
      converter convert *.tflite --to c --output-dir converted --jobs 4

    With several models it goes on past failures, and its exit status is 1 if there were any.
    """
    if output and (output_dir or len(models) > 1):
        raise click.UsageError("-o names the output of one model; for several, give only --output-dir")
    if len(models) == 1 and not as_json:
        with showing_progress():
            path = api.convert(models[0], output, output_dir=output_dir, **options)
        click.echo(printable(str(path)))
        return
    from converter.conversion.batch import Job, plan_jobs

    planned = [Job(models[0], output)] if output else plan_jobs(models, output_dir or Path(), options["to"] or "numpy")
    results = _run_showing_progress(planned, options, jobs, as_json=as_json)
    if as_json:
        click.echo(json.dumps([result.as_data() for result in results], indent=1))
    if failures := sum(bool(result.error) for result in results):
        raise click.ClickException(f"{failures} of {len(results)} models could not be converted")


def _run_showing_progress(
    jobs: Sequence[Job], options: Mapping[str, Any], processes: int, *, as_json: bool
) -> list[Result]:
    """Prints each result as it comes, and returns them in the order of the jobs."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from converter.conversion.batch import run_jobs

    results = {}
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    console, is_hidden = Console(stderr=True), not sys.stderr.isatty()
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty(), disable=is_hidden
    ) as bar:
        for result in bar.track(run_jobs(jobs, options, processes), len(jobs), description="converting"):
            results[result.job] = result
            for warning in result.warnings:
                print(printable(f"{result.job.model}: {warning}"), file=sys.stderr)
            if result.error:
                print(printable_lines(f"Error: {result.error}"), file=sys.stderr)
            elif not as_json:
                print(printable(str(result.job.output)), flush=True)
    return [results[job] for job in jobs]
