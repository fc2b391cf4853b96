"""Finds the channel axis of a model's 4-D inputs and outputs, from the layers that work on images.

A convolution or a pooling gives each axis a role. The roles are followed to the model's edge. A Reshape may split and
merge axes on the way, as in DepthToSpace, so each axis is kept as a list of factors with a role each.
"""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

from converter.errors import ConverterError
from converter.ir import Graph, Node, Symbol, Tensor, layers, typical_sizes
from converter.ir.dims import substitute
from converter.passes import inline_quantized

IMAGE_RANK = 4
_BATCH, _CHANNELS, _SPACE = "batch", "channels", "space"
_GREY_OR_RGB = (1, 3)


class _Factor(NamedTuple):
    size: int
    roles: frozenset[str]


_Axes: TypeAlias = list[list[_Factor]]
_Hop: TypeAlias = tuple[Node, Tensor]
"""Through a node, to a tensor on its other side."""


class ChannelFinder:
    def __init__(self, graph: Graph, usual_axis: int, named: Mapping[str, int]) -> None:
        """`usual_axis` is the format's, and `named` holds the axes that the user has given."""
        self._source, self._usual, self._named = graph, usual_axis % IMAGE_RANK, named

    @cached_property
    def _graph(self) -> Graph:
        return inline_quantized(self._source, "real")

    @cached_property
    def _sizes(self) -> Mapping[Symbol, int]:
        return typical_sizes(self._graph)

    def of_input(self, name: str) -> int:
        return self._axis(name, next(x for x in self._graph.inputs if x.name == name), is_input=True)

    def of_output(self, name: str) -> int:
        return self._axis(name, self._graph.outputs[name], is_input=False)

    def _axis(self, name: str, image: Tensor, *, is_input: bool) -> int:
        if name in self._named:
            return self._named[name] % IMAGE_RANK
        votes = set(self._votes(image, is_input=is_input))
        if not votes and not self._looks_unusual(image):
            return self._usual
        if len(axes := [axis for axis in votes if axis is not None]) == 1:
            return axes[0]
        raise ConverterError(
            f"the layers do not tell which axis of {name!r}, {list(image.shape)}, holds the channels",
            hint=f"name it with --channel-axis {shlex.quote(f'{name}=1')} or {shlex.quote(f'{name}=3')}",
        )

    def _looks_unusual(self, image: Tensor) -> bool:
        """Whether the shape is that of a picture in the other layout than the format's."""
        usual, other = image.shape[self._usual], image.shape[IMAGE_RANK - self._usual]
        return other in _GREY_OR_RGB and usual not in _GREY_OR_RGB and image.shape[2] != 1

    def _votes(self, image: Tensor, *, is_input: bool) -> Iterator[int | None]:
        """The axis by each of the nearest layers that have channels, or None where the way there has lost it."""
        graph, waiting = self._graph, [image]
        towards_image: dict[Tensor, _Hop | None] = {image: None}
        for tensor in waiting:
            for node in graph.readers[tensor] if is_input else filter(None, [graph.producers.get(tensor)]):
                if (channel_axis := node.layer.image_channel_axis) is not None:
                    if not is_input or tensor is node.inputs[0]:
                        yield self._follow(tensor, channel_axis, towards_image)
                    continue
                for other in node.outputs if is_input else node.inputs:
                    if other not in towards_image and other.value is None:
                        towards_image[other] = node, tensor
                        waiting.append(other)

    def _follow(self, tensor: Tensor, channel_axis: int, towards_image: Mapping[Tensor, _Hop | None]) -> int | None:
        roles = [_BATCH, *[_SPACE] * (tensor.rank - 1)]
        roles[channel_axis] = _CHANNELS
        axes: _Axes | None = [[_Factor(size, frozenset([role]))] for size, role in zip(self._shape(tensor), roles)]
        while axes is not None and (hop := towards_image[tensor]):
            node, following = hop
            axes, tensor = _through(node, tensor, following, axes, self._shape(following)), following
        return None if axes is None else _channel_axis(axes)

    def _shape(self, tensor: Tensor) -> list[int]:
        """At typical sizes. One that depends on data counts as 0."""
        return [size if isinstance(size := substitute(dim, self._sizes), int) else 0 for dim in tensor.shape]


def _through(node: Node, start: Tensor, end: Tensor, axes: _Axes, shape: Sequence[int]) -> _Axes | None:
    """The axes of `end`, which has that shape, from those of `start` on the node's other side."""
    is_forward = end in node.outputs
    if isinstance(node.layer, layers.Reshape):
        return _regrouped(axes, shape)
    if isinstance(node.layer, layers.Transpose):
        order = node.layer.order
        return [axes[order[axis] if is_forward else order.index(axis)] for axis in range(len(order))]
    if start.rank != end.rank or not _keeps_axes(node, start if is_forward else end):
        return None
    return [
        factors if math.prod(factor.size for factor in factors) == size else [_Factor(size, _roles(factors))]
        for factors, size in zip(axes, shape)
    ]


def _keeps_axes(node: Node, x: Tensor) -> bool:
    """Whether each axis of the input x stays in its place, given that the output has as many."""
    if isinstance(node.layer, layers.FullyConnected | layers.MatMul | layers.Gather | layers.GridSample):
        return x is node.inputs[0]
    return not node.subgraphs and not isinstance(node.layer, layers.TensorDot | layers.GatherND | layers.ScatterND)


def _regrouped(axes: _Axes, shape: Sequence[int]) -> _Axes | None:
    """The same factors in the same order, cut into axes of these sizes."""
    if 0 in shape:
        return None
    waiting = [factor for factors in axes for factor in factors if factor.size != 1][::-1]
    regrouped: _Axes = []
    for size in shape:
        regrouped.append([])
        while size > 1:
            if not waiting:
                return None
            factor = waiting.pop()
            if (taken := math.gcd(factor.size, size)) not in (factor.size, size):
                if not waiting:
                    return None
                following = waiting.pop()  # the axis ends inside a later factor, so the two can no longer be told apart
                waiting.append(_Factor(factor.size * following.size, factor.roles | following.roles))
                continue
            if taken != factor.size:
                waiting.append(factor._replace(size=factor.size // taken))
            regrouped[-1].append(factor._replace(size=taken))
            size //= taken
    return regrouped


def _roles(factors: Sequence[_Factor]) -> frozenset[str]:
    return frozenset(role for factor in factors for role in factor.roles)


def _channel_axis(axes: _Axes) -> int | None:
    """The one axis that holds channels. If they are spread or gone, the one that holds no part of the space."""
    with_channels = [axis for axis in range(1, IMAGE_RANK) if _CHANNELS in _roles(axes[axis])]
    without_space = [axis for axis in range(1, IMAGE_RANK) if _SPACE not in _roles(axes[axis])]
    has_space_elsewhere = any(_roles(axes[axis]) == {_SPACE} for axis in range(1, IMAGE_RANK))
    if len(with_channels) == 1 and (with_channels[0] in without_space or has_space_elsewhere):
        return with_channels[0]
    return without_space[0] if len(without_space) == 1 else None
