"""Chooses the encoding of each activation from the values that it takes."""

import math
from collections.abc import Iterable

import numpy as np

from converter.errors import ConverterError
from converter.ir import Array, DType, Node, Tensor, layers
from converter.quantization.calibration.planning import Plan
from converter.quantization.calibration.running import Run
from converter.quantization.encodings import Encoding
from converter.quantization.qdq.support import clamp_of, fixed_encoding, keeps_encoding

_DROPPED_BITS = 18  # of a float32; what is left numbers bins that are at most 3% wide
_BIN_CENTRES = (np.arange(2 ** (32 - _DROPPED_BITS), dtype=np.uint32) * 2 + 1 << _DROPPED_BITS - 1).view(np.float32)
_MOST_COUNTED = 1 << 16  # values of one tensor in one sample
_SHARES = np.geomspace(1, 1 / 16, 33)  # of the whole range, that are tried
_CLIPPING_WEIGHT = 4
"""Clipping errs in one direction and at the values that matter most, so it costs more than rounding of equal size."""
_FLAT_OUTSIDE = {"hard_swish": (-3, math.inf), "sigmoid": (-8, 8), "tanh": (-4, 4), "gelu": (-4, math.inf)}


class Histogram:
    """Its bins are those of a coarse float, so it needs no range beforehand."""

    def __init__(self, bounds: tuple[float, float] = (-math.inf, math.inf)) -> None:
        """Values past the `bounds` count as lying on them."""
        self.bounds = bounds
        self.counts = np.zeros(len(_BIN_CENTRES))
        self.low = self.high = 0.0

    def add(self, values: Array) -> None:
        flat = values.ravel("K")
        if self.bounds != (-math.inf, math.inf):
            flat = flat.clip(*self.bounds)
        self.low = float(np.minimum(self.low, flat.min(initial=0)))
        self.high = float(np.maximum(self.high, flat.max(initial=0)))
        step = max(flat.size // _MOST_COUNTED, 1)
        while math.gcd(step, flat.size) > 1 and flat.size:  # else it would skip whole channels
            step += 1
        self.counts += np.bincount(flat[::step].view(np.uint32) >> _DROPPED_BITS, minlength=len(self.counts))

    def best_range(self, steps: int) -> tuple[float, float]:
        """The range that loses least, between clipping what is outside and rounding what is inside."""
        used = self.counts > 0
        centres, counts = _BIN_CENTRES[used].astype(float).clip(self.low, self.high), self.counts[used]
        lows, highs = self.low * _SHARES, self.high * _SHARES
        below = np.maximum(lows[:, None] - centres, 0) ** 2 @ counts
        above = np.maximum(centres - highs[:, None], 0) ** 2 @ counts
        inexact = counts[np.abs(centres) > np.finfo(np.float32).tiny].sum()  # zero is stored exactly
        rounding = inexact * ((highs - lows[:, None]) / steps) ** 2 / 12
        errors = rounding + _CLIPPING_WEIGHT * (below[:, None] + above)
        first, second = np.unravel_index(errors.argmin(), errors.shape)
        return float(lows[first]), float(highs[second])


def choose_encodings(plan: Plan, runs: Iterable[Run]) -> dict[Tensor, Encoding]:
    histograms = {x: Histogram(bounds_that_matter(plan, x)) for x in plan.rounded}
    for state in plan.graph.states:
        if state.written in histograms:  # the state may be kept in this encoding
            histograms[state.written].add(state.initial)
    for run in runs:
        for x, values in run.tensors():
            if x in histograms:
                histograms[x].add(values)
    encodings = {x: _own_encoding(plan, x, histogram) for x, histogram in histograms.items()}
    # The parts of a concatenation are made in its encoding, so that they need no rescaling.
    for node in reversed(plan.graph.nodes):
        if node in plan.integer and _joins_values(node):
            for x in node.inputs:
                if x in encodings and len(plan.graph.readers[x]) == 1 and not _is_fixed(plan, x):
                    encodings[x] = encodings.get(node.outputs[0], encodings[x])
    for node in plan.graph.nodes:
        inherits = node in plan.integer and keeps_encoding(node.layer) and not _joins_values(node)
        if inherits and node.inputs[0] in encodings:
            encodings[node.outputs[0]] = encodings[node.inputs[0]]
    return encodings


def encoding_for(low: float, high: float, dtype: DType) -> Encoding:
    """Zero is always exact. As TFLite demands, 16-bit encodings are symmetric."""
    limits = np.iinfo(dtype)
    low, high = min(low, 0), max(high, 0)
    if high - low < 1e-20:
        high = 1
    if dtype.itemsize > 1:
        return Encoding(dtype, np.float32(max(-low, high) / limits.max), 0, limits.min, limits.max)
    scale = np.float32((high - low) / (limits.max - limits.min))
    return Encoding(dtype, scale, limits.min + round(-low / float(scale)), limits.min, limits.max)


def rounded(values: Array, encoding: Encoding) -> Array:
    """The real values that the encoding keeps of these."""
    steps = np.asarray(values / encoding.scale)
    np.rint(steps, out=steps)
    steps.clip(encoding.low - encoding.zero_point, encoding.high - encoding.zero_point, out=steps)
    steps *= encoding.scale
    return steps


def bounds_that_matter(plan: Plan, x: Tensor) -> tuple[float, float]:
    """Outside these, every function that reads x is flat."""
    bounds = [(-math.inf, math.inf)] if x in plan.graph.results else []
    for node in plan.graph.readers[x]:
        function = node.layer.function if isinstance(node.layer, layers.Elementwise) else ""
        bounds.append(clamp_of(node) or _FLAT_OUTSIDE.get(function, (-math.inf, math.inf)))
    return min((low for low, _ in bounds), default=-math.inf), max((high for _, high in bounds), default=math.inf)


def _own_encoding(plan: Plan, x: Tensor, histogram: Histogram) -> Encoding:
    dtype = plan.settings.activations
    if x in plan.stored and (fixed := fixed_encoding(plan.graph.producers[x].layer, dtype)):
        return fixed
    if not math.isfinite(histogram.high - histogram.low):
        raise ConverterError(
            f"tensor {x.name!r} is NaN or infinite on the calibration data",
            hint="check the data and its preprocessing, or name the layers that read it with --keep-float",
        )
    if dtype.itemsize > 1:  # steps are plenty, so some go to values larger than any seen
        low, high = histogram.bounds
        return encoding_for(max(2 * histogram.low, low), min(2 * histogram.high, high), dtype)
    if x in plan.graph.inputs or _decides_by_extremes(plan, x):
        return encoding_for(histogram.low, histogram.high, dtype)
    return encoding_for(*histogram.best_range(2**8 - 1), dtype)


def _decides_by_extremes(plan: Plan, x: Tensor) -> bool:
    """In scores and other outputs the rare large values are the answer."""
    for node in plan.graph.readers[x]:
        if isinstance(node.layer, layers.Softmax | layers.ArgReduce):
            return True
        if keeps_encoding(node.layer) and _decides_by_extremes(plan, node.outputs[0]):
            return True
    return x in plan.graph.outputs.values()


def _joins_values(node: Node) -> bool:
    if isinstance(node.layer, layers.Pad):
        return bool(node.inputs[1].value != 0)
    return isinstance(node.layer, layers.Concat)


def _is_fixed(plan: Plan, x: Tensor) -> bool:
    return x in plan.stored and fixed_encoding(plan.graph.producers[x].layer, plan.settings.activations) is not None
