"""What concerns a whole program: refusals, cuts, state, branches and loops."""

import numpy as np
import pytest

import converter
from tests.frontends.paddle.writer import field, floats, load, op, save, variable

X = floats(2, 3)
CHAIN = [op("relu", "x", "a"), op("mystery", "a", "b", gain=2.0), op("abs", "b")]


def constant(name, value, shape=(1,), dtype=5):
    return op("fill_constant", {}, name, shape=list(shape), dtype=dtype, value=float(value))


def only_if(condition, block):
    return op("conditional_block", {"Cond": condition}, {}, sub_block=block, is_scalar_condition=True)


def test_needed_operators_that_are_unsupported_come_in_one_message(tmp_path):
    operators = [*CHAIN, op("riddle", "y", "z"), op("unneeded", "x", "w")]
    with pytest.raises(converter.ConverterError, match=r"'mystery' x 1: 'b'\s+'riddle' x 1: 'z'\nW"):
        converter.read(save(tmp_path, operators, {"x": X}, "z"))


def test_an_unread_option_is_refused_while_it_is_on(run):
    np.testing.assert_equal(run(op("abs", "x", fuse_relu=False, use_cudnn=True, out_threshold=2.0), x=X), abs(X))
    with pytest.raises(converter.ConverterError, match="not supported: fuse_relu"):
        run(op("abs", "x", fuse_relu=True), x=X)


def test_a_network_in_training_mode_is_refused(run):
    with pytest.raises(converter.ConverterError, match=r"call eval\(\)"):
        run(op("dropout", "x", dropout_prob=0.5, is_test=False), x=X)


def test_cuts_on_both_sides_of_an_unsupported_operator(tmp_path):
    model = save(tmp_path, CHAIN, {"x": X})
    np.testing.assert_equal(load(model, output_names=["a"]).run({"x": X}), {"a": X.clip(0)})
    np.testing.assert_equal(load(model, input_names=["b"], input_shapes={"b": [2, 3]}).run({"b": X}), {"y": abs(X)})
    with pytest.raises(converter.ConverterError, match="there is no tensor 'c'"):
        converter.read(model, output_names=["c"])


def test_a_plugin_adds_one_operator_and_overrides_another(tmp_path):
    (plugin := tmp_path / "plugin.py").write_text(
        "from converter.plugins import operator\n"
        "@operator('paddle', 'mystery', 'abs')\n"
        "def lower(b, op, x): return b.mul(x, op.option('gain', -1))\n"
    )
    np.testing.assert_equal(load(save(tmp_path, CHAIN, {"x": X}), plugins=[plugin]).run({"x": X})["y"], X.clip(0) * -2)


def test_a_parameter_that_the_program_assigns_persists(tmp_path):
    operators = [op("elementwise_add", {"X": "x", "Y": "total"}), op("assign", "y", "total")]
    model = load(save(tmp_path, operators, {"x": X}, weights={"total": np.zeros_like(X)}))
    np.testing.assert_equal([model.run({"x": X})["y"] for _ in range(2)], [X, X * 2])


@pytest.mark.parametrize(("version", "shape"), [(1_008_005, (1,)), (2_006_000, ())])
def test_a_single_number_had_shape_one_in_old_files(run, version, shape):
    model = {"version": version, "declared": [variable("y", "float32", [1])]}
    assert run(op("reduce_max", "x", reduce_all=True), x=X, model=model).shape == shape


@pytest.mark.parametrize("flag", [False, True])
def test_a_cond_whose_empty_true_block_was_pruned(run, flag):
    operators = [
        op("logical_not", "flag", "unset"),
        only_if("unset", 1),
        op("cast", "flag", "mask", in_dtype=0, out_dtype=2),
        constant("seven", 7, (1, 1)),
        op("select_input", {"X": "rectified seven", "Mask": "mask"}),
    ]
    y = run(*operators, x=X, flag=np.array([flag]), model={"blocks": [[op("relu", "x", "rectified")]]})
    assert y.tolist() == ([[7]] if flag else X.clip(0).tolist())


def test_a_variable_and_an_array_that_are_born_in_a_loop(run):
    test = op("less_than", {"X": "i", "Y": "rounds"}, "more")
    body = [
        op("increment", "i", "i"),
        op("slice", {"Input": "x", "EndsTensorList": "i"}, "last", axes=[0], starts=[0]),
        op("lod_array_length", "items", "length"),
        op("write_to_array", {"X": "last", "I": "length"}, "items"),
        test,
    ]
    start = [constant("i", 0, dtype=3), constant("last", 0, (), dtype=2), test]
    model = {"blocks": [body], "declared": [field(1, "items") + field(2, field(1, 13))]}
    loop = op("while", {"Condition": "more"}, {}, sub_block=1)
    end = op("tensor_array_to_tensor", "items", axis=0)
    joined, last = run(*start, loop, end, x=X, rounds=np.array([2]), outputs="y last", model=model)
    np.testing.assert_equal([joined, last], [X[[0, 0, 1]], X])


def test_a_block_that_holds_itself(run):
    with pytest.raises(converter.ConverterError, match="block 1 is used twice"):
        run(only_if("x", 1), x=X, model={"blocks": [[only_if("x", 1)]]})


def test_a_branch_that_cannot_be_taken_is_not_judged(tmp_path):
    def model(condition):
        operators = [
            op("assign", "x"),
            op("fill_constant", {}, "c", shape=[1], dtype=0, value=condition),
            op("conditional_block", {"Cond": "c"}, {}, sub_block=1, is_scalar_condition=True),
        ]
        return save(tmp_path, operators, {"x": [2]}, blocks=[[op("unheard_of", "x")]])

    np.testing.assert_array_equal(load(model(0.0)).run({"x": floats(2)})["y"], floats(2))
    with pytest.raises(converter.ConverterError, match="'unheard_of' x 1"):
        load(model(1.0))
