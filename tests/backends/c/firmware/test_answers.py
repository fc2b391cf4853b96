"""Firmware gives the interpreter's bits: on this machine, and with the DSP extension and Helium under qemu."""

import numpy as np
import pytest

import converter
from converter.ir import Builder, Interpreter
from tests.backends.c.firmware import graphs
from tests.backends.c.firmware.boards import firmware, on_board, on_this_machine
from tests.backends.c.integer_networks import integer_network
from tests.backends.c.test_integer_operators import operators
from tests.backends.c.tools import run
from tests.support.graphs import assert_same_answers, random_case

EXACT_CASES = {
    "int8 operators": lambda: operators(np.int8),
    "uint8 operators": lambda: operators(np.uint8),
    "network": lambda: integer_network(2),
    "lstm": graphs.lstm,
    "near halves": graphs.near_halves,
}


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m55"])
@pytest.mark.parametrize("name", EXACT_CASES)
def test_arm_kernels_are_exact(name, cpu, tmp_path):
    case = EXACT_CASES[name]()
    assert_same_answers(case, on_board(case.graph, tmp_path / "model", cpu), tolerance=0)


@pytest.mark.parametrize(("name", "cpu"), list(zip(EXACT_CASES, ["generic", "cortex-m4", "cortex-m55"] * 2)))
def test_portable_kernels_are_exact_in_any_layout(name, cpu, tmp_path):
    case = EXACT_CASES[name]()
    assert_same_answers(case, on_this_machine(case.graph, tmp_path / "model", cpu=cpu), tolerance=0)


@pytest.mark.parametrize("cpu", ["cortex-m0plus", "cortex-m55"])
def test_an_integer_model_needs_no_floats_clock_or_threads(cpu, tmp_path):
    case = graphs.residual_network(0, np.int8)
    assert_same_answers(case, on_board(case.graph, tmp_path / "model", cpu, ram_budget=9000), tolerance=0)
    run("arm-none-eabi-gcc", "-mcpu=cortex-m0plus", "-O1", "-c", "model.c", cwd=tmp_path / "model")
    needed = run("arm-none-eabi-nm", "-u", "-j", "model.o", cwd=tmp_path / "model").split()
    allowed = ("mem", "__gnu_thumb1", "__aeabi_l", "__aeabi_idiv", "__aeabi_uidiv")
    assert [name for name in needed if not name.startswith(allowed)] == []


@pytest.mark.parametrize("seed", range(4))
def test_random_float_graphs(seed, tmp_path):
    case = random_case(seed, 12, dynamic=False)
    firmware(case.graph, tmp_path / "model", cpu="generic")
    assert_same_answers(case, converter.load(tmp_path / "model"))


@pytest.mark.parametrize("cpu", ["generic", "cortex-m55"])
def test_the_computed_activations_equal_their_tables(cpu, tmp_path):
    graph, runs = graphs.curves()
    model = (on_this_machine if cpu == "generic" else on_board)(graph, tmp_path / "model", cpu=cpu)
    for inputs in runs:
        np.testing.assert_equal(model.run(inputs), Interpreter(graph).run(inputs))
    assert (tmp_path / "model" / "weights.bin").stat().st_size == 0


def test_a_size_past_32_bits_is_refused_and_not_wrapped(tmp_path):
    b = Builder()
    x, (end,) = b.input("x", np.int8, [4]), b.sizes(b.input("end", np.int64, [1]))
    model = on_board(b.finish({"y": b.slice(x, 0, 0, end)}), tmp_path / "model", "cortex-m4")
    assert model.run({"x": np.int8([1, 2, 3, 4]), "end": np.int64([3])})["y"].tolist() == [1, 2, 3]
    with pytest.raises(AssertionError, match="does not fit in 32 bits"):
        model.run({"x": np.int8([1, 2, 3, 4]), "end": np.int64([2**63 - 1])})
