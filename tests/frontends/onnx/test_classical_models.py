"""The operators of ai.onnx.ml, against ONNX Runtime."""

from collections import defaultdict

import numpy as np
import pytest
from onnx import numpy_helper

from converter import ConverterError
from tests.frontends.onnx.oracle import assert_agrees, assert_node_agrees, case, floats, load, one_node

X = floats(9, 4)
WHOLE = np.round(floats(40, 4) * 2)
WITH_NAN = np.where(floats(40, 4, seed=1) > 1, np.nan, WHOLE)
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]


def ml(operator, *operands, **options):
    return case(f"ai.onnx.ml.{operator}", *operands, **options)


def linear(count, **options):
    return {"coefficients": floats(4 * count).tolist(), "intercepts": floats(count).tolist(), **options}


def forest(prefix, targets, low=-1.0, high=1.0):
    """Four random trees of uneven depth."""
    random, lists = np.random.default_rng(len(targets)), defaultdict(list)

    def grow(tree, number, depth):
        is_leaf = depth == 4 or (depth > 0 and random.random() < 0.25)
        left, right = (0, 0) if is_leaf else (2 * number + 1, 2 * number + 2)
        node = {"treeids": tree, "nodeids": number, "truenodeids": left, "falsenodeids": right}
        node |= {"featureids": int(random.integers(4)), "values": float(random.integers(-2, 3))}
        node |= {"modes": "LEAF" if is_leaf else str(random.choice(MODES))}
        for name, value in (node | {"missing_value_tracks_true": int(random.integers(2))}).items():
            lists[f"nodes_{name}"].append(value)
        for target in targets if is_leaf else ():
            vote = {"treeids": tree, "nodeids": number, "ids": target, "weights": random.uniform(low, high)}
            for name, value in vote.items():
                lists[f"{prefix}_{name}"].append(value)
        for child in () if is_leaf else (left, right):
            grow(tree, child, depth + 1)

    for tree in range(4):
        grow(tree, 0, 0)
    return lists


def regressor(x, count, low=-1.0, high=1.0, **options):
    return ml("TreeEnsembleRegressor", x, n_targets=count, **forest("target", range(count), low, high), **options)


def classifier(labels, voted, low, **options):
    trees = forest("class", voted, low, 0.25)
    return ml("TreeEnsembleClassifier", WITH_NAN, classlabels_int64s=labels, outputs=2, **trees, **options)


def tensor(values, dtype):
    return numpy_helper.from_array(np.array(values, dtype))


NEW_FORM = {
    "tree_roots": [0, 2],
    "nodes_featureids": [0, 1, 2],
    "nodes_modes": tensor([0, 6, 6], np.uint8),
    "nodes_splits": tensor([0.5, 0, 0], np.float32),
    "membership_values": tensor([-1, 2, 0, np.nan, 1, np.nan], np.float32),
    "nodes_truenodeids": [1, 0, 3],
    "nodes_trueleafs": [0, 1, 1],
    "nodes_falsenodeids": [2, 1, 4],
    "nodes_falseleafs": [1, 1, 1],
    "leaf_targetids": [0, 1, 0, 1, 1],
    "leaf_weights": tensor([1, -2, 3, 4, -5], np.float32),
    "n_targets": 2,
}
CASES = [
    ml("Scaler", X, offset=[1.0, 2.0, 3.0, 4.0], scale=[0.5, 1.0, 2.0, 3.0], dynamic=[0]),
    ml("Scaler", WHOLE.astype(np.int64), offset=[1.5], scale=[0.5]),
    *(ml("Normalizer", np.concatenate([X, X[:1] * 0]), norm=norm) for norm in ("MAX", "L1", "L2")),
    ml("Binarizer", X, threshold=0.3),
    ml("Imputer", WITH_NAN, imputed_value_floats=[1.0, 2.0, 3.0, 4.0], replaced_value_float=np.nan),
    ml("Imputer", WHOLE.astype(np.int64), imputed_value_int64s=[9], replaced_value_int64=-1),
    ml("ArrayFeatureExtractor", X, [3, 0]),
    ml("ArrayFeatureExtractor", X[0], [[3], [0]]),
    ml("FeatureVectorizer", X, -X, inputdimensions=[2, 5], fed=2),
    ml("OneHotEncoder", WHOLE, cats_int64s=[2, -1, 0]),
    ml("LabelEncoder", WITH_NAN, keys_floats=[1.0, np.nan, -2.0], values_int64s=[5, 6, 7], default_int64=3),
    ml("LabelEncoder", WHOLE.astype(np.int64), keys_int64s=[1, 0], values_floats=[0.5, 2.0], default_float=7.0),
    ml("LinearRegressor", X, **linear(1), dynamic=[0]),
    ml("LinearRegressor", X, **linear(3, targets=3, post_transform="SOFTMAX")),
    ml("LinearRegressor", X, **linear(1, post_transform="LOGISTIC")),
    *(
        ml("LinearClassifier", X, **linear(3, classlabels_ints=[7, 1, 4], post_transform=name), outputs=2)
        for name in TRANSFORMS
    ),
    ml("LinearClassifier", X[0], **linear(2, classlabels_ints=[7, 1]), outputs=2),
    ml("LinearClassifier", X, **linear(1, classlabels_ints=[7, 1]), outputs=2),
    *(
        regressor(WITH_NAN, 3, aggregate_function=how, base_values=[1.0, 2.0, 3.0])
        for how in ("SUM", "AVERAGE", "MIN", "MAX")
    ),
    *(regressor(WHOLE, count, post_transform=name, dynamic=[0]) for name in TRANSFORMS for count in (1, 2)),
    regressor(WHOLE.astype(np.float64), 1, base_values=[0.5]),
    regressor(WHOLE, 1, 0.01, 0.1, post_transform="PROBIT"),
    *(classifier([5, 3, 9], range(3), -0.25, post_transform=name, base_values=[0.1, 0.0, 0.2]) for name in TRANSFORMS),
    *(
        classifier([5, 3], [0], low, post_transform=name, **base)
        for low in (0.0, -0.25)
        for name in ("NONE", "LOGISTIC")
        for base in ({}, {"base_values": [0.1]})
    ),
    *(classifier([0, 1], [0, 1], low, post_transform=name) for low in (0.0, -0.25) for name in ("NONE", "SOFTMAX")),
    *(ml("TreeEnsemble", WHOLE, **NEW_FORM, aggregate_function=how) for how in range(4)),
    classifier([5, 3, 9], [0, 2], -1.0),
]


@pytest.mark.parametrize(("operator", "operands", "options"), CASES)
def test_operator(operator, operands, options):
    assert_node_agrees(operator, operands, **options)


def test_string_labels_are_refused_only_if_they_are_asked_for():
    options = linear(2, classlabels_strings=["cat", "dog"], outputs=2)
    model, inputs = one_node("ai.onnx.ml.LinearClassifier", [X], **options)
    with pytest.raises(ConverterError, match="labels are strings; choose the scores with --output-name"):
        load(model)
    del model.graph.output[0]
    assert_agrees(model, inputs)


def test_a_tree_with_a_cycle_is_refused():
    options = NEW_FORM | {"nodes_truenodeids": [1, 0, 3], "nodes_trueleafs": [0, 0, 1]}
    with pytest.raises(ConverterError, match="a tree has a cycle"):
        load(one_node("ai.onnx.ml.TreeEnsemble", [X], **options)[0])


def test_a_zip_map_names_the_tensor_to_ask_for():
    with pytest.raises(ConverterError, match=r"list of maps .* --output-name x0"):
        load(one_node("ai.onnx.ml.ZipMap", [X], classlabels_int64s=[0, 1, 2, 3])[0])
