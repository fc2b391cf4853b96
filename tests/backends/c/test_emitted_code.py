"""The emitted code reads well. After a change that is meant, run with UPDATE_GOLDEN=1 and read the difference."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from converter.ir import Builder, Origin, Quantization, layers
from converter.quantization.encodings import Encoding
from converter.quantization.operators import integer_operator
from tests.backends.c import kernel_graphs
from tests.backends.c.tools import emitted

GOLDEN = Path(__file__).with_name("golden")


def classifier():
    b = Builder()
    x = b.input("image", np.int8, [1, 24, 24, 4], Quantization((0.5,), (-3,)))
    filters = b.constant(np.ones((16, 4, 3, 3), np.int8), "", Quantization((0.01,), (0,)))
    conv = layers.Conv((1, 1), (1, 1), ((1, 1), (1, 1)), 1, -1)
    for name, layer, constants, scale, clamp in [
        ("features", conv, [filters], 0.05, (0, 6)),
        ("pooled", layers.Reduce("mean", (1, 2)), [], 0.03, (-np.inf, np.inf)),
        ("scores", layers.Softmax(3), [], 1 / 256, (-np.inf, np.inf)),
    ]:
        with b.source(Origin(type(layer).__name__, name)):
            out = Encoding(x.dtype, np.float32(scale), -128, -128, 127)
            x = integer_operator(b, layer, x, *constants, out=out, clamp=clamp)
    return b.finish({"scores": x})


@pytest.mark.parametrize("name", ["model.c", "kernels.h", "weights.h"])
def test_a_small_integer_model_is_as_in_the_golden_file(name, tmp_path):
    text = re.sub("[0-9a-f]{64}", "...", (emitted(classifier(), tmp_path / "net") / name).read_text())
    if os.environ.get("UPDATE_GOLDEN"):
        (GOLDEN / name).write_text(text)
    assert text == (GOLDEN / name).read_text()


def test_no_line_is_long(tmp_path):
    folder = emitted(kernel_graphs.windows(("n", "h", "w")).graph, tmp_path / "net")
    assert [line for path in folder.glob("*.[ch]") for line in path.read_text().splitlines() if len(line) > 120] == []


def test_a_plain_model_has_only_the_headers_that_it_needs(tmp_path):
    b = Builder()
    graph = b.finish({"y": b.elementwise("relu", b.input("x", np.float32, [3]))})
    headers = {path.stem for path in emitted(graph, tmp_path / "net").glob("*.h")}
    assert headers == {"model", "kernels", "weights", "runtime", "scalars", "timing", "system"}
