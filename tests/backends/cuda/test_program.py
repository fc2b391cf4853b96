"""What a run asks of the device: the work of one thread, and the waits."""

from collections import Counter

import numpy as np
import pytest

from converter.codegen.device import DeviceProgram, DeviceWriter
from converter.codegen.device.runtime.memory import Memory
from converter.codegen.device.runtime.run import Run
from converter.ir import Builder, Interpreter, layers
from converter.ir.dims import minimum
from converter_to_cuda.target import cuda_target
from tests.support.selections import non_zero, suppression

MOST_ROUNDS = 4096
MILLION = 1_000_000


class IdleDriver:
    def reserve(self, *arguments):
        pass

    write = reserve

    def prepare(self, launches):
        return lambda: None

    def read(self, views):
        return [np.zeros(view.shape, view.dtype) for view in views]


class BoundedProgram(DeviceProgram):
    """Each launch is followed by the demand that no thread of it makes more than `most` rounds."""

    most = MOST_ROUNDS

    def _launch(self, launch):
        rounds = self._formula(DeviceWriter(self._target.dialect, launch).rounds)
        message = f"a thread of {launch.kernel.name} works too long"
        check = {"step": "require", "left": self.most, "relation": ">=", "right": rounds, "message": message}
        return {"step": "choose", "name": "", "options": [[super()._launch(launch), {**check, "variables": []}]]}


def play(make_layer, size, program_class=BoundedProgram):
    b = Builder()
    outputs = make_layer(b, lambda name, dtype, *shape: b.input(name, dtype, [size if n is None else n for n in shape]))
    program = program_class(b.finish({"y": outputs}), cuda_target(), optimize=True, weights_dtype=None).data
    weights = [np.empty(row["shape"], row["dtype"]) for row in program["weights"]]
    run = Run(Memory(IdleDriver(), program, weights), {"n": MILLION}, {}, {})
    run.play(program, [])
    assert run.launches


def unary(layer, *shape, dtype=np.float32):
    return lambda b, given: b.apply_all(layer, given("x", dtype, *shape))[0]


def scatter(reduction):
    def make(b, given):
        operands = given("x", np.float32, 10), given("indices", np.int64, None, 1), given("updates", np.float32, None)
        return b.apply(layers.ScatterND(reduction), *operands)

    return make


LONG_LAYERS = {
    "scatter": scatter("replace"),
    "scatter with sums": scatter("add"),
    "arg max": unary(layers.ArgReduce("max", 1), 1, None),
    "arg min of columns": unary(layers.ArgReduce("min", 0), None, 16),
    "cumulative sum": unary(layers.CumSum(0), None),
    "sum": unary(layers.Reduce("sum", (0, 1)), None, 30),
    "mean of integers": unary(layers.Reduce("mean", (0,)), None, dtype=np.int32),
    "any": unary(layers.Reduce("max", (0,)), None, dtype=bool),
    "softmax": unary(layers.Softmax(1), 2, None),
    "layer norm": unary(layers.LayerNorm((1,), 1e-5), 2, None),
    "pool": unary(layers.MaxPool((300, 300), (1, 1), (1, 1), ((0, 0), (0, 0)), channel_axis=-1), 1, 300, 300, 4),
    "top k": unary(layers.TopK(100, 0), None),
    "non-zero": lambda b, given: b.apply(layers.NonZero(b.fresh_symbol()), given("x", bool, None)),
    "dot product": lambda b, given: b.matmul(given("x", np.float32, 1, None), given("w", np.float32, None, 1)),
}


@pytest.mark.parametrize("size", [MILLION, "n"])
@pytest.mark.parametrize("name", LONG_LAYERS)
def test_no_thread_works_long_on_a_million_elements(name, size):
    play(LONG_LAYERS[name], size)


def test_suppression_of_a_million_boxes_meets_one_span_of_them_at_a_time():
    class OneSpan(BoundedProgram):
        most = 40_000  # 16 chunks, each against up to 2,048 kept boxes

    def make(b, given):
        operands = given("boxes", np.float32, 1, None, 4), given("scores", np.float32, 1, 1, None)
        thresholds = b.tensor(0.5, np.float32), b.tensor(0, np.float32)
        return b.apply(layers.NonMaxSuppression(b.fresh_symbol(), MILLION), *operands, *thresholds)

    play(make, "n", OneSpan)


def test_the_bound_is_felt():
    class Strict(BoundedProgram):
        most = 100

    with pytest.raises(ValueError, match="sum_runs works too long"):
        play(LONG_LAYERS["cumulative sum"], "n", Strict)


def calls_in_a_run(model, inputs):
    """The outputs, and how often the run started launches and waited."""
    driver, calls = model._driver, Counter()
    for name in ("prepare", "read"):
        method = getattr(type(driver), name)
        setattr(driver, name, lambda x, name=name, method=method: calls.update([name]) or method(driver, x))
    return model.run(inputs), dict(calls)


@pytest.mark.parametrize("case", [non_zero(), suppression((90, 90))], ids=["non-zero", "suppression"])
def test_sizes_that_kernels_find_cost_no_wait(case, on_host):
    model, (first, second, *_) = on_host(case.graph), case.runs
    assert calls_in_a_run(model, first)[1]["read"] == 1
    answer, calls = calls_in_a_run(model, second)
    assert calls == {"read": 1}
    np.testing.assert_equal(answer, Interpreter(case.graph).run(second))


def test_a_count_is_read_early_where_room_for_its_limit_would_be_huge(on_host):
    b = Builder()
    rows = b.apply(layers.NonZero(b.fresh_symbol()), b.input("x", bool, [100_000]))
    x = np.isin(np.arange(100_000), [5, 70_000])
    answer, calls = calls_in_a_run(on_host(b.finish({"y": b.sub(rows, b.transpose(rows, [1, 0]))})), {"x": x})
    assert answer["y"].tolist() == [[0, -69_995], [69_995, 0]] and calls["read"] == 2


def test_a_count_is_read_early_where_a_formula_of_it_passes_32_bits(on_host):
    b = Builder()
    rows = b.apply(layers.NonZero(b.fresh_symbol()), b.input("x", bool, [5]))
    model = on_host(b.finish({"y": b.tensor([minimum(rows.shape[0], 2**63 - 1)], np.int64)}))
    assert model.run({"x": np.arange(5) > 1})["y"].tolist() == [3]


@pytest.mark.parametrize("stops_on_data", [False, True])
def test_a_loop_waits_in_later_runs_only_if_the_data_decides_its_rounds(stops_on_data, on_host):
    b = Builder()
    x = b.input("x", np.float32, [])

    def body(counter, value):
        counter, value = b.add(counter, 1), b.mul(value, 2)
        return b.elementwise("less", *((value, 100) if stops_on_data else (counter, 5))), counter, value

    graph = b.finish({"y": b.loop(b.tensor(True, bool), [b.tensor(0, np.int32), x], body)[1]})
    model = on_host(graph)
    model.run({"x": np.float32(1)})
    answer, calls = calls_in_a_run(model, {"x": np.float32(30)})
    assert (answer["y"], calls["read"] > 1) == ((120, True) if stops_on_data else (960, False))
