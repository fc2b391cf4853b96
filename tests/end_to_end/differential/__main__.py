"""The differential suite's command line."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click
import numpy as np

from converter.errors import ConverterError

from .compare import check_case


@click.command()
@click.argument("source_format", metavar="FORMAT")
@click.option("--python", default=sys.executable, help="An interpreter that has the source framework.")
@click.option("--count", default=100, show_default=True, help="How many models to draw.")
@click.option("--seed", default=0, show_default=True)
@click.option("--to", "backend", default="numpy", show_default=True)
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the models here. If it holds models already, compare those and draw none.",
)
def main(source_format, python, count, seed, backend, folder):
    """Draws random FORMAT models, has their framework answer, and compares. Failing models are kept."""
    models = folder or Path(tempfile.mkdtemp(prefix=f"differential-{source_format}-"))
    if not find_cases(models):
        draw(source_format, python, count, seed, models)
    verdicts = Counter(judge(case, backend) for case in find_cases(models))
    click.echo(f"{verdicts.total()} models: " + ", ".join(f"{n} {verdict}" for verdict, n in verdicts.most_common()))
    if set(verdicts) != {"pass"}:
        sys.exit(1)
    if not folder:
        shutil.rmtree(models)


def find_cases(models):
    return [file.parent for file in sorted(models.glob("*/case.json"))]


def draw(source_format, python, count, seed, models):
    models.mkdir(parents=True, exist_ok=True)
    command = [python, "-B", "-m", f"draw_{source_format}", "--count", str(count), "--seed", str(seed), str(models)]
    if status := subprocess.call(command, env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)}):
        raise click.ClickException(f"draw_{source_format} ended with status {status}; its models are in {models}")


def judge(case, backend):
    try:
        with np.errstate(all="ignore"):
            check_case(case, backend)
    except Exception as error:
        kinds = {ConverterError: "refused", AssertionError: "wrong", Exception: "crash"}
        verdict = next(name for kind, name in kinds.items() if isinstance(error, kind))
        about = json.loads((case / "case.json").read_text("utf-8")).get("about", "")
        click.echo(f"{verdict:8}{case}: {about}\n        {type(error).__name__}: {error}")
        return verdict
    return "pass"


main()
