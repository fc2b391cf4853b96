"""Measures what narrow weights do to a model's answers."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from converter.conversion.feeding.arrays import fit_inputs, read_inputs
from converter.conversion.feeding.probing import random_inputs
from converter.conversion.reading import PathLike
from converter.errors import ConverterError
from converter.ir import Array, Graph
from converter.packaging.loading import LoadedModel
from converter.tools.report import describe_interface


class Probe(NamedTuple):
    inputs: Mapping[str, Array]
    description: str


def choose_inputs(graph: Graph, given: PathLike | Sequence[PathLike] | Mapping[str, Array] | None) -> Probe:
    """`given` holds the inputs by name, or the values of --input."""
    if not given:
        return Probe(random_inputs(graph), "random inputs (give real ones with --input)")
    if not isinstance(given, Mapping):
        specs = [given] if isinstance(given, str | os.PathLike) else given
        given = read_inputs([os.fspath(spec) for spec in specs], describe_interface(graph))
    return Probe(fit_inputs(given, describe_interface(graph)), "the given inputs")


def describe_error(
    probe: Probe, load_whole: Callable[[], LoadedModel], load_shrunk: Callable[[], LoadedModel]
) -> Iterator[str]:
    """A line for each output."""
    try:
        whole, shrunk = load_whole().run(probe.inputs), load_shrunk().run(probe.inputs)
    except ConverterError as error:
        yield f"the error cannot be measured here ({error}); measure it with `converter verify`"
        return
    for name, exact in whole.items():
        if shrunk[name].shape != exact.shape:
            shapes = f"from {list(exact.shape)} to {list(shrunk[name].shape)}"
            yield f"{name!r} changes its shape {shapes} on {probe.description}"
            continue
        error_size, size = (np.abs(x).max(initial=0) for x in (shrunk[name] * 1.0 - exact, exact * 1.0))
        yield f"{name!r} is off by up to {error_size:.3g} on {probe.description}, where its values reach {size:.3g}"
