"""What the classical models share: rows of features on the way in, and scores and labels on the way out."""

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers
from converter_from_onnx.graphs import Operator
from converter_from_onnx.sequences import Unavailable

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]


def as_rows(b: Builder, x: Tensor) -> Tensor:
    """A vector is one row."""
    b.check.that(x.rank in (1, 2), f"needs rows of features, but gets {x.type}")
    return b.unsqueeze(x, [0]) if x.rank == 1 else x


def transform_name(op: Operator) -> str:
    return op.choice("post_transform", "NONE", {name: name for name in TRANSFORMS})


def transformed(b: Builder, scores: Tensor, name: str) -> Tensor:
    """As in ONNX Runtime, a lone score is left as it is by all transforms but the probit."""
    if name == "PROBIT":
        return _probit(b, scores)
    if name == "NONE" or scores.shape[1] == 1:
        return scores
    if name == "LOGISTIC":
        return b.elementwise("sigmoid", scores)
    if name == "SOFTMAX_ZERO":
        scores = b.where(b.elementwise("greater", b.elementwise("abs", scores), 1e-7), scores, -np.inf)
    return b.apply(layers.Softmax(1), scores)


def _probit(b: Builder, p: Tensor) -> Tensor:
    """By Winitzki's approximation of the inverse error function, which ONNX Runtime and ONNX's reference both use."""
    x, a = b.sub(b.mul(p, 2), 1), 0.147
    log = b.elementwise("log", b.mul(b.sub(1, x), b.add(1, x)))
    middle = b.add(b.mul(log, 0.5), 2 / (np.pi * a))
    root = b.elementwise("sqrt", b.sub(b.mul(middle, middle), b.div(log, a)))
    return b.mul(b.mul(b.elementwise("sign", x), b.elementwise("sqrt", b.sub(root, middle))), np.sqrt(2))


class Classes:
    """A classifier's labels. Those that are strings go into the model's metadata, since no tensor can hold them."""

    def __init__(self, b: Builder, op: Operator, integers: str) -> None:
        self._b, self._names = b, op.option("classlabels_strings", list[str]())
        self._numbers = op.numbers(integers, np.int64)
        self.count = len(self._names) or self._numbers.size
        if not self.count:
            raise UnsupportedError("has no class labels", hint="export the model again")
        if self._names:
            b.metadata["labels"] = "\n".join(map(str, self._names))

    def labels(self, indices: Tensor) -> Tensor | Unavailable:
        if self._names:
            return Unavailable("its class labels are strings", "choose the scores with --output-name")
        return self._b.gather(self._b.constant(self._numbers), self._b.cast(indices, np.int64), 0)
