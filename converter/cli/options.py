"""What the subcommands have in common: the options that select a model, and how a failure is shown."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from converter.errors import ConverterError

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path, readable=False)  # a missing file is a refusal, not wrong usage


def _note_debug(context: click.Context, _: click.Parameter, debug: bool) -> None:
    if debug:
        context.meta["converter.debug"] = True


debug_option = click.option(
    "--debug", is_flag=True, expose_value=False, callback=_note_debug, help="Show the traceback of a failure."
)
force_option = click.option("--force", is_flag=True, help="Replace an existing file, or a package that was emitted.")
optimize_option = click.option(
    "--no-optimize", "optimize", flag_value=False, default=True, help="Keep every layer as it was read."
)


class Command(click.Command):
    """Turns a failure into one message and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if ctx.meta.get("converter.debug"):
                raise
            unforeseen = f"{error!r}. This is a fault of the converter; please report the output of --debug"
            message = str(error) if isinstance(error, ConverterError) else unforeseen
            raise click.ClickException("\n".join(map(printable, message.split("\n")))) from error


def printable(text: str) -> str:
    """`text` without characters that a terminal would obey, since a model's names may hold any."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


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
        click.option("--signature", metavar="NAME", help="The entry point, where a model has several."),
        debug_option,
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
            help="A .npy or .npz file; without NAME, a .npz gives its inputs by name. By default inputs are random.",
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
