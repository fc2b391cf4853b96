"""The emitted WGSL, CUDA and program of a small model, kept so that a change to them shows in review.

With UPDATE_GOLDEN=1 the test writes the files anew. The model has no tiled product, whose text follows the cost model.
"""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from converter.codegen.device import DeviceProgram
from converter.ir import Builder, Origin, layers
from converter_to_cuda.target import cuda_target
from converter_to_webgpu.target import webgpu_target
from tests.support.products import PRODUCTS, ROWS, draw_case

GOLDEN = Path(__file__).with_name("golden")


def pooled_lookup():
    b = Builder()
    picture, chosen = b.input("picture", np.int8, [1, 6, 6, 4]), b.input("chosen", np.int32, [2])
    with b.source(Origin("MaxPool", "pool")):
        pooled = b.apply(layers.MaxPool((2, 2), (2, 2), (1, 1), ((0, 0), (0, 0)), channel_axis=-1), picture)
    with b.source(Origin("Dequantize", "scale")):
        scaled = b.elementwise("tanh", b.mul(b.cast(pooled, np.float32), 0.125))
    with b.source(Origin("Gather", "channels")):
        return b.finish({"features": b.apply(layers.Gather(3), scaled, chosen)})


def compiled(graph, target):
    return DeviceProgram(graph, target, optimize=True, weights_dtype=None)


def test_the_emitted_files_are_the_kept_ones():
    webgpu, cuda = (compiled(pooled_lookup(), target) for target in (webgpu_target(), cuda_target()))
    files = {"program.json": webgpu.text("0"), **webgpu.sources, **cuda.sources}
    for name, text in files.items():
        if os.environ.get("UPDATE_GOLDEN"):
            (GOLDEN / Path(name).name).write_bytes(text.encode())
        assert text == (GOLDEN / Path(name).name).read_text("utf-8"), name


@pytest.mark.parametrize("target", [webgpu_target(), cuda_target()], ids=["webgpu", "cuda"])
def test_kernels_have_short_lines_named_variables_and_no_unused_helper(target):
    for text in compiled(draw_case(0, [*PRODUCTS, *ROWS]).graph, target).sources.values():
        assert not re.search(r"\b[a-z]\d+\b", re.sub(r"\b[iuf](32|64)\b", "", text))
        assert all(len(line) <= 120 for line in text.splitlines())
        helpers = re.findall(r"^(?:fn|.*SCALAR \S+) (?!main)(\w+)\(", text, re.MULTILINE)
        assert all(len(re.findall(rf"\b{name}\b", text)) > 1 for name in helpers)
