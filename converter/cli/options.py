"""The flags that several subcommands have."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from converter.cli.command import debug_option
from converter.cli.plugin_flags import PATH, parse_pairs
from converter.conversion.registry import backend_names

F = TypeVar("F", bound=Callable[..., Any])
_LAYOUT = click.Choice(["NCHW", "NHWC"], case_sensitive=False)

force_option = click.option("--force", is_flag=True, help="Replace an existing file, or a package that was emitted.")
fuse_option = click.option(
    "--fuse-qdq", is_flag=True, help="Run a model with Quantize and Dequantize layers in integers."
)
optimize_option = click.option(
    "--no-optimize", "optimize", flag_value=False, default=True, help="Keep every layer as it was read."
)


def model_options(command: F) -> F:
    """Adds the keywords of `converter.read`."""
    options: list[Callable[[F], F]] = [
        click.option(
            "--weights", type=PATH, metavar="FILE", help="The weights, if they cannot be found by themselves."
        ),
        click.option("--from", "format", metavar="FORMAT", help="The format, if the content does not tell it."),
        click.option(
            "--input-shape",
            "input_shapes",
            metavar="NAME=1,3,h,w",
            multiple=True,
            callback=_parse_shapes,
            help="An input's shape; a word is a dynamic dimension. Repeat it for several inputs.",
        ),
        click.option("--member", metavar="NAME", help="The model, where an archive holds several."),
        click.option("--plugin", "plugins", type=PATH, multiple=True, metavar="FILE.py", help="Operators of your own."),
        click.option("--input-name", "input_names", multiple=True, metavar="TENSOR", help="Start at this tensor."),
        click.option("--output-name", "output_names", multiple=True, metavar="TENSOR", help="End at this tensor."),
        click.option("--input-layout", type=_LAYOUT, metavar="NCHW|NHWC", help="Take 4-D inputs in this layout."),
        click.option("--output-layout", type=_LAYOUT, metavar="NCHW|NHWC", help="Give 4-D outputs in this layout."),
        click.option(
            "--channel-axis",
            metavar="NAME=AXIS",
            multiple=True,
            callback=partial(parse_pairs, click.INT),
            help="Where an input or output of the source has its channels, if the layers do not tell.",
        ),
        click.option("--input-dtype", type=click.Choice(["uint8", "float32"]), help="Take the image as this type."),
        click.option("--swap-rb", is_flag=True, help="First reverse the image's three channels."),
        click.option(
            "--mean",
            callback=_parse_mean,
            metavar="M[,M,M]|FILE",
            help="Then subtract this: numbers for the channels, or a .binaryproto or .npy file.",
        ),
        click.option("--std", callback=_parse_numbers, metavar="S[,S,S]", help="Then divide each channel by this."),
        debug_option,
    ]
    return _decorate(command, options)


def target_options(command: F) -> F:
    """Adds the keywords of `converter.convert` that choose the result."""
    options: list[Callable[[F], F]] = [
        click.option(
            "--to",
            metavar="TARGET",
            callback=check_target,
            help="numpy, onnx, c, webgpu, cuda or graph. By default the output's suffix decides, or else numpy.",
        ),
        optimize_option,
        click.option(
            "--weights-dtype",
            type=click.Choice(["float16", "int8"]),
            help="Store the weights smaller, and report the error.",
        ),
    ]
    return _decorate(command, options)


def quantize_options(command: F) -> F:
    """Adds the keywords of `converter.convert` that make an integer model."""
    options: list[Callable[[F], F]] = [
        click.option("--quantize", type=click.Choice(["int8"]), help="Compute in integers; it needs --calibration."),
        click.option(
            "--calibration",
            type=PATH,
            metavar="DATA",
            help="Typical inputs: a folder of pictures, .npy or .npz files, or one such file.",
        ),
        click.option("--integer-only", is_flag=True, help="Quantize every layer by TFLite's rules, or refuse."),
        click.option("--integer-io", is_flag=True, help="With --integer-only: take and give integers, not floats."),
        click.option("--activations", type=click.Choice(["int8", "int16"]), help="Their type; by default int8."),
        click.option("--keep-float", multiple=True, metavar="LAYER", help="Leave it in floats; * is a wildcard."),
        fuse_option,
    ]
    return _decorate(command, options)


def run_options(command: F) -> F:
    """Adds what `feeding.prepared` takes."""
    options: list[Callable[[F], F]] = [
        click.option(
            "--input",
            "specs",
            metavar="[NAME=]FILE",
            multiple=True,
            help="A .npy, .npz, PNG or JPEG file; a .npz may name the inputs itself. By default they are random.",
        ),
        click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="For random inputs."),
        click.option("--threads", type=click.IntRange(1), metavar="N", help="The most threads to compute with."),
        model_options,
    ]
    return _decorate(command, options)


def _decorate(command: F, options: Sequence[Callable[[F], F]]) -> F:
    for option in reversed(options):
        command = option(command)
    return command


def check_target(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name is not None and name not in backend_names():
        raise click.BadParameter(f"{name!r} is not one of {', '.join(backend_names())}")
    return name


def _parse_mean(context: click.Context, parameter: click.Parameter, text: str | None) -> list[float] | Path | None:
    try:
        return _parse_numbers(context, parameter, text)
    except click.BadParameter:
        if text and (Path(text).exists() or Path(text).suffix[1:].isalpha()):
            return Path(text)
        raise


def _parse_numbers(_: click.Context, __: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(number) for number in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of numbers, as in 123.7,116.3,103.5") from None


def _parse_shapes(_: click.Context, __: click.Parameter, specs: tuple[str, ...]) -> dict[str, list[int | str]]:
    shapes: dict[str, list[int | str]] = {}
    for spec in specs:
        name, _equals, text = spec.rpartition("=")
        dims = [dim.strip() for dim in text.split(",")] if text else []
        if not name or not all(dim.isdecimal() or dim.isidentifier() for dim in dims):
            raise click.BadParameter(f"{spec!r} is not a name, '=' and sizes or words, as in data=1,3,h,w")
        if name in shapes:
            raise click.BadParameter(f"{name!r} is given twice")
        shapes[name] = [int(dim) if dim.isdecimal() else dim for dim in dims]
    return shapes
