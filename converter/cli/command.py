"""What every subcommand does: take the flags of plugins, and show a failure as one message."""

from collections.abc import Sequence
from typing import Any

import click

from converter.cli.plugin_flags import plugin_flags
from converter.cli.terminal import escape_unencodable, printable_lines, showing_log
from converter.conversion.failures import describe_failure
from converter.conversion.output import tidying_up_when_ended
from converter.conversion.registry import Group
from converter.conversion.sources import noting_sources


def _note_debug(context: click.Context, _: click.Parameter, debug: bool) -> None:
    if debug:
        from converter.passes.pipeline import watching_passes  # imports NumPy

        context.meta["converter.debug"] = True
        context.with_resource(watching_passes(validates=True))


def is_debugging() -> bool:
    return bool(click.get_current_context().meta.get("converter.debug"))


debug_option = click.option(
    "--debug",
    is_flag=True,
    expose_value=False,
    callback=_note_debug,
    help="Check the graph after each pass, and show the traceback of a failure.",
)


class Command(click.Command):
    def __init__(self, *arguments: Any, plugin_groups: Sequence[Group] = (), **keywords: Any) -> None:
        """It also takes the flags that the plugins of `plugin_groups` declare."""
        super().__init__(*arguments, **keywords)
        self._plugin_groups = plugin_groups

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        parameters = super().get_params(ctx)
        return [*parameters[:-1], *ctx.meta.get("converter.plugin_flags", ()), parameters[-1]]  # --help stays last

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The plugins are imported only for the help, or for a flag that the command itself does not have."""
        escape_unencodable()
        own = {text for parameter in self.params for text in (parameter.name, *parameter.opts)}
        if any(arg.startswith("-") and arg.partition("=")[0] not in own for arg in args):
            flags = plugin_flags(self._plugin_groups)
            ctx.meta["converter.plugin_flags"] = [flag for flag in flags if own.isdisjoint([flag.name, *flag.opts])]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        for flag in ctx.meta.get("converter.plugin_flags", ()):
            if ctx.params[flag.name] is None:
                del ctx.params[flag.name]
        try:
            with tidying_up_when_ended(), noting_sources(), showing_log():
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if is_debugging():
                raise
            raise click.ClickException(printable_lines(describe_failure(error))) from error
