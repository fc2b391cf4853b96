"""The emitted kernels compile to machine code."""

import re

import numpy as np
import pytest

from tests.backends.cuda.nvrtc import ARCHITECTURES, compile_for
from tests.support.graphs import random_case
from tests.support.products import PRODUCTS, byte_products, draw_case, matrix_product, reduction
from tests.support.selections import narrow_types, scatters, suppression

pytestmark = pytest.mark.usefixtures("needs_nvrtc")


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(
    ("dtype", "precision"), [(np.float32, None), (np.float32, "tf32"), (np.float32, "fp16"), (np.int8, None)]
)
def test_tuned_kernels_keep_their_sums_in_registers(architecture, dtype, precision, emitted):
    case = draw_case(1, [*PRODUCTS, reduction], dtype)
    source = (emitted(case.graph, precision=precision) / "kernels.cu").read_text()
    assert not precision or f"    mma_{precision}(" in source
    log = compile_for(architecture, source, "--ptxas-options=-v")
    frames = [int(nbytes) for nbytes in re.findall(r"(\d+) bytes stack frame", log)]
    assert len(frames) == source.count("__global__")
    assert max(frames) <= 16, log  # ptxas may spill a few words, to fit one more block on a processor


@pytest.mark.parametrize("seed", range(4))
def test_a_random_graph(seed, emitted):
    source = (emitted(random_case(seed, 20).graph) / "kernels.cu").read_text()
    log = compile_for(ARCHITECTURES[seed % 2], source, "--ptxas-options=-v")
    assert log.count("Compiling entry function") == source.count("__global__")


@pytest.mark.parametrize("make_case", [byte_products, narrow_types, scatters, suppression])
def test_atomics_packed_bytes_and_halves(make_case, emitted):
    source = (emitted(make_case().graph) / "kernels.cu").read_text()
    log = compile_for("sm_90", source, "--ptxas-options=-v")
    assert log.count("Compiling entry function") == source.count("__global__")
    assert "warning" not in log


def test_tensor_cores_on_an_older_card_are_refused_with_advice(emitted):
    source = (emitted(draw_case(0, [matrix_product]).graph, precision="tf32") / "kernels.cu").read_text()
    with pytest.raises(AssertionError, match="convert the model without it"):
        compile_for("sm_75", source)
