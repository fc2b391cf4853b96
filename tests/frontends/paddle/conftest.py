import pytest

from tests.frontends.paddle.writer import load, save


@pytest.fixture
def run(tmp_path):
    """`run(*operators, x=array)` gives the output y, or a list if several are named; `free` makes all sizes dynamic."""

    def run(*operators, free=False, outputs="y", model=None, **inputs):
        declared = {name: [-1] * x.ndim for name, x in inputs.items()} if free else inputs
        results = list(load(save(tmp_path, operators, declared, outputs, **model or {})).run(inputs).values())
        return results if len(results) > 1 else results[0]

    return run
