"""Rounds the weights of one product so that its results, and not each weight, stay nearest to the float ones."""

from typing import NamedTuple

import numpy as np

from converter.ir import Array, Quantization

_LARGEST = 127
_LARGEST_BIAS = 2**30
_BLOCK = 1280  # weights of one output that are fitted together; the cost grows with its cube
_DAMPING = 0.01
_SCARCE = 1


class Weights(NamedTuple):
    steps: Array
    """As int8, in the shape of the float weights."""
    quantization: Quantization
    bias: Array

    @property
    def real(self) -> Array:
        shape = [-1 if axis == self.quantization.axis else 1 for axis in range(self.steps.ndim)]
        return np.asarray(self.steps * np.array(self.quantization.scales, np.float32).reshape(shape))


def round_to_nearest(weights: Array, bias: Array, input_scale: float, axis: int | None) -> Weights:
    """With a scale for each position along `axis`, or one for all."""
    others = tuple(other for other in range(weights.ndim) if other != axis)
    largest = np.abs(weights).max(others, keepdims=True)
    largest_bias = np.abs(bias).max() if axis is None else np.abs(bias).reshape(largest.shape)
    scales = _scales(largest, largest_bias, input_scale)
    return Weights(np.rint(weights / scales).astype(np.int8), _symmetric(scales, axis), bias)


def round_to_fit(weights: Array, bias: Array, input_scale: float, exact: Array, actual: Array) -> Weights:
    """Weights [out, ...] that give on the `actual` inputs what the float ones give on the `exact` inputs.

    The inputs are [groups, rows, weights of one output]. The actual ones hold the errors of all earlier layers.
    """
    groups, _, depth = actual.shape
    matrix = weights.reshape(groups, -1, depth).astype(np.float32)
    exact_mean, actual_mean = (x.mean(1, np.float64, keepdims=True) for x in (exact, actual))
    wanted_mean = exact_mean @ matrix.swapaxes(1, 2) + bias.reshape(groups, 1, -1)
    exact, actual = exact - exact_mean.astype(np.float32), actual - actual_mean.astype(np.float32)
    missing = (exact - actual) @ matrix.swapaxes(1, 2)
    blocks = [slice(start, start + _BLOCK) for start in range(0, depth, _BLOCK)]
    covariances = [_damped_covariance(actual[..., block]) for block in blocks]
    for block, covariance in zip(blocks, covariances):
        change = np.linalg.solve(covariance, actual[..., block].swapaxes(1, 2) @ missing).astype(np.float32)
        matrix[..., block] += change.swapaxes(1, 2)
        missing -= actual[..., block] @ change
    largest_bias = np.maximum(np.abs(bias).reshape(groups, -1), np.abs(wanted_mean[:, 0]))
    scales = _scales(np.abs(matrix).max(2), largest_bias, input_scale)[..., None]
    steps = np.concatenate([_round_in_turn(matrix[..., b] / scales, c) for b, c in zip(blocks, covariances)], 2)
    corrected = wanted_mean - actual_mean @ (steps * scales).swapaxes(1, 2)
    return Weights(steps.astype(np.int8).reshape(weights.shape), _symmetric(scales, 0), corrected.ravel())


def _damped_covariance(inputs: Array) -> Array:
    """The damping keeps weights near their float values, and the more so the fewer rows there are to judge by."""
    _, rows, depth = inputs.shape
    covariance = (inputs.swapaxes(1, 2) @ inputs).astype(np.float64)
    variances = np.einsum("gii->gi", covariance)  # a view
    typical = variances.mean(1, keepdims=True)
    variances += typical * (_DAMPING + _SCARCE * depth / rows) + (1e-30 + 1e-6 * typical.mean())
    return covariance


def _round_in_turn(steps: Array, covariance: Array) -> Array:
    """Rounds one column at a time, and lets those that remain make up for its error, as GPTQ does.

    With covariance = L L', the error of the results is |errors L|. L is lower triangular, so going from the last
    column to the first, each has one term that it alone can still make small. The strongest inputs go first.
    """
    order = np.argsort(np.einsum("gii->i", covariance), kind="stable")
    factor = np.linalg.cholesky(covariance[:, order][:, :, order])
    shares = (factor / np.einsum("gii->gi", factor)[:, None]).swapaxes(1, 2).astype(np.float32, order="C")
    columns = np.ascontiguousarray(steps[..., order].swapaxes(1, 2))
    errors = np.zeros_like(columns)
    for j in reversed(range(len(order))):
        owed = (shares[:, j, None, j + 1 :] @ errors[:, j + 1 :])[:, 0]
        whole = np.rint(columns[:, j] + owed).clip(-_LARGEST, _LARGEST)
        errors[:, j], columns[:, j] = columns[:, j] - whole, whole
    return np.asarray(columns.swapaxes(1, 2)[..., np.argsort(order)])


def _scales(largest: Array, largest_bias: Array, input_scale: float) -> Array:
    """They are no finer than lets the bias fit in 32 bits."""
    scales = np.maximum(largest / _LARGEST, largest_bias / (input_scale * _LARGEST_BIAS / 2))
    return np.maximum(scales, 1e-12).astype(np.float32)


def _symmetric(scales: Array, axis: int | None) -> Quantization:
    return Quantization(tuple(scales.ravel().tolist()), (0,) * scales.size, axis)
