from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from converter.cli.command import Command
from converter.cli.options import fuse_option, run_options, target_options
from converter.cli.plugin_flags import PATH
from converter.conversion.api import log, split_options
from converter.conversion.failures import describe_failure
from converter.conversion.registry import GROUPS, load_backend
from converter.errors import ConverterError
from converter.packaging.manifest import is_package, read_manifest

if TYPE_CHECKING:
    from converter.ir import Array
    from converter.tools.verify.references import Framework, Interpreted, Source, Stored
    from converter.tools.verify.subjects import Conversion, Shipped

_TOLERANCE = click.FloatRange(0)


@click.command(cls=Command, plugin_groups=GROUPS)
@click.argument("model", type=PATH, metavar="OUTPUT_OR_MODEL")
@click.option("--source", type=PATH, metavar="MODEL", help="The model that this package or file was made from.")
@click.option("--as-is", is_flag=True, help="With --expect: run this file in its framework, and convert nothing.")
@click.option("--expect", type=PATH, metavar="FILE.npz", help="Stored outputs by name, and perhaps their inputs.")
@click.option("--python", metavar="PATH", help="The Python that has the source framework; by default this one.")
@click.option("--interpreter", is_flag=True, help="Compare with the converter's own interpreter, not a framework.")
@click.option(
    "--layers", is_flag=True, help="Also compare the source's inner tensors, and name the first that differs."
)
@click.option("--rtol", type=_TOLERANCE, metavar="R", help="Allowed error, as a share of an output's largest value.")
@click.option("--atol", type=_TOLERANCE, metavar="A", help="Allowed error on top of that.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@target_options
@fuse_option
@run_options
def verify(model: Path, as_json: bool, **options: Any) -> None:
    """Compare the answers of a converted model with stored ones, or with those of its source's framework.

    \b
    Examples:
      converter verify face_landmark.tflite
      converter verify ocr_det/ --to onnx --python ~/paddle/bin/python
      converter verify deploy.prototxt --expect answers.npz --layers
      converter verify landmarks --source face_landmark.tflite --input face.jpg

    A source model is converted first; a package or an exported file is run as it is. Where no framework is installed,
    the converter's own interpreter stands in. Floats may be off by 0.001 of an output's largest value, and integers
    not at all. The exit status is 1 if they differ by more, or if the inputs prove nothing.
    """
    from converter.cli.findings import print_findings, print_json

    try:
        findings = _find(model, **options)
    except ConverterError as error:
        if as_json:
            print_json({"model": str(model), "ok": False, "verdict": None, "error": describe_failure(error)})
        raise
    if as_json:
        print_json({"model": str(model), **findings})
    else:
        print_findings(findings)
    if findings["error"]:
        raise ConverterError(f"{model}: {findings['error']}")


def _find(
    model: Path,
    *,
    source: Path | None,
    as_is: bool,
    expect: Path | None,
    python: str | None,
    interpreter: bool,
    layers: bool,
    rtol: float | None,
    atol: float | None,
    specs: tuple[str, ...],
    seed: int,
    threads: int | None,
    fuse_qdq: bool,
    **flags: Any,
) -> dict[str, Any]:
    from converter.tools.verify.findings import describe_findings, describe_layers
    from converter.tools.verify.inner_tensors import ending_at, inner_tensors
    from converter.tools.verify.references import Stored
    from converter.tools.verify.trial import Trial

    reference = _choose_reference(expect, python, interpreter)
    is_shipped = as_is or source is not None or is_package(model)
    if is_shipped and not source and not expect:
        raise click.UsageError(f"say what to compare {model} with: --source MODEL, or --expect FILE.npz")
    if is_shipped and layers:
        raise click.UsageError("--layers converts the model again; give it the source model in place of the result")
    if is_shipped and fuse_qdq:
        raise click.UsageError(f"{model} is checked as it is; leave out --fuse-qdq")
    log.info("reading %s", source or model)
    subject, read, interface = (
        _open_shipped(model, source, threads, flags) if is_shipped else _open_source(model, threads, fuse_qdq, flags)
    )
    stored = reference.inputs(interface) if isinstance(reference, Stored) else None
    inputs = _choose_inputs(interface, specs, seed, stored)
    trial = Trial(
        subject=subject, reference=reference, source=read, interface=interface, inputs=inputs, rtol=rtol, atol=atol
    )
    log.info("comparing the outputs")
    outcome, inner = trial.compare_outputs(), None
    if layers and read and (writers := inner_tensors(read)):
        log.info("comparing the layers")
        inner = describe_layers(trial.compare_tensors(ending_at(read, list(writers))), writers)
    log.info("")
    is_random, is_calibrated = stored is None and not specs, "quantize" in subject.options
    return describe_findings(outcome, inner, is_shipped=is_shipped, is_random=is_random, is_calibrated=is_calibrated)


def _choose_reference(expect: Path | None, python: str | None, interpreter: bool) -> Stored | Interpreted | Framework:
    from converter.conversion.feeding.arrays import read_arrays
    from converter.tools.verify.references import Framework, Interpreted, Stored

    if [expect is not None, python is not None, interpreter].count(True) > 1:
        raise click.UsageError("give only one of --expect, --python and --interpreter")
    if expect:
        return Stored(expect, read_arrays(expect))
    if interpreter:
        return Interpreted("as asked")
    return Framework(python, "Compare with --expect or --interpreter instead.")


def _open_source(
    model: Path, threads: int | None, fuse_qdq: bool, flags: dict[str, Any]
) -> tuple[Conversion, Source, dict[str, Any]]:
    from converter.tools.report import describe_interface
    from converter.tools.verify.references import Source
    from converter.tools.verify.subjects import Conversion

    to = flags.pop("to") or "numpy"
    request, options = split_options(to, Path(f"model{load_backend(to).suffix}"), flags)
    source = Source.read(model, options)
    return Conversion(to, request, threads, fuse_qdq), source, describe_interface(source.graph)


def _open_shipped(
    path: Path, model: Path | None, threads: int | None, flags: dict[str, Any]
) -> tuple[Shipped, Source | None, dict[str, Any]]:
    from converter.cli.feeding import refuse_model_options
    from converter.conversion.reading import read
    from converter.tools.report import describe_interface
    from converter.tools.verify.packages import read_source
    from converter.tools.verify.references import Source
    from converter.tools.verify.subjects import Shipped

    to = flags.pop("to")
    request, options = split_options("numpy", path, flags)
    if to or request.options or not request.optimize:
        raise click.UsageError(f"{path} is checked as it is; leave out the flags that choose a target")
    if model is None:
        refuse_model_options(options)
        interface = read_manifest(path) if is_package(path) else describe_interface(read(path))
        return Shipped(path, threads), None, interface
    source = read_source(path, read_manifest(path), model, options) if is_package(path) else Source.read(model, options)
    return Shipped(path, threads), source, describe_interface(source.graph)


def _choose_inputs(
    interface: Mapping[str, Any], specs: Sequence[str], seed: int, stored: Mapping[str, Array] | None
) -> dict[str, Array]:
    """They are drawn only if there are no stored answers, which belong to inputs of their own."""
    from converter.cli.feeding import draw_inputs
    from converter.conversion.feeding.arrays import fit_inputs, read_inputs

    if stored is None and not specs:
        return draw_inputs(interface, {}, seed)
    return fit_inputs({**(stored or {}), **read_inputs(specs, interface)}, interface)
