"""The commands that tell what this machine has."""

import click

from converter.cli.command import Command, debug_option
from converter.cli.tables import print_table
from converter.cli.terminal import printable
from converter.conversion.registry import GROUPS, installed, load_backend
from converter.errors import ConverterError


@click.command(cls=Command)
@debug_option
def plugins() -> None:
    """List the frontends and backends, and report those that cannot be used.

    \b
    Example:
      converter plugins
    """
    rows = [
        [group.removesuffix("s"), plugin.name, plugin.distribution, plugin.version, plugin.problem or plugin.title]
        for group in GROUPS
        for plugin in installed(group)
    ]
    print_table("", ["kind", "name", "distribution", "version", ""], rows)


@click.command(cls=Command)
@debug_option
def devices() -> None:
    """List the devices that emitted packages could run on.

    \b
    Example:
      converter devices
    """
    for plugin in installed("backends"):
        if plugin.problem or (find := load_backend(plugin.name).devices) is None:
            continue
        try:
            found = list(find()) or ["none"]
        except ConverterError as error:
            found = [f"none: {error}"]
        for device in found:
            click.echo(printable(f"{plugin.name}: {device}"))
