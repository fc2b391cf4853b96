"""Tree ensembles, in their two old forms and their new one."""

from collections.abc import Sized
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, Tensor
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.ml.forest import COMPARISONS, Forest, aggregated
from converter_from_onnx.operators.ml.scores import TRANSFORMS, Classes, as_rows, transform_name, transformed
from converter_from_onnx.sequences import Values

_MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "LEAF"]
_MEMBERSHIP = 6  # the new form's mode that tests for any of several values
_AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]


@OPERATORS.register("ai.onnx.ml.TreeEnsembleRegressor")
def regressor(b: Builder, op: Operator, x: Tensor) -> Tensor:
    how = op.choice("aggregate_function", "SUM", {name: name for name in _AGGREGATES})
    scores = _old_scores(b, op, x, "target", op.option("n_targets", 1), how)
    base = _reals(op, "base_values", scores.dtype)
    return b.cast(transformed(b, b.add(scores, base) if base.size else scores, transform_name(op)), np.float32)


@OPERATORS.register("ai.onnx.ml.TreeEnsembleClassifier")
def classifier(b: Builder, op: Operator, x: Tensor) -> Values:
    classes, transform = Classes(b, op, "classlabels_int64s"), transform_name(op)
    scores = _old_scores(b, op, x, "class", classes.count, "SUM")
    base, voted = _reals(op, "base_values", scores.dtype), np.unique(op.numbers("class_ids", np.int64)).tolist()
    has_negatives = bool((_reals(op, "class_weights", np.float64) < 0).any())
    if classes.count > 2:
        scores = candidates = b.add(scores, base) if base.size else scores
        if has_negatives and not base.size:  # a class that no leaf votes for cannot win with its 0
            has_vote = b.cast(_old_scores(b, op, x, "class", classes.count, "COUNT"), bool)
            candidates = b.where(has_vote, scores, -np.inf)
        chosen, scores = b.arg_reduce("max", candidates, 1), transformed(b, scores, transform)
    elif classes.count == 2 and voted == [0] and base.size < 2 and transform in ("NONE", "LOGISTIC"):
        # The one score is the second class's: a margin if any weight is negative, and else a probability.
        score = b.add(b.narrow(scores, 1, 0, 1), base.sum())
        chosen = b.elementwise("greater", b.squeeze(score, [1]), 0 if has_negatives else 0.5)
        other = b.sub(0 if has_negatives or transform == "LOGISTIC" else 1, score)
        scores = transformed(b, b.concat([other, score], 1), transform)
    elif op.numbers("classlabels_int64s", np.int64).tolist() == voted == [0, 1] and not base.size:
        chosen, scores = b.elementwise("greater", b.gather(scores, 1, 1), 0), transformed(b, scores, transform)
    else:
        raise UnsupportedError(
            "runtimes differ on this form of a classifier with two classes",
            hint="export it with one score, a base value at most, and the transform NONE or LOGISTIC",
        )
    return [classes.labels(chosen), b.cast(scores, np.float32)]


def _old_scores(b: Builder, op: Operator, x: Tensor, prefix: str, count: int, how: str) -> Tensor:
    """The old forms name a node by its tree and its number there. A tree's first node is its root."""
    op.ignore("nodes_hitrates", "nodes_hitrates_as_tensor")
    x = as_rows(b, x if x.dtype == np.float64 else b.cast(x, np.float32))
    names = ("treeids", "nodeids", "featureids", "falsenodeids", "truenodeids")
    trees, numbers, features, if_false, if_true = (op.numbers(f"nodes_{name}", np.int64) for name in names)
    modes, thresholds = op.option("nodes_modes", list[str]()), _reals(op, "nodes_values", x.dtype)
    _check_lengths(trees, numbers, features, if_false, if_true, modes, thresholds)
    if unknown := [mode for mode in modes if mode not in _MODES]:
        raise UnsupportedError(f"the node mode {unknown[0]!r} is not supported")
    comparisons = np.array([_MODES.index(mode) for mode in modes])
    places = {node: place for place, node in enumerate(zip(trees.tolist(), numbers.tolist()))}

    def find(trees: Array, numbers: Array) -> Array:
        return np.array([places.get(node, -1) for node in zip(trees.tolist(), numbers.tolist())], np.int64)

    children = np.stack([find(trees, if_false), find(trees, if_true)], 1)
    children = np.where((comparisons == _MODES.index("LEAF"))[:, None], np.arange(trees.size)[:, None], children)
    roots = np.sort(np.unique(trees, return_index=True)[1]).astype(np.int64)
    forest = Forest(roots, features, comparisons, thresholds, _nan_is_true(op, trees.size), children)
    voters = find(op.numbers(f"{prefix}_treeids", np.int64), op.numbers(f"{prefix}_nodeids", np.int64))
    b.check.that(bool((voters >= 0).all()), "a weight belongs to a node that does not exist")
    votes = voters, op.numbers(f"{prefix}_ids", np.int64), _reals(op, f"{prefix}_weights", x.dtype)
    return aggregated(b, forest.leaves(b, x), votes, (trees.size, count), how)


@OPERATORS.register("ai.onnx.ml.TreeEnsemble")
def tree_ensemble(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """The new form numbers its branches and its leaves apart. Here the leaves follow the branches."""
    op.ignore("nodes_hitrates")
    b.check.same_dtype(x.type, kinds="f")
    names = ("featureids", "modes", "falsenodeids", "falseleafs", "truenodeids", "trueleafs")
    features, modes, *links = (op.numbers(f"nodes_{name}", np.int64) for name in names)
    thresholds, weights = op.numbers("nodes_splits", x.dtype), op.numbers("leaf_weights", x.dtype)
    _check_lengths(features, modes, thresholds, *links)
    how, transform = op.option("aggregate_function", 1), op.option("post_transform", 0)
    is_known = how in range(4) and transform in range(5) and 0 <= modes.min() <= modes.max() <= _MEMBERSHIP
    b.check.that(is_known, "has an unknown aggregate function, transform or node mode")
    sides = [np.where(is_leaf, node + modes.size, node).tolist() for node, is_leaf in (links[:2], links[2:])]
    columns = features.tolist(), modes.tolist(), thresholds.tolist(), _nan_is_true(op, modes.size).tolist(), *sides
    leaves = np.arange(weights.size) + modes.size
    nodes = [*map(_Node, *columns), *(_Node(0, 0, 0.0, False, leaf, leaf) for leaf in leaves.tolist())]
    _write_out_memberships(nodes, op.numbers("membership_values", x.dtype))
    features, modes, thresholds, nan_is_true, if_false, if_true = map(np.array, zip(*nodes))
    roots, children = op.numbers("tree_roots", np.int64), np.stack([if_false, if_true], 1)
    reached = Forest(roots, features, modes, thresholds, nan_is_true, children).leaves(b, as_rows(b, x))
    votes = leaves, op.numbers("leaf_targetids", np.int64), weights
    scores = aggregated(b, reached, votes, (len(nodes), op.option("n_targets", 1)), _AGGREGATES[how])
    return transformed(b, scores, TRANSFORMS[transform])


class _Node(NamedTuple):
    feature: int
    mode: int
    threshold: float
    nan_is_true: bool
    if_false: int
    if_true: int


def _write_out_memberships(nodes: list[_Node], members: Array) -> None:
    """Makes a chain of tests for equality from each test for membership. NaNs end the sets in `members`."""
    sets = iter(np.split(members, np.flatnonzero(np.isnan(members)) + 1))
    for place in [place for place, node in enumerate(nodes) if node.mode == _MEMBERSHIP]:
        # The set's NaN equals nothing, and so leaves a node even for an empty set.
        first, *others = next(sets, members[:0]).tolist() or [np.nan]
        test = nodes[place]._replace(mode=COMPARISONS.index("equal"))
        for value in [value for value in others if not np.isnan(value)]:
            nodes.append(test._replace(threshold=value))
            test = test._replace(if_false=len(nodes) - 1)
        nodes[place] = test._replace(threshold=first)


def _reals(op: Operator, name: str, dtype: DTypeLike) -> Array:
    """A list of floats, which has a twin for doubles."""
    return np.concatenate([op.numbers(name, dtype), op.numbers(f"{name}_as_tensor", dtype)])


def _nan_is_true(op: Operator, count: int) -> Array:
    flags = op.numbers("nodes_missing_value_tracks_true", bool)[:count]
    return np.pad(flags, (0, count - flags.size))


def _check_lengths(*lists: Sized) -> None:
    if len({len(items) for items in lists}) > 1 or not len(lists[0]):
        raise InvalidModelError("the lists of nodes are empty or differ in length", hint="export the model again")
