"""Compares a converted model with stored answers."""

import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from converter.conversion.api import emit, load
from converter.conversion.reading import PathLike, read
from converter.conversion.registry import backend_names, load_backend
from converter.errors import ConverterError
from converter.ir import Array, Builder, Graph
from converter.plugins import EmitRequest


def check_answers(
    model: PathLike,
    inputs: Mapping[str, Array],
    expected: Mapping[str, Array],
    *,
    backends: Iterable[str] | None = None,
    tolerance: float = 1e-4,
    **options: Any,
) -> None:
    """Demands the names, order, types, shapes and values of `expected`, by default of all `runnable_backends()`.

    A float may be off by `tolerance` times the largest in its output; all else must be exact.
    """
    graph = read(model, **options)
    for backend in runnable_backends() if backends is None else backends:
        outputs = _run(graph, backend, inputs)
        np.testing.assert_equal(list(outputs), list(expected), f"the names of the outputs on {backend}")
        for name, answer in expected.items():
            what = f"output {name!r} on {backend}"
            if answer.dtype.kind in "fc":
                margin = tolerance * float(np.abs(answer[np.isfinite(answer)]).max(initial=0))
                np.testing.assert_allclose(outputs[name], answer, rtol=0, atol=margin, err_msg=what, strict=True)
            else:
                np.testing.assert_array_equal(outputs[name], answer, what, strict=True)


@cache
def runnable_backends() -> tuple[str, ...]:
    """The installed backends, less those that refuse to run one layer here, for want of a device or a compiler."""
    b, runnable = Builder(), []
    graph = b.finish({"y": b.add(b.input("x", np.float32, [1]), 1)})
    for backend in backend_names():
        try:
            _run(graph, backend, {"x": np.zeros(1, np.float32)})
        except ConverterError:
            continue
        runnable.append(backend)
    return tuple(runnable)


def _run(graph: Graph, backend: str, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """A backend that writes a file, not a package, has it read back and run on NumPy."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        output = Path(folder, "model" + load_backend(backend).suffix)
        emit(graph, backend, EmitRequest(path=output))
        return load(output).run(dict(inputs))
