"""The flags of the options that frontends and backends declare."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

from converter.conversion.plugin_options import Declared, declared_options
from converter.conversion.registry import Group, working_plugins

PATH = click.Path(path_type=Path, readable=False)  # a missing file is a refusal, not wrong usage
_TYPES: dict[Any, Any] = {int: click.INT, float: click.FLOAT, Path: PATH}


def plugin_flags(groups: Iterable[Group]) -> list[click.Option]:
    """Plugins that declare the same name share one flag. A flag that is not given has the value None."""
    by_name: dict[str, dict[str, Declared]] = defaultdict(dict)
    for group in groups:
        for plugin in working_plugins(group):
            for declared in declared_options(plugin.options_class):
                by_name[declared.name][plugin.title] = declared
    return [_flag(list(declarations), list(declarations.values())) for declarations in by_name.values()]


def _flag(titles: Sequence[str], declarations: Sequence[Declared]) -> click.Option:
    first = declarations[0]
    flag = partial(click.Option, [first.flag, first.name], help=f"{', '.join(titles)}: {first.help}")
    if first.annotation is bool:
        return flag(is_flag=True, default=False, callback=lambda _, __, given: not first.default if given else None)
    if first.is_mapping:
        callback = partial(parse_pairs, _TYPES.get(get_args(first.annotation)[1], click.STRING))
        return flag(multiple=True, metavar=first.metavar or "NAME=VALUE", callback=callback)
    if all(declared.choices for declared in declarations):
        choices = {str(choice): choice for declared in declarations for choice in declared.choices}
        return flag(type=click.Choice(list(choices)), callback=lambda _, __, given: choices.get(given))
    return flag(type=_TYPES.get(first.annotation, click.STRING), metavar=first.metavar)


def parse_pairs(
    value_type: Any, context: click.Context, parameter: click.Parameter, specs: Sequence[str]
) -> dict[str, Any] | None:
    """The values of a flag that is repeated, as NAME=VALUE."""
    pairs = {}
    for spec in specs:
        name, _, value = spec.rpartition("=")
        if not name or not value:
            raise click.BadParameter(f"{spec!r} is not of the form {parameter.metavar}")
        if name in pairs:
            raise click.BadParameter(f"{name!r} is given twice")
        pairs[name] = value_type.convert(value, parameter, context)
    return pairs or None
