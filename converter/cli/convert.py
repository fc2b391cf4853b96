import re
from pathlib import Path
from typing import Any

import click

from converter import api
from converter.cli.options import PATH, Command, force_option, model_options, target_options
from converter.cli.terminal import printable
from converter.registry import load_backend


@click.command(cls=Command)
@click.argument("model", type=PATH)
@click.option(
    "-o", "--output", type=PATH, metavar="OUTPUT", help="By default MODEL_numpy or MODEL.onnx, in this folder."
)
@force_option
@target_options
@model_options
def convert(model: Path, to: str, output: Path | None, **options: Any) -> None:
    """Convert MODEL, a file or a folder, and print the path of the result.

    \b
    Examples:
      converter convert face_landmark.tflite
      converter convert deploy.prototxt --weights net.caffemodel -o net
      converter convert ocr_det/ --to onnx --input-shape x=1,3,h,w
    """
    written = api.convert(model, output or _default_output(model, to), to=to, **options)
    click.echo(printable(str(written)))


def _default_output(model: Path, to: str) -> Path:
    stem = model.resolve().stem
    if suffix := load_backend(to).suffix:
        return Path(stem + suffix)
    name = re.sub(r"\W", "_", f"{stem}_{to}")
    return Path(name if name.isidentifier() else f"model_{name}")
