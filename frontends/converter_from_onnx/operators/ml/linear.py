"""Linear models."""

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.ml.scores import Classes, as_rows, transform_name, transformed
from converter_from_onnx.sequences import Values


@OPERATORS.register("ai.onnx.ml.LinearRegressor")
def linear_regressor(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return transformed(b, _scores(b, op, x, op.option("targets", 1)), transform_name(op))


@OPERATORS.register("ai.onnx.ml.LinearClassifier")
def linear_classifier(b: Builder, op: Operator, x: Tensor) -> Values:
    op.ignore("multi_class")  # it tells how the model was trained
    classes, transform = Classes(b, op, "classlabels_ints"), transform_name(op)
    count = op.numbers("intercepts", np.float32).size or classes.count
    scores = _scores(b, op, x, count)
    if (count, classes.count) != (1, 2):
        b.check.that(count == classes.count, "needs an intercept for each class")
        if count == 1:
            raise UnsupportedError("has only one class", hint="export the model with both labels")
        return [classes.labels(b.arg_reduce("max", scores, 1)), transformed(b, scores, transform)]
    if transform != "NONE":
        raise UnsupportedError(
            "runtimes differ in how they transform one score for two classes", hint="export a score for each class"
        )
    is_second = b.elementwise("greater", b.squeeze(scores, [1]), 0)
    return [classes.labels(is_second), b.concat([b.sub(1, scores), scores], 1)]


def _scores(b: Builder, op: Operator, x: Tensor, count: int) -> Tensor:
    weights, intercepts = (op.numbers(name, np.float32) for name in ("coefficients", "intercepts"))
    b.check.that(count > 0 and weights.size % count == 0, "needs as many coefficients for each score")
    operands = [weights.reshape(count, weights.size // count), *([intercepts] if intercepts.size else [])]
    return b.apply(layers.FullyConnected(), b.cast(as_rows(b, x), np.float32), *map(b.constant, operands))
