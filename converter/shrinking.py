"""Measures what narrow weights do to a model's answers."""

from collections.abc import Callable, Iterator

import numpy as np

from converter.errors import ConverterError
from converter.ir import Graph
from converter.loading import LoadedModel
from converter.probing import random_inputs


def describe_error(
    graph: Graph, load_whole: Callable[[], LoadedModel], load_shrunk: Callable[[], LoadedModel]
) -> Iterator[str]:
    """A line for each output."""
    inputs = random_inputs(graph)
    try:
        whole, shrunk = load_whole().run(inputs), load_shrunk().run(inputs)
    except ConverterError as error:
        yield f"the error cannot be measured here ({error}); measure it with `converter verify`"
        return
    for name, exact in whole.items():
        if shrunk[name].shape != exact.shape:
            yield f"{name!r} changes its shape from {list(exact.shape)} to {list(shrunk[name].shape)} on random inputs"
            continue
        error_size, size = (np.abs(x).max(initial=0) for x in (shrunk[name] * 1.0 - exact, exact * 1.0))
        yield f"{name!r} is off by up to {error_size:.3g} on random inputs, where its values reach {size:.3g}"
