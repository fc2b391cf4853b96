import click

from converter.cli.command import Command, debug_option
from converter.conversion.registry import frontend_names, load_frontend


@click.command(cls=Command)
@click.argument("format", required=False)
@click.option("--markdown", is_flag=True, help="Print the table of docs/operators.md.")
@debug_option
def ops(format: str | None, markdown: bool) -> None:
    """List the supported operators of FORMAT, or of all formats.

    \b
    Examples:
      converter ops tflite
      converter ops | grep -i lstm
    """
    if markdown:
        click.echo("| format | count | operators |\n| --- | ---: | --- |")
    for name in [format] if format else frontend_names():
        frontend = load_frontend(name)
        operators = sorted(frontend.operators(), key=lambda operator: (operator.lower(), operator))
        if markdown:
            click.echo(f"| {frontend.title} | {len(operators)} | {', '.join(f'`{op}`' for op in operators)} |")
        else:
            click.echo("\n".join(operator if format else f"{name} {operator}" for operator in operators))
