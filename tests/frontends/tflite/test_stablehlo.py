"""StableHLO's builtins for which LiteRT has no kernel, against NumPy. The differential tests hold the others."""

import itertools

import numpy as np
import pytest

from converter.errors import UnsupportedError
from converter.ir import Interpreter
from tests.frontends.tflite import writer
from tests.frontends.tflite.writer import Graph, Table, Tensor

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(0.5, 2, (2, 3, 4)).astype(np.float32)
Y = RANDOM.uniform(-2, 2, (2, 3, 4)).astype(np.float32)
EQ, GT, LT = 0, 3, 5


@pytest.fixture
def apply(run):
    def apply(kind, *arrays, **options):
        graph = Graph()
        results = graph.op(f"STABLEHLO_{kind}", *(graph.input(x.shape, x.dtype) for x in arrays), **options)
        outputs = run(graph.returning(*(results if isinstance(results, list) else [results])), *arrays)
        return outputs if isinstance(results, list) else outputs[0]

    return apply


def scalars(*dtypes):
    body = Graph()
    return body, *(body.input([], dtype) for dtype in dtypes)


@pytest.mark.parametrize(
    ("kind", "arrays", "options", "expected"),
    [
        ("CBRT", [Y], {}, np.cbrt(Y)),
        ("LOGISTIC", [Y], {}, 1 / (1 + np.exp(-Y))),
        ("POWER", [X, Y], {}, X**Y),
        ("REMAINDER", [Y, X], {}, np.fmod(Y, X)),
        ("ADD", [X > 1, Y > 0], {}, (X > 1) | (Y > 0)),
        ("SELECT", [Y > 0, X, Y], {"out": "float32"}, np.where(Y > 0, X, Y)),
        ("CLAMP", [-X, Y, X], {}, np.clip(Y, -X, X)),
        ("COMPARE", [X, Y], {"comparison_direction": GT, "out": "bool"}, X > Y),
        ("CONVERT", [Y], {"out": "int32"}, Y.astype(np.int32)),
        ("RESHAPE", [X], {"out": Tensor((6, 4))}, X.reshape(6, 4)),
        ("TRANSPOSE", [X], {"permutation": [2, 0, 1]}, X.transpose(2, 0, 1)),
        ("CONCATENATE", [X, Y], {"dimension": 1}, np.concatenate([X, Y], 1)),
        ("IOTA", [], {"iota_dimension": 1, "out": Tensor((2, 3))}, np.float32([[0, 1, 2]] * 2)),
        (
            "SLICE",
            [X],
            {"start_indices": [1, 0, 1], "limit_indices": [2, 3, 4], "strides": [1, 2, 2]},
            X[1:, ::2, 1::2],
        ),
        ("DYNAMIC_SLICE", [X, *np.int32([-1, 1, 9])], {"slice_sizes": [1, 2, 2]}, X[:1, 1:, 2:]),
        ("DYNAMIC_UPDATE_SLICE", [X[0, 0], Y[0, 0, :2], np.int32(5)], {}, np.append(X[0, 0, :2], Y[0, 0, :2])),
        (
            "BROADCAST_IN_DIM",
            [X[0]],
            {"broadcast_dimensions": [2, 0], "out": Tensor((4, 2, 3))},
            np.broadcast_to(X[0].T[:, None], (4, 2, 3)),
        ),
        (
            "DOT_GENERAL",
            [X, Y.transpose(2, 0, 1)],
            {
                "lhs_batching_dimensions": [1],
                "rhs_batching_dimensions": [2],
                "lhs_contracting_dimensions": [2],
                "rhs_contracting_dimensions": [0],
            },
            np.einsum("abk,cbk->bac", X, Y),
        ),
    ],
)
def test_against_numpy(apply, kind, arrays, options, expected):
    np.testing.assert_allclose(apply(kind, *map(np.asarray, arrays), **options), expected, rtol=1e-5, strict=True)


def test_convolution_with_a_dilated_input(apply):
    filters = RANDOM.normal(size=(2, 4, 5)).astype(np.float32)
    axes = {"input": ("batch", 0, "feature", 2), "kernel": ("input_feature", 1, "output_feature", 2)}
    options = {f"{name}_{role}_dimension": axis for name, v in axes.items() for role, axis in (v[:2], v[2:])}
    options |= {"input_spatial_dimensions": [1], "kernel_spatial_dimensions": [0], "output_spatial_dimensions": [0]}
    options |= {"output_batch_dimension": 1, "output_feature_dimension": 2, "feature_group_count": 1}
    y = apply("CONVOLUTION", X, filters, lhs_dilation=[2], rhs_dilation=[2], padding=[1, -1], **options)
    spaced = np.zeros((2, 5, 4), np.float32)
    spaced[:, 1::2] = X[:, :2]
    np.testing.assert_allclose(y, [spaced[:, t] @ filters[0] + spaced[:, t + 2] @ filters[1] for t in range(3)], 1e-4)


def test_reduce_starts_from_its_first_value(apply):
    body, total, item = scalars("float32", "float32")
    body.returning(body.op("STABLEHLO_ADD", total, item))
    y = apply("REDUCE", X, np.float32(10), dimensions=[2, 0], body_subgraph_index=body)
    np.testing.assert_allclose(y, X.sum((0, 2)) + 10, 1e-6)


def test_reduce_of_two_inputs_finds_where_the_maximum_is(apply):
    body, best, best_place, item, place = scalars("float32", "int32", "float32", "int32")
    wins = body.op("STABLEHLO_COMPARE", item, best, comparison_direction=GT, out="bool")
    body.returning(
        *(body.op("STABLEHLO_SELECT", wins, x, y, out=x.dtype) for x, y in [(item, best), (place, best_place)])
    )
    inputs = Y, np.indices(Y.shape, np.int32)[1], np.float32(-np.inf), np.int32(0)
    maxima, places = apply("REDUCE", *inputs, dimensions=[1], body_subgraph_index=body, out=["float32", "int32"])
    assert (maxima.tolist(), places.tolist()) == (Y.max(1).tolist(), Y.argmax(1).tolist())


@pytest.mark.parametrize("direction", [LT, GT, EQ])
def test_sort_moves_further_inputs_along(apply, direction):
    body, left, right, *_ = scalars(*["float32"] * 4)
    body.returning(body.op("STABLEHLO_COMPARE", left, right, comparison_direction=direction, out="bool"))
    options = {"dimension": 1, "comparator_subgraph_index": body, "out": ["float32"] * 2}
    if direction == EQ:
        with pytest.raises(UnsupportedError, match="LT or GT"):
            apply("SORT", Y, X, **options)
    else:
        order = np.argsort(Y if direction == LT else -Y, 1)
        np.testing.assert_array_equal(apply("SORT", Y, X, **options), [np.take_along_axis(x, order, 1) for x in (Y, X)])


def test_case_takes_its_last_branch_for_any_other_index(read, monkeypatch):
    """The `tflite` package predates this operator, so its numbers are given here."""
    monkeypatch.setattr(writer.tflite.BuiltinOperator, "STABLEHLO_CASE", 209, raising=False)
    graph, branches = Graph(), [scalars("float32") for _ in range(3)]
    graph.returning(graph.op("STABLEHLO_CASE", graph.input([], "int32", name="i"), 10.0, out="float32", any=True))
    bodies = [body.returning(body.op("ADD", x, float(n))) for n, (body, x) in zip(itertools.count(), branches)]

    def case_options(file, kind, options):
        indices = np.int32([file.option(kind, "", body) for body in bodies])
        return {"builtin_options_2_type": 23, "builtin_options_2": Table("StablehloCaseOptions", slot_0=indices)}

    monkeypatch.setattr(writer._File, "builtin_options", case_options)
    model = Interpreter(read(graph))
    assert [next(iter(model.run({"i": np.int32(i)}).values())) for i in (-1, 0, 1, 2, 7)] == [12, 10, 11, 12, 12]
