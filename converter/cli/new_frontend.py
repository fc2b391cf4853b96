from pathlib import Path

import click

from converter.cli.command import Command, debug_option
from converter.cli.plugin_flags import PATH
from converter.cli.terminal import printable
from converter.tools.scaffold import write_frontend


@click.command("new-frontend", cls=Command)
@click.argument("name")
@click.option("-o", "--output", type=PATH, metavar="FOLDER", help="By default converter-from-NAME, in this folder.")
@debug_option
def new_frontend(name: str, output: Path | None) -> None:
    """Start a plugin for the format NAME, and print its folder.

    The package already works: it reads a toy format, and its tests pass.

    \b
    Example:
      converter new-frontend ncnn
      pip install --editable './converter-from-ncnn[test]'
      pytest converter-from-ncnn
    """
    folder = output or Path(f"converter-from-{name}")
    write_frontend(name, folder)
    click.echo(printable(str(folder)))
