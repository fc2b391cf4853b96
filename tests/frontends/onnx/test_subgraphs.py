"""If, Loop, Scan and a model's own functions."""

import numpy as np
import pytest

from converter import ConverterError
from tests.frontends.onnx.oracle import assert_agrees, floats, load, parse


def test_if_reads_outer_tensors_and_gives_sizes_that_differ():
    model = parse(
        """(bool wide, float[n, 3] x) => (y) {
            doubled = Add(x, x)
            y = If(wide) <
                then_branch = wide_branch () => (float[n, 6] joined) { joined = Concat<axis = 1>(x, doubled) },
                else_branch = narrow_branch () => (float[n, 3] scaled) { scaled = Mul(doubled, w) }
            >
        }""",
        w=floats(3),
    )
    assert_agrees(model, {"wide": np.array(True), "x": floats(2, 3)}, {"wide": np.array(False), "x": floats(5, 3)})


def test_loop_stops_at_its_limit_or_its_condition_while_a_value_grows():
    model = parse("""(int64 limit, bool start, float[n] x) => (last, totals) {
        last, totals = Loop(limit, start, x) <
            body = body (int64 round, bool running, float[?] value) => (bool again, float[?] longer, float total) {
                number = Cast<to = 1>(round)
                shifted = Add(x, number)
                longer = Concat<axis = 0>(value, shifted)
                total = ReduceSum<keepdims = 0>(longer)
                bound = Constant<value_float = 20.0>()
                again = Less(total, bound)
            }
        >
    }""")
    runs = [(2, True), (99, True), (0, True), (5, False)]
    assert_agrees(model, *({"limit": np.array(n), "start": np.array(go), "x": floats(3)} for n, go in runs))


SCAN_BODY = """body = body (float[3] sum, float[3] a, float[3] b) => (float[3] next, float[3] seen) {
    product = Mul(a, b)
    next = Add(sum, product)
    seen = Sub(next, w)
}"""


def test_scan_with_axes_and_directions():
    options = """scan_input_axes = [0, -1], scan_input_directions = [1, 0],
        scan_output_axes = [1], scan_output_directions = [1]"""
    graph = f"""(float[3] s, float[t, 3] p, float[3, t] q) => (last, all) {{
        last, all = Scan(s, p, q) <num_scan_inputs = 2, {options}, {SCAN_BODY}>
    }}"""
    assert_agrees(parse(graph, w=floats(3)), *({"s": floats(3), "p": floats(t, 3), "q": floats(3, t)} for t in (1, 4)))


def test_scan_of_opset_8_has_a_batch():
    graph = f"""(float[2, 3] s, float[2, 4, 3] p) => (last, all) {{
        last, all = Scan("", s, p, p) <num_scan_inputs = 2, directions = [0, 1], {SCAN_BODY}>
    }}"""
    assert_agrees(parse(graph, opset=8, w=floats(3)), {"s": floats(2, 3), "p": floats(2, 4, 3)})


def function(text):
    return f'<domain: "local", opset_import: ["" : 17, "local" : 1]> {text}\n'


def test_functions_pass_on_attributes_defaults_and_absent_inputs():
    functions = function(
        "Outer <slope> (x, top) => (y) { t = local.Inner<alpha: float = @slope>(x) y = Clip(t, , top) }"
    )
    functions += function("Inner <alpha: float = 0.5> (x) => (y) { y = LeakyRelu<alpha: float = @alpha>(x) }")
    graph = """(float[n] x) => (float[n] a, float[n] b, float[n] c) {
        a = local.Outer<slope = 0.25>(x, top)
        b = local.Outer<slope = 2.0>(x)
        c = local.Inner(x)
    }"""
    assert_agrees(parse(graph, functions=functions, top=np.array(0.1, np.float32)), {"x": floats(9)})


@pytest.mark.parametrize(
    ("functions", "complaint"),
    [
        (["F0 (x) => (y) { y = local.F1(x) }", "F1 (x) => (y) { y = local.F0(x) }"], "calls itself"),
        (["F0 (x) => (y) { t = Det(x) y = local.Other(t) }"], r"(?s)'Det' x 1.*'local.Other' x 1"),
        (
            [f"F{n} (x) => (y) {{ t = local.F{n + 1}(x) y = local.F{n + 1}(t) }}" for n in range(40)]
            + ["F40 (x) => (y) { y = Relu(x) }"],
            "limit of 1,000,000 layers",
        ),
    ],
)
def test_functions_that_cannot_be_written_out(functions, complaint):
    with pytest.raises(ConverterError, match=complaint):
        load(parse("(float[2] x) => (y) { y = local.F0(x) }", functions="".join(map(function, functions))))
