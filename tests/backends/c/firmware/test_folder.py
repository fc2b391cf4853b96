"""What authors of firmware find in the folder."""

import numpy as np
import pytest

from converter.conversion.api import emit
from converter.errors import ConverterError
from converter.ir import Builder, layers
from converter.plugins import EmitRequest
from converter_to_c import BACKEND
from tests.backends.c.firmware.boards import firmware
from tests.backends.c.firmware.graphs import residual_network
from tests.backends.c.tools import STRICT, run
from tests.support.needs import need

SKETCH = """
#include <cstdio>
#include "model.h"
static MODEL_ALIGNED unsigned char arena[MODEL_ARENA_BYTES];
static int8_t pixels[MODEL_IN_X_SIZE];
int main() {
    const int shape[MODEL_IN_X_RANK] = MODEL_IN_X_SHAPE;
    model_context context = {};
    context.weights = model_embedded_weights;
    context.arena = arena;
    context.arena_bytes = sizeof arena;
    model_inputs inputs = {pixels};
    model_outputs outputs;
    model_init(&context);
    const int status = model_run(&context, &inputs, &outputs);
    std::printf("%d %d %g %d", status, shape[2], MODEL_IN_X_SCALE, MODEL_IN_X_ZERO_POINT);
}
"""


def dense(*shape):
    b = Builder()
    y = b.apply(layers.FullyConnected(), b.input("x", np.float32, shape), b.constant(np.ones((8, 5), np.float32)))
    return b.finish({"y": y})


def test_a_sketch_builds_every_file_of_the_folder(tmp_path):
    need("c++")
    firmware(residual_network(0, np.int8).graph, folder := tmp_path / "model", cpu="generic")
    section = '-DMODEL_WEIGHTS_SECTION=__attribute__((section(".model")))'
    run("cc", "-DARDUINO", section, *STRICT, "-c", *folder.glob("*.c"), cwd=tmp_path)
    (tmp_path / "sketch.cpp").write_text(SKETCH)
    run("c++", "-std=c++11", *STRICT, "-Imodel", "sketch.cpp", *tmp_path.glob("*.o"), cwd=tmp_path)
    assert run("./a.out", cwd=tmp_path) == "0 21 0.0625 -8"
    assert ".model" in run("objdump", "-h", "weights.o", cwd=tmp_path)


def test_cmake_builds_the_library(tmp_path):
    need("cmake")
    firmware(dense(1, 5), tmp_path / "model", cpu="rv32imc")
    run("cmake", "-S", "model", "-B", "build", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert (tmp_path / "build" / "libmodel.a").exists()


def test_a_dynamic_batch_is_fixed_and_the_costs_are_told(tmp_path):
    request = EmitRequest(path=tmp_path / "model", options={"cpu": "cortex-m4"})
    assert BACKEND.emit(dense("batch", 3, 5), request) == [
        "the dynamic size 'batch' is fixed at 1",
        "RAM: 104 bytes (an arena of 104 and a state of 0), besides inputs and stack",
        "flash for weights: 256 bytes",
        "multiply-accumulates: 120",
    ]


@pytest.mark.parametrize(
    ("shape", "arguments", "message"),
    [
        ((1, "length", 5), {"options": {"cpu": "generic"}}, "--input-shape"),
        ((1, 5), {"options": {"cpu": "cortex-m44"}}, "cortex-m4"),
        ((1, 5), {"options": {"cpu": "generic"}, "weights_dtype": "int8"}, "--quantize int8"),
    ],
)
def test_refusals_give_a_way_out(shape, arguments, message, tmp_path):
    with pytest.raises(ConverterError, match=message):
        emit(dense(*shape), "c", EmitRequest(path=tmp_path / "model", **arguments))
