"""Prints what `verify` has found."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import click

from converter.cli.tables import print_table
from converter.cli.terminal import printable


def print_json(data: object) -> None:
    click.echo(json.dumps(data, indent=1))


def print_findings(findings: Mapping[str, Any]) -> None:
    click.echo(printable(f"{findings['checked']}, against {findings['reference']}"))
    _print_differences("output", findings["outputs"])
    if not (layers := findings["layers"]):
        return
    compared = f"{layers['compared']} of {layers['tensors']} source tensors compared"
    click.echo()
    if first := layers["first_differing"]:
        click.echo(printable(f"{compared}; the first that differs is {first['name']!r}, from {first['operator']}"))
        _print_differences("tensor", [first])
    elif not layers["compared"]:
        click.echo(printable(f"{compared}: {findings['reference']} has none of them"))
    elif findings["verdict"] == "differs":
        click.echo(f"{compared}; none differs. Outputs are neither fused nor overwritten, so try --no-optimize")
    else:
        click.echo(f"{compared}; none differs")


def _print_differences(kind: str, tensors: Sequence[Mapping[str, Any]]) -> None:
    rows = []
    for tensor in tensors:
        numbers = ["" if tensor[key] is None else f"{tensor[key]:.3g}" for key in ("error", "allowed")]
        verdict = ": ".join(filter(None, [tensor["verdict"], tensor["detail"]]))
        rows.append([tensor["name"], f"{tensor['dtype']}{tensor['shape']}", *numbers, verdict])
    print_table("", [kind, "type", "error", "allowed", ""], rows, right=["error", "allowed"])
