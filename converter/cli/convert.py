import re
from pathlib import Path
from typing import Any

import click

from converter import api
from converter.cli.options import PATH, Command, force_option, model_options, optimize_option
from converter.cli.terminal import printable
from converter.registry import backend_names, load_backend


def _check_target(_: click.Context, __: click.Parameter, name: str) -> str:
    if name not in backend_names():
        raise click.BadParameter(f"{name!r} is not one of {', '.join(backend_names())}")
    return name


@click.command(cls=Command)
@click.argument("model", type=PATH)
@click.option(
    "--to",
    default="numpy",
    metavar="TARGET",
    callback=_check_target,
    help="numpy (the default), onnx, c, webgpu, cuda or graph.",
)
@click.option(
    "-o", "--output", type=PATH, metavar="OUTPUT", help="By default MODEL_numpy or MODEL.onnx, in this folder."
)
@force_option
@optimize_option
@click.option("--opset", type=int, help="ONNX: the operator set to write.")
@click.option("--dequantize", is_flag=True, help="ONNX: write an integer model in plain floats.")
@click.option(
    "--weights-dtype", type=click.Choice(["float16", "int8"]), help="Store the weights smaller, and report the error."
)
@click.option("--prefix", metavar="NAME", help="C: what its symbols start with, in place of `model`.")
@click.option("--precision", type=click.Choice(["tf32", "fp16"]), help="CUDA: let tensor cores round their operands.")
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
