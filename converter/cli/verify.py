from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from converter.api import log
from converter.cli.options import PATH, Command, run_options, target_options
from converter.cli.tables import print_table
from converter.cli.terminal import printable
from converter.errors import ConverterError, unknown_name
from converter.plugins import EmitRequest
from converter.reading import ReadOptions, read
from converter.registry import load_backend, refuse_foreign_options

if TYPE_CHECKING:
    from converter.ir import Array, Graph, Origin
    from converter.verifying.trial import Outcome

_TOLERANCE = click.FloatRange(0)


@click.command(cls=Command)
@click.argument("model", type=PATH)
@click.option("--expect", type=PATH, metavar="FILE.npz", help="Stored outputs by name, and perhaps their inputs.")
@click.option("--python", metavar="PATH", help="The Python that has the source framework; by default this one.")
@click.option("--interpreter", is_flag=True, help="Compare with the converter's own interpreter, not a framework.")
@click.option(
    "--layers", is_flag=True, help="Also compare the source's inner tensors, and name the first that differs."
)
@click.option("--rtol", type=_TOLERANCE, metavar="R", help="Allowed error, as a share of an output's largest value.")
@click.option("--atol", type=_TOLERANCE, metavar="A", help="Allowed error on top of that.")
@target_options
@run_options
def verify(
    model: Path,
    expect: Path | None,
    python: str | None,
    interpreter: bool,
    layers: bool,
    rtol: float | None,
    atol: float | None,
    to: str,
    specs: tuple[str, ...],
    seed: int,
    threads: int | None,
    **flags: Any,
) -> None:
    """Convert MODEL, and compare its answers with stored ones or with its own framework's.

    \b
    Examples:
      converter verify face_landmark.tflite
      converter verify ocr_det/ --to onnx --python ~/paddle/bin/python
      converter verify deploy.prototxt --expect answers.npz --layers

    Where no framework is installed, the converter's own interpreter stands in. Floats may be off by 0.001 of an
    output's largest value, and integers not at all. The exit status is 1 if they differ by more.
    """
    from converter.cli.feeding import read_arrays
    from converter.verifying.references import Framework, Interpreted, Stored
    from converter.verifying.trial import Trial

    if (expect is not None) + (python is not None) + interpreter > 1:
        raise click.UsageError("give only one of --expect, --python and --interpreter")
    stored = Stored(expect, read_arrays(expect)) if expect else None
    framework = Framework(python, "Compare with --expect or --interpreter instead.")
    reference = stored or (Interpreted("as asked") if interpreter else framework)
    request, options = _split_flags(to, flags)
    log.info("reading %s", model)
    graph = read(model, **options)
    inputs = _choose_inputs(graph, specs, seed, stored.inputs(graph) if stored else None)
    trial = Trial(
        model=model,
        options=options,
        inputs=inputs,
        reference=reference,
        to=to,
        request=request,
        threads=threads,
        rtol=rtol,
        atol=atol,
    )

    log.info("comparing the outputs")
    outcome = trial.compare_outputs(graph)
    log.info("")
    click.echo(printable(f"{outcome.got.source}, against {outcome.expected.source}"))
    _print_differences("output", outcome, list(outcome.differences))
    differing = outcome.differing
    if layers and (writers := trial.source_tensors(graph)):
        log.info("comparing the layers")
        inner = trial.compare_layers(list(writers))
        log.info("")
        _print_layers(inner, writers, outputs_differ=bool(differing))
        differing += inner.differing
    if differing:
        raise ConverterError(f"{model}: the answers differ" + "; --layers shows where that starts" * (not layers))


def _split_flags(to: str, flags: dict[str, Any]) -> tuple[EmitRequest, ReadOptions]:
    backend = load_backend(to)
    written = {field.name: flags.pop(field.name) for field in fields(EmitRequest) if field.name in flags}
    refuse_foreign_options(backend, written | {"optimize": None})
    return EmitRequest(path=Path(f"model{backend.suffix}"), **written), cast(ReadOptions, flags)


def _choose_inputs(
    graph: Graph, specs: Sequence[str], seed: int, stored: Mapping[str, Array] | None
) -> dict[str, Array]:
    """They are drawn only if there are no stored answers, which belong to inputs of their own."""
    from converter.cli.feeding import draw_inputs, read_inputs
    from converter.report import describe_interface

    interface = describe_interface(graph)
    if stored is None and not specs:
        return draw_inputs(interface, {}, seed)
    given = [*(stored or {}).items(), *read_inputs(specs, interface).items()]
    inputs = {graph.aliases.get(name, name): array for name, array in given}
    dtypes = {x.name: x.dtype for x in graph.inputs}
    if unknown := inputs.keys() - dtypes.keys():
        raise ConverterError(unknown_name("input", min(unknown), dtypes))
    if missing := dtypes.keys() - inputs.keys():
        advice = "give it with --input" + ", or store it beside the answers" * (stored is not None)
        raise ConverterError(f"input {min(missing)!r} is missing; {advice}")
    return {
        name: array.astype(dtypes[name]) if array.dtype.kind == dtypes[name].kind == "f" else array
        for name, array in inputs.items()
    }


def _print_layers(outcome: Outcome, writers: Mapping[str, Origin], *, outputs_differ: bool) -> None:
    compared = f"{len(outcome.differences)} of {len(writers)} source tensors compared"
    click.echo()
    if outcome.differing:
        first = outcome.differing[0]
        click.echo(printable(f"{compared}; the first that differs is {first!r}, from {writers[first]}"))
        _print_differences("tensor", outcome, [first])
    elif not outcome.differences:
        click.echo(printable(f"{compared}: {outcome.expected.source} has none of them"))
    else:
        hint = ". Outputs are neither fused nor overwritten, so try --no-optimize" * outputs_differ
        click.echo(f"{compared}; none differs{hint}")


def _print_differences(kind: str, outcome: Outcome, names: Sequence[str]) -> None:
    rows = []
    for name in names:
        array, (error, allowed, complaint) = outcome.got.arrays[name], outcome.differences[name]
        numbers = ["" if number is None else f"{number:.3g}" for number in (error, allowed)]
        rows.append([name, f"{array.dtype}{list(array.shape)}", *numbers, complaint or "agrees"])
    print_table("", [kind, "type", "error", "allowed", ""], rows, right=["error", "allowed"])
