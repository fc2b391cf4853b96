import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from converter import ConverterError
from converter.ir import (
    Builder,
    Interpreter,
    Origin,
    broadcasting,
    einsum,
    layers,
    random_normal,
    random_uniform,
    typical_sizes,
)
from tests.core.ir.support import assert_close, compute, floats, layer_names, run, trace

ends = st.none() | st.integers(-8, 8) | st.sampled_from([-(2**63), 2**63 - 1])
steps = st.sampled_from([-3, -1, 1, 2])


@given(ends, ends, steps, st.integers(0, 6))
def test_slice_is_pythons_at_any_size(start, stop, step, size):
    graph = trace(lambda b, x: b.slice(x, 0, start, stop, step), floats(2), dynamic=True)
    np.testing.assert_equal(run(graph, floats(size)), floats(size)[start:stop:step])


@given(st.integers(-8, 8), st.integers(-8, 8), steps)
def test_slice_is_pythons_with_run_time_ends(start, stop, step):
    sliced = compute(lambda b, x, at: b.slice(x, 0, *b.sizes(at), step), floats(6), np.array([start, stop]))
    np.testing.assert_equal(sliced, floats(6)[start:stop:step])


def test_reshape_resolves_minus_one_for_each_size():
    graph = trace(lambda b, x: b.reshape(x, [x.shape[0], -1, 2]), floats(2, 4), dynamic=True)
    assert [run(graph, floats(*shape)).shape for shape in [(3, 6), (0, 4)]] == [(3, 3, 2), (0, 2, 2)]
    with pytest.raises(ConverterError, match="cannot reshape"):
        run(graph, floats(2, 5))


@pytest.mark.parametrize("shape", [[3, 8], [-1, 4], [12, -1], [-1, -1], [-2, 4], [-3, -8], [5, -1], [5, 5]])
def test_reshape_to_a_run_time_shape(shape):
    graph = trace(lambda b, x, sizes: b.reshape(x, b.sizes(sizes)), floats(4, 6), np.array(shape))
    if shape in ([3, 8], [-1, 4], [12, -1]):
        np.testing.assert_equal(run(graph, floats(4, 6), np.array(shape)), floats(4, 6).reshape(shape))
    else:
        with pytest.raises(ConverterError):
            run(graph, floats(4, 6), np.array(shape))


def test_shape_arithmetic_leaves_no_layer():
    def halve_rows(b, x):
        rows = b.div(b.gather(b.cast(b.shape_of(x), np.int32), [0], 0), 2)
        return b.reshape(x, b.sizes(b.concat([rows, b.tensor([-1], np.int32)], 0)))

    graph = trace(halve_rows, floats(4, 3), dynamic=True)
    assert layer_names(graph) == ["Reshape"]
    assert run(graph, floats(6, 5)).shape == (3, 10)


def test_the_known_part_of_a_half_known_shape_stays_known():
    b = Builder()
    assert b.sizes(b.concat([b.input("rows", np.int64, [1]), b.tensor([4], np.int64)], 0))[1] == 4


def test_constants_fold_unless_they_would_swell():
    graph = trace(lambda b: (b.add(b.full([3], 1, np.float32), 2), b.full([2000, 2000], 1, np.float32)))
    assert layer_names(graph) == ["Broadcast"]
    np.testing.assert_equal(graph.outputs["0"].value, [3, 3, 3])


@given(mutually_broadcastable_shapes(num_shapes=2, min_dims=2, max_dims=2, min_side=1, max_side=3))
def test_dynamic_sizes_broadcast_when_they_turn_out_to_be_one(shapes):
    graph = trace(lambda b, x, y: b.add(x, y), floats(2, 3), floats(4, 5), dynamic=True)
    x, y = (floats(*shape) for shape in shapes.input_shapes)
    np.testing.assert_equal(run(graph, x, y), x + y)


@given(mutually_broadcastable_shapes(num_shapes=3, max_dims=6, min_side=0, max_side=3))
def test_merged_axes_visit_the_same_elements(shapes):
    operands = [np.broadcast_to(floats(*shape), shapes.result_shape) for shape in shapes.input_shapes]
    shape, strides = broadcasting.merge_axes(shapes.result_shape, [operand.strides for operand in operands])
    for operand, merged in zip(operands, strides):
        np.testing.assert_equal(np.lib.stride_tricks.as_strided(operand, shape, merged).ravel(), operand.ravel())


def test_neighbouring_axes_that_broadcast_alike_merge():
    strides = [(60, 20, 20, 5, 1), (0, 0, 0, 5, 1)]
    assert broadcasting.merge_axes((2, 3, 1, 4, 5), strides) == ((6, 20), [(20, 1), (0, 1)])


def test_an_unproved_equality_is_checked_at_run_time():
    def merge(b, x):
        x = b.pad(x, [(1, 1)])
        with b.source(Origin("Add", "merge")):
            return b.add(b.repeat(b.slice(x, 0, step=2), 2, 0), x)

    graph = trace(merge, floats(2), dynamic=True)
    assert run(graph, floats(4)).shape == (6,)
    with pytest.raises(ConverterError, match=r"Add 'merge'.*do not broadcast"):
        run(graph, floats(5))


def test_typical_sizes_satisfy_the_guards():
    b = Builder()
    x = b.input("x", np.float32, ["n", 2, "h", "w"])
    graph = b.finish({"y": b.apply(layers.FullyConnected(), b.as_matrix(x, 1), b.constant(floats(3, 2 * 28 * 28)))})
    assert {symbol.name: size for symbol, size in typical_sizes(graph).items()} == {"n": 1, "h": 28, "w": 28}


def test_a_typical_sound_is_longer_than_its_window():
    b = Builder()
    x = b.input("x", np.float32, [1, 1, "samples"])
    y = b.apply(layers.Conv((160,), (1,), ((0, 0),), 1, 1), x, b.constant(floats(2, 1, 1000)))
    assert list(typical_sizes(b.finish({"y": y})).values()) == [1024]


def test_broadcast_forms():
    x, other = floats(3, 1), floats(2, 3, 4)
    assert_close(compute(lambda b, x: b.broadcast(x, [3, 5, 4], added_axes=[1]), x), np.tile(x[:, None], (1, 5, 4)))
    assert_close(compute(lambda b, x, y: b.broadcast_like(x, y), x, other), np.tile(x, (2, 1, 4)))
    assert_close(compute(lambda b, x, y: b.broadcast_like(x, y, [(1, 0)]), x, other, dynamic=True), np.tile(x, 2))
    assert_close(compute(lambda b, x: b.expand(x, [2, 1, 4]), x), np.tile(x, (2, 1, 4)))
    assert_close(compute(lambda b, x: b.tile(x, [2, 1, 3]), x), np.tile(x, (2, 1, 3)))
    assert_close(compute(lambda b, x: b.pad(x, [(-1, 2), (1, 0)], "edge"), x), np.pad(x[1:], [(0, 2), (1, 0)], "edge"))


@pytest.mark.parametrize("axes", [0, 2, ([-1, 1], [1, 0])])
def test_tensordot(axes):
    x, y = floats(2, 3, 4), floats(3, 4, 5)
    assert_close(compute(lambda b, *xy: b.tensordot(*xy, axes), x, y), np.tensordot(x, y, axes))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ii->...i", [(2, 3, 3)]),
        ("ii", [(3, 3)]),
        ("...ij,...j,k->k...", [(2, 1, 3, 4), (5, 1), (6,)]),
        ("i,j->ji", [(2,), (3,)]),
    ],
)
def test_einsum(equation, shapes, dynamic):
    arrays = [floats(*shape) for shape in shapes]
    assert_close(
        compute(lambda b, *xs: einsum(b, equation, *xs), *arrays, dynamic=dynamic), np.einsum(equation, *arrays)
    )


def test_sampling_has_the_right_moments_and_repeats_after_a_reset():
    def sample(b):
        return random_uniform(b, [50_000, 1], [0, 10], [1, 14], 7), random_normal(b, [50_000, 1], [0, 5], [1, 2], 7)

    model = Interpreter(trace(sample))
    uniform, normal = model.run({}).values()
    np.testing.assert_allclose([uniform.mean(0), uniform.var(0)], [[0.5, 12], [1 / 12, 16 / 12]], atol=0.02)
    np.testing.assert_allclose([normal.mean(0), normal.std(0)], [[0, 5], [1, 2]], atol=0.03)
    again = model.run({})["0"]
    assert np.abs(np.corrcoef([*uniform.T, *normal.T, again[:, 0]]) - np.eye(5)).max() < 0.02
    model.reset()
    np.testing.assert_equal(model.run({})["0"], uniform)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b, x: b.add(x, b.constant(floats(4))), "do not broadcast"),
        (lambda b, x: b.add(x, b.cast(x, np.int32)), "differ in element type"),
        (lambda b, x: b.mul(b.cast(x, np.int32), 0.5), "cannot hold"),
        (lambda b, x: b.squeeze(x, [2]), "axis 2"),
        (lambda b, x: b.narrow(x, 1, 2, 2), "do not lie within"),
        (lambda b, x: b.broadcast(x, [2**40, 2, 3]), "past the limits"),
        (lambda b, x: b.gather(b.constant(floats(2)), [5], 0), "out of bounds"),
    ],
)
def test_a_mistake_is_refused_under_the_sources_name(mistake, message):
    b = Builder()
    with pytest.raises(ConverterError, match=f"^Op 'culprit': .*{message}"), b.source(Origin("Op", "culprit")):
        mistake(b, b.input("x", np.float32, [2, 3]))


def test_a_shape_for_an_unknown_input_offers_the_real_names():
    b = Builder({"dta": [1]})
    with pytest.raises(ConverterError, match="no input 'dta'; try 'data'"):
        b.finish({"y": b.input("data", np.float32, [2])})
