"""Evens out the ranges of an activation's channels, since its integers have one scale for all of them.

The layer that makes a channel divides it by a gain, and the weights that read it are multiplied by that gain. So the
graph's answers stay as they were, and each channel has in effect a scale of its own, at no cost when the model runs.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from converter.ir import Array, Builder, Graph, Node, Tensor, layers, rewrite
from converter.passes.merge_affine import merge_affine
from converter.quantization.calibration.planning import Plan
from converter.quantization.calibration.preparation import scale_channels
from converter.quantization.calibration.running import Run
from converter.quantization.qdq.support import clamp_of

_STRENGTHS = (0.5, 0.75, 1)  # a gain is the channel's range to one of these powers
_NEGATIVE_SHARES = np.linspace(0.02, 0.98, 25)  # of the range, that are tried
_HEADROOM = 8  # between the highest value seen and a bound such as ReLU6's
_FLOORS = (0.1, 0.5, 0.75, 0.9)  # narrower channels count as wide as the one at this quantile
_SMALLEST_GAIN = 1e-4
_WEIGHT_NOISE = 0.5  # what is left of it after the weights are fitted
_WORTHWHILE = 0.8  # of the noise without gains
_WORTH_A_LAYER = 0.25
_HARD_SWISH, _SIGMOID = layers.Elementwise("hard_swish"), layers.Elementwise("sigmoid")


@dataclass(eq=False)
class _Group:
    """Tensors that must have the same gains, since layers without weights lead from one to another."""

    axes: dict[Tensor, int] = field(default_factory=dict)
    """The channel axis of each."""
    links: set[Node] = field(default_factory=set)
    readers: list[Node] = field(default_factory=list)
    """The products that read them."""
    gates: set[Node] = field(default_factory=set)
    """Integer functions that need the values without gains, which costs a further layer."""


class _Channels:
    """What has been seen of each channel of a tensor.

    Gains are made from every other sample and judged on all, since a channel that is silent on some samples may be
    loud on others. Gains that fit all the samples would leave no room in any channel, and new inputs would be clipped.
    """

    def __init__(self, count: int) -> None:
        self.low, self.high, self._half_low, self._half_high, self._sum, self._squares = np.zeros((6, count))
        self._rows = self._samples = 0

    def add(self, values: Array, axis: int) -> None:
        rows = np.moveaxis(values, axis, -1).reshape(-1, len(self.low))
        low, high = rows.min(0, initial=0), rows.max(0, initial=0)
        self.low, self.high = np.minimum(self.low, low), np.maximum(self.high, high)
        if self._samples % 2 == 0:
            self._half_low, self._half_high = np.minimum(self._half_low, low), np.maximum(self._half_high, high)
        self._samples += 1
        self._sum += rows.sum(0)
        self._squares += np.einsum("rc,rc->c", rows, rows)
        self._rows += len(rows)

    @property
    def variance(self) -> Array:
        rows = max(self._rows, 1)
        return np.asarray(np.maximum(self._squares / rows - (self._sum / rows) ** 2, 0))

    def reach(self) -> Array:
        """Each channel's range, as a share of the widest. All have the same zero point, which is chosen here."""
        shares = _NEGATIVE_SHARES[:, None]
        ranges = np.maximum(-self._half_low / shares, self._half_high / (1 - shares))
        if not ranges.any():
            return np.ones_like(self.low)
        best = ranges[np.log(ranges[:, ranges[0] > 0]).sum(1).argmin()]
        return np.asarray(best / best.max())


def equalize(plan: Plan, runs: Iterable[Run]) -> Graph:
    groups, rounded = _find_groups(plan), set(plan.rounded)
    axes = {x: axis for group in groups for x, axis in group.axes.items() if x in rounded}
    seen = {x: _Channels(int(x.shape[axis])) for x, axis in axes.items()}
    for run in runs:
        for x, values in run.tensors():
            if x in seen:
                seen[x].add(values, axes[x])
    gains = {group: found for group in groups if (found := _choose_gains(group, seen)) is not None}
    graph = rewrite(plan.graph, _Scaler(plan, gains).apply)
    return graph if plan.settings.integer_only else merge_affine(graph)


def _find_groups(plan: Plan) -> list[_Group]:
    groups, visited = [], set[Tensor]()
    for node in plan.graph.nodes:
        if _reads_channels(plan, node) and node.inputs[0] not in visited:
            group = _Group()
            if _grow(plan, group, node.inputs[0], _channel_axis(node, node.inputs[0])):
                groups.append(group)
            visited.update(group.axes)
    return groups


def _grow(plan: Plan, group: _Group, start: Tensor, start_axis: int) -> bool:
    """Adds all that is linked to `start`, and tells whether the group can have gains."""
    pending, is_possible = [(start, start_axis)], True
    while pending:
        x, axis = pending.pop()
        if x in group.axes:
            is_possible &= group.axes[x] == axis
            continue
        group.axes[x] = axis
        is_possible &= x.value is None and isinstance(x.shape[axis], int) and x.shape[axis] != 1
        maker = plan.graph.producers.get(x)
        readers = [node for node in plan.graph.readers[x] if node in plan.integer]
        for node in [maker, *readers] if maker and maker in plan.integer else readers:
            is_image = x.rank == 4 and axis in (1, 3)
            if node.layer == _HARD_SWISH and is_image:
                group.gates.add(node)
                pending += [(node.inputs[0], axis), (node.outputs[0], axis)]
            elif node.layer == _SIGMOID and is_image and node is not maker:
                group.gates.add(node)
            elif linked := _linked(node, x, axis):
                group.links.add(node)
                pending += linked.items()
            elif _reads_channels(plan, node) and _channel_axis(node, x) == axis:
                group.readers += [node] if node is not maker else []
            else:
                is_possible = False
        if plan.settings.integer_only:  # no float layer can apply the gains or undo them
            is_possible &= maker in plan.integer and x not in plan.graph.results
        else:
            is_possible &= x not in plan.stored or x not in plan.graph.results
    return is_possible


def _reads_channels(plan: Plan, node: Node) -> bool:
    return plan.has_weights(node) and not isinstance(node.layer, layers.ConvTranspose)


def _channel_axis(node: Node, x: Tensor) -> int:
    return (node.layer.image_channel_axis or -1) % x.rank


def _linked(node: Node, x: Tensor, axis: int) -> dict[Tensor, int]:
    """The layer's tensors that share the gains of x, with their channel axes. Empty if gains cannot pass the layer."""
    first, (y,) = node.inputs[0], node.outputs
    shared, passes = [first, y], False
    match node.layer:
        case layers.Reshape():
            other = y if x is first else first
            place = _place_after_reshape(x, axis, other)
            return {} if place is None else {x: axis, other: place}
        case layers.Elementwise("add" | "sub"):
            shared = [*node.inputs, y]
            passes = all(z.rank == x.rank and z.shape[axis] == x.shape[axis] for z in shared)
        case layers.Elementwise("mul"):  # by a gate, which has no gains
            gated, gate = node.inputs if first.shape == y.shape else node.inputs[::-1]
            shared, passes = [gated, y], gated.shape == y.shape and gated is not gate
        case layers.Elementwise(function):
            clamp = clamp_of(node)
            passes = (function == "leaky_relu" and first.shape == y.shape) or (clamp is not None and clamp[0] == 0)
        case layers.MaxPool() | layers.AveragePool() | layers.GlobalAveragePool():
            passes = _channel_axis(node, x) == axis
        case layers.Reduce(axes=axes) | layers.Resize(axes=axes):
            passes = axis not in axes
        case layers.Pad(pads):
            passes = pads[axis] == (0, 0) and bool(node.inputs[1].value == 0)
    return dict.fromkeys(shared, axis) if passes and x in shared else {}


def _place_after_reshape(x: Tensor, axis: int, other: Tensor) -> int | None:
    for place, size in enumerate(other.shape):
        if size == x.shape[axis] and math.prod(other.shape[:place]) == math.prod(x.shape[:axis]):
            return place
    return None


def _choose_gains(group: _Group, seen: Mapping[Tensor, _Channels]) -> Array | None:
    """Gains give the narrow channels finer steps, but their weights coarser ones. This finds the best trade."""
    observed = [seen[x] for x in group.axes if x in seen]
    if not all(np.isfinite(channels.high - channels.low).all() for channels in observed):
        return None
    reach = np.max([channels.reach() for channels in observed], 0)
    for node in group.links:
        clamp = clamp_of(node)
        if clamp and clamp[1] < math.inf:
            # The bound stays, and so comes to lie at the gain times its old value. That must be past what was seen.
            highest = seen[node.outputs[0]].high if node.outputs[0] in seen else clamp[1]
            reach = np.maximum(reach, np.minimum(_HEADROOM * highest / clamp[1], 1))
    floors = np.maximum(np.quantile(reach[reach > 0], _FLOORS), _SMALLEST_GAIN)
    candidates = [np.ones_like(reach), *(np.maximum(reach, floor) ** power for floor in floors for power in _STRENGTHS)]
    noises = np.sum([_noises(node, seen[node.inputs[0]], candidates) for node in group.readers], 0)
    if not noises.min() < (_WORTH_A_LAYER if group.gates else _WORTHWHILE) * noises[0]:
        return None
    return np.asarray(candidates[noises.argmin()], np.float32)


def _noises(node: Node, channels: _Channels, candidates: Sequence[Array]) -> Array:
    """For each choice of gains, what rounding adds to the product's results, relative to their variance."""
    weights = np.asarray(node.inputs[1].value)
    kernels = weights.reshape(*weights.shape[:2], -1)
    energy, largest = np.square(kernels).sum(2), np.abs(kernels).max(2)
    variance, noises = _by_weight(channels.variance.astype(np.float32), node), []
    for gains in candidates:
        gain = _by_weight(gains.astype(np.float32), node)
        input_step = ((channels.high / gains).max() - (channels.low / gains).min()) / 255
        weight_steps = (largest * gain).max(1) / 127
        from_weights = (weight_steps**2 * (variance / gain**2).sum(1)).sum() * kernels.shape[2]
        noises.append(input_step**2 * (energy * gain**2).sum() + _WEIGHT_NOISE * from_weights)
    return np.asarray(np.array(noises) / max(float((energy * variance).sum()), 1e-30))


def _by_weight(values: Array, node: Node) -> Array:
    """A value for each input channel, laid out as the first two axes of the product's weights."""
    outputs, depth = map(int, node.inputs[1].shape[:2])
    by_group = values.reshape(-1, depth)
    return by_group.repeat(outputs // len(by_group), 0)


class _Scaler:
    """Writes each tensor of a group twice: divided by its gains, and as it was. What no layer reads is dropped."""

    def __init__(self, plan: Plan, gains: Mapping[_Group, Array]) -> None:
        self.plan = plan
        self.gains = {x: (axis, found) for group, found in gains.items() for x, axis in group.axes.items()}
        self.gates = {node for group in gains for node in group.gates}
        self.divided: dict[Tensor, Tensor] = {}

    def apply(self, b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if node not in self.plan.integer or self.gains.keys().isdisjoint((*node.inputs, *node.outputs)):
            return None
        (old,) = node.outputs
        operands = [self._divided(b, x, new) if x in self.gains else new for x, new in zip(node.inputs, inputs)]
        if self.plan.has_weights(node):
            operands[1:] = self._scaled_constants(b, node)
        y = self._gated(b, node, operands[0]) if node in self.gates else b.apply(node.layer, *operands)
        if old not in self.gains:
            return y
        y.name, self.divided[old] = old.name, y
        axis, gains = self.gains[old]
        return b.apply(layers.Scale(axis), y, b.constant(gains))

    def _gated(self, b: Builder, node: Node, x: Tensor) -> Tensor:
        """A sigmoid or a hard swish of x, which has been divided by its gains."""
        axis, gains = self.gains[node.inputs[0]]
        if node.layer == _SIGMOID:
            return b.apply(node.layer, scale_channels(b, x, axis, b.constant(gains)))
        ramp = scale_channels(b, x, axis, b.constant(gains / 6), b.constant(np.full_like(gains, 0.5)))
        return b.mul(x, b.clip(ramp, 0, 1))

    def _divided(self, b: Builder, old: Tensor, new: Tensor) -> Tensor:
        if old not in self.divided:
            axis, gains = self.gains[old]
            self.divided[old] = b.apply(layers.Scale(axis), new, b.constant(1 / gains))
            self.divided[old].name = old.name
        return self.divided[old]

    def _scaled_constants(self, b: Builder, node: Node) -> list[Tensor]:
        weights, *bias = (np.asarray(x.value) for x in node.inputs[1:])
        factors = np.ones(weights.shape[:2], np.float32)
        if node.inputs[0] in self.gains:
            factors *= _by_weight(self.gains[node.inputs[0]][1], node)
        if node.outputs[0] in self.gains:
            gains = self.gains[node.outputs[0]][1]
            factors /= gains[:, None]
            bias = [values / gains for values in bias]
        weights = weights * factors.reshape(factors.shape + (1,) * (weights.ndim - 2))
        return [b.constant(values, x.name) for values, x in zip((weights, *bias), node.inputs[1:])]
