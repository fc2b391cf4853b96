"""The emitted Python is code that one would commit.

After a deliberate change, run with UPDATE_GOLDEN=1 and read the difference.
"""

import ast
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from converter.ir import Builder, Origin, Quantization, layers
from converter.packaging.formatting import format_lines
from converter.packaging.spelling import Spelling
from converter.quantization.encodings import Encoding
from converter.quantization.operators import integer_operator
from tests.backends.numpy.emitted import emit

PADS = ((1, 1), (1, 1))


def ramp(b, name, *shape, dtype=np.float32, encoding=None):
    return b.constant((np.arange(np.prod(shape)) % 9 - 4).reshape(shape).astype(dtype), name, encoding)


def float_classifier():
    b = Builder()
    b.metadata["labels"] = "\n".join(f"kind of bird {number}" for number in range(10))
    x = b.input("image", np.float32, ["n", 8, 8, 3])
    with b.source(Origin("Conv", "conv1")):
        y = b.apply(
            layers.Conv((1, 1), (1, 1), PADS, 1, -1), x, ramp(b, "conv1/kernel", 4, 3, 3, 3), ramp(b, "conv1/bias", 4)
        )
        y = b.elementwise("relu", y)
    with b.source(Origin("Flatten", "flatten")):
        y = b.as_matrix(y, 1)
    with b.source(Origin("Dense", "scores")):
        y = b.apply(layers.FullyConnected(), y, ramp(b, "", 10, 256))
    with b.source(Origin("ArgMax", "best")):
        return b.finish({"best": b.arg_reduce("max", y, 1, keep=True)})


def integer_block():
    b, encoding = Builder(), Quantization((0.5,), (-3,))
    x = b.input("image", np.int8, [1, 8, 8, 2], encoding)
    weights = ramp(b, "conv1/kernel", 2, 2, 3, 3, dtype=np.int8, encoding=Quantization((0.1, 0.3), (0, 0), 0))
    with b.source(Origin("CONV_2D", "conv1")):
        y = integer_operator(b, layers.Conv((1, 1), (1, 1), PADS, 1, -1), x, weights, out=Encoding.of(x), clamp=(0, 6))
    with b.source(Origin("ADD", "shortcut")):
        y = integer_operator(b, layers.Elementwise("add"), x, y, out=Encoding.of(x))
    with b.source(Origin("BATCH_MATMUL", "similarity")):
        y = integer_operator(b, layers.MatMul(), y, b.transpose(y, [0, 1, 3, 2]), out=Encoding.of(x))
    return b.finish({"y": y})


def long_formulas_and_late_sizes():
    b = Builder()
    y = b.input("a_rather_long_name_for_an_image", np.float32, [None, None, None, 1])
    for number in range(7):
        with b.source(Origin("Pool", f"{'scope/' * 40}pool{number}")):
            y = b.apply(layers.MaxPool((3, 3), (2, 3), (1, 1), ((0, 1), (1, 0)), -1), y)
    return b.finish({"y": b.mul(b.nonzero(y), 2)})


@pytest.mark.parametrize("make_graph", [float_classifier, integer_block])
def test_golden_files(make_graph):
    code = (emit(make_graph()) / "model.py").read_text().partition("    _fingerprint")[0]
    golden = Path(__file__).parent / "golden" / f"{make_graph.__name__}.py.txt"
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(code)
    assert code == golden.read_text()


def test_a_linter_finds_nothing():
    pytest.importorskip("ruff")
    packages = [emit(make_graph()) for make_graph in (float_classifier, integer_block, long_formulas_and_late_sizes)]
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=E,F,W", "--line-length=120", *packages]
    result = subprocess.run([*command, "--no-cache"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


texts = st.text(max_size=8) | st.text("a b\n'\"\\(],+=é\0", min_size=100, max_size=300)
values = st.recursive(
    texts | st.integers() | st.none(),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(texts, inner),
    max_leaves=20,
)


@given(values)
def test_wrapping_keeps_every_value(value):
    code = format_lines([f"x = {Spelling().literal([value])}"])
    assert ast.literal_eval(ast.parse(code).body[0].value) == [value]


@pytest.mark.parametrize(
    "term", ["max(height - 1, 0) // 2", "sizes[3] * width", f"f({'1, ' * 50}2) * g({'3 + ' * 50}4)"]
)
def test_wrapping_keeps_a_formula(term):
    line = f"sizes[4] = {' - '.join([term] * 12)}"
    code = format_lines([line])
    assert ast.dump(ast.parse(code)) == ast.dump(ast.parse(line))
    assert max(map(len, code.splitlines())) <= 120
