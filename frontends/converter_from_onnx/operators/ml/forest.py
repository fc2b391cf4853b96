"""Decision trees as tables, through which all rows walk down all trees at once, a level in each round."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from converter.errors import InvalidModelError
from converter.ir import Array, Builder, Tensor, layers

COMPARISONS = ["less_equal", "less", "greater_equal", "greater", "equal", "not_equal"]
_MAX_TABLE = 1 << 28  # weights, one for each node and target


@dataclass(frozen=True)
class Forest:
    """The arrays but `roots` have an entry for each node. A leaf is its own child on both sides."""

    roots: Array
    features: Array
    comparisons: Array
    """Places in `COMPARISONS`."""
    thresholds: Array
    nan_is_true: Array
    children: Array
    """[nodes, 2]: where a false and a true comparison lead."""

    def leaves(self, b: Builder, x: Tensor) -> Tensor:
        """[rows, trees]: the node at which each walk ends."""
        depth, is_branch = self._depth(), self.children[:, 0] != np.arange(len(self.children))
        features = np.where(is_branch, self.features, 0)
        b.check.that(features.min() >= 0, "a tree asks for a feature with a negative number")
        b.check.at_least(x.shape[1], int(features.max()) + 1, "the rows have fewer features than the trees ask for")
        used = np.unique(self.comparisons[is_branch]).tolist()

        def descend(states: Sequence[Tensor], _: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            def of_nodes(table: Array) -> Tensor:
                return b.gather(b.constant(table), states[0], 0)

            values = b.apply(layers.GatherElements(1), x, of_nodes(features))
            thresholds = of_nodes(self.thresholds.astype(x.dtype))
            holds, *others = (b.elementwise(COMPARISONS[kind], values, thresholds) for kind in used)
            for kind, other in zip(used[1:], others):
                holds = b.where(of_nodes(self.comparisons == kind), other, holds)
            if self.nan_is_true.any():
                is_missing = b.elementwise("and", b.elementwise("is_nan", values), of_nodes(self.nan_is_true))
                holds = b.elementwise("or", holds, is_missing)
            sides = b.add(b.mul(states[0], 2), b.cast(holds, np.int64))
            return [b.gather(b.constant(self.children.ravel()), sides, 0)], []

        start = b.broadcast(b.constant(self.roots), [x.shape[0], self.roots.size])
        return b.scan(descend, [start], [b.arange(depth)])[0][0] if depth else start

    def _depth(self) -> int:
        count = len(self.children)
        links = np.append(self.children, self.roots)
        if not self.roots.size or links.min() < 0 or links.max() >= count:
            raise InvalidModelError("a tree leads to a node that does not exist", hint="export the model again")
        is_leaf, level = (self.children == np.arange(count)[:, None]).all(1), self.roots
        for depth in range(count):
            level = level[~is_leaf[level]]
            if not level.size:
                return depth
            level = np.unique(self.children[level])
        raise InvalidModelError("a tree has a cycle", hint="export the model again")


def aggregated(
    b: Builder, leaves: Tensor, votes: tuple[Array, Array, Array], shape: tuple[int, int], how: str
) -> Tensor:
    """[rows, targets] from `votes`: nodes, targets and weights, within `shape`. A target without a vote gets 0."""
    nodes, targets, weights = votes
    b.check.that(len(nodes) == len(targets) == len(weights), "the lists of leaf weights differ in length")
    b.check.that(0 < shape[1] <= _MAX_TABLE // shape[0], f"{shape[1]} targets are too few or too many")
    b.check.that(bool(np.all((targets >= 0) & (targets < shape[1]))), "a leaf has a weight for an unknown target")
    combine, neutral = {"MIN": (np.minimum, np.inf), "MAX": (np.maximum, -np.inf)}.get(how, (np.add, 0))
    table = np.full(shape, neutral, weights.dtype)
    combine.at(table, (nodes, targets), 1 if how == "COUNT" else weights)
    picked = b.gather(b.constant(table), leaves, 0)
    if how in ("SUM", "COUNT", "AVERAGE"):
        return b.reduce("mean" if how == "AVERAGE" else "sum", picked, [1])
    extremes = b.reduce("min" if how == "MIN" else "max", picked, [1])
    return b.where(b.elementwise("equal", extremes, neutral), 0, extremes)
