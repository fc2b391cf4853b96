"""`--ram-budget` gives the same bits in less memory, or says how much is needed."""

import re

import numpy as np
import pytest

from converter.errors import ConverterError
from converter.memory import Streamed, check_plan
from converter_to_c.firmware.cpus import CPUS
from converter_to_c.firmware.planning import describe, memory_target, plan
from tests.backends.c.firmware.boards import firmware, on_this_machine
from tests.backends.c.firmware.graphs import residual_network
from tests.support.graphs import assert_same_answers

GENERIC = CPUS["generic"]
TARGET = memory_target(describe(GENERIC))


def least_budget(graph, folder):
    with pytest.raises(ConverterError, match=r"needs at least [\d,]+ bytes, which is set by the layer") as refusal:
        firmware(graph, folder, ram_budget=1)
    assert not folder.exists()
    return int(re.search(r"--ram-budget (\d+)", str(refusal.value))[1])


def arena_bytes(folder):
    return int(re.search(r"MODEL_ARENA_BYTES (\d+)", (folder / "model.h").read_text())[1])


@pytest.mark.parametrize(("seed", "dtype"), [(1, np.int8), (2, np.uint8), (3, np.float32)])
def test_the_least_budget_fits_and_changes_no_bit(seed, dtype, tmp_path):
    case = residual_network(seed, dtype, height=60)
    least = least_budget(case.graph, tmp_path / "refused")
    whole = on_this_machine(case.graph, tmp_path / "whole", cpu="generic")
    streamed = on_this_machine(case.graph, tmp_path / "streamed", ram_budget=least)
    assert arena_bytes(streamed.folder) <= least < arena_bytes(whole.folder) / 3
    np.testing.assert_equal(streamed.run(case.runs[0]), whole.run(case.runs[0]))
    assert_same_answers(case, streamed, tolerance=2e-4 if dtype == np.float32 else 0)


@pytest.mark.parametrize("budget", [7000, 9000, 12000, 10**6])
def test_streamed_plans_are_sound(budget):
    planned = plan(residual_network(budget, np.int8).graph, GENERIC, optimize=True, budget=budget)
    check_plan(planned, TARGET)
    assert planned.layout().arena_bytes <= budget
    assert any(isinstance(node.layer, Streamed) for node in planned.graph.nodes) == (budget < 10**6)


def test_the_checker_finds_a_ring_that_is_too_short():
    planned = plan(residual_network(0, np.int8).graph, GENERIC, optimize=True, budget=7000)
    rings = next(node.layer.stream.rings for node in planned.graph.nodes if isinstance(node.layer, Streamed))
    longest = max(rings, key=lambda x: rings[x].rows)
    rings[longest] = rings[longest]._replace(rows=rings[longest].rows - 1)
    with pytest.raises(ConverterError, match="is not in its place"):
        check_plan(planned, TARGET)
