"""Asks a format's own framework. It runs in another process, as it may need another Python, abort, or log at length."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from converter.errors import ConverterError
from converter.ir import Array
from converter.plugins import Oracle, ReadRequest

_LOG_LINES_SHOWN = 6


class Answers(NamedTuple):
    source: str
    """Who gave them."""
    arrays: Mapping[str, Array]


def ask_framework(
    python: str, oracle: Oracle, request: ReadRequest, inputs: Mapping[str, Array], names: Sequence[str], function: str
) -> Answers | None:
    """Those of the tensors `names` that the framework can give, or None if `python` has no framework.

    `function` is the one of the oracle's script to call.
    """
    question = {
        "script": str(oracle.script),
        "function": function,
        "inputs": list(inputs),
        "outputs": names,
        "arguments": oracle.arguments(request),
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        (folder / "question.json").write_text(json.dumps(question), "utf-8")
        for i, array in enumerate(inputs.values()):
            np.save(folder / f"in{i}.npy", np.asarray(array, order="C"))
        # A script's folder leads the module path, so the driver runs where no neighbour can shadow a module.
        driver = shutil.copy(Path(__file__).with_name("driver.py"), folder)
        ended = subprocess.run(
            [python, driver], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        if ended.returncode or not (folder / "answer.json").exists():
            log = [f"  {line}" for line in ended.stdout.decode(errors="replace").splitlines() if line.strip()]
            complaint = f"{oracle.frameworks} failed in {python}, with status {ended.returncode}:"
            raise ConverterError("\n".join([complaint, *_telling_lines(log)]))
        answer = json.loads((folder / "answer.json").read_bytes())
        arrays = {name: np.load(folder / f"out{i}.npy") for i, name in enumerate(answer["outputs"])}
    return Answers(answer["framework"], arrays) if answer["framework"] else None


def _telling_lines(log: list[str]) -> list[str]:
    """The last ones, without the frames of a Python or C++ traceback."""
    return [line for line in log if not line.startswith(("    ", "  Traceback"))][-_LOG_LINES_SHOWN:]
