"""Four well-known architectures as layer graphs, with seeded weights and their batch normalizations folded away."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from converter.ir import Builder, Graph, Origin, Tensor, layers


class Scale(NamedTuple):
    """The published sizes, or small ones that a software device runs quickly."""

    picture: int = 224
    detector_picture: int = 320
    tokens: int = 128
    most_repeats: int = 6
    """Of the blocks in one stage."""
    narrowing: int = 1
    """Divides the channels."""


SMALL = Scale(picture=32, detector_picture=32, tokens=8, most_repeats=1, narrowing=8)

_RESNET_STAGES = ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2))  # width, blocks, stride
_MOBILENET_STAGES = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
_ANCHORS, _CLASSES = 6, 91  # of the detector; anchors for each cell
_MAX_OVERLAP, _MIN_SCORE, _DETECTIONS = 0.55, 0.02, 100


class _Network:
    def __init__(self, scale: Scale) -> None:
        self.b, self.scale = Builder(), scale
        self._random, self._numbers = np.random.default_rng(0), itertools.count(1)

    def weights(self, shape: Sequence[int], deviation: float, mean: float = 0) -> Tensor:
        return self.b.constant(self._random.standard_normal(shape, np.float32) * deviation + mean)

    def width(self, channels: int) -> int:
        return channels // self.scale.narrowing

    def conv(self, x: Tensor, outputs: int, size: int = 1, stride: int = 1, groups: int = 1, gain: float = 2) -> Tensor:
        """`gain` multiplies the variance: 2 makes up for a ReLU."""
        depth = x.shape[1] // groups
        filters = self.weights((outputs, depth, size, size), math.sqrt(gain / (depth * size * size)))
        layer = layers.Conv((stride, stride), (1, 1), ((size // 2, size // 2),) * 2, groups)
        with self.b.source(Origin("Conv", f"conv{next(self._numbers)} {size}x{size} {x.shape[1]}>{outputs}")):
            return self.b.apply(layer, x, filters, self.weights([outputs], 0.1))

    def dense(self, x: Tensor, outputs: int) -> Tensor:
        weights = self.weights((outputs, x.shape[-1]), x.shape[-1] ** -0.5)
        with self.b.source(Origin("Dense", f"dense{next(self._numbers)} {x.shape[-1]}>{outputs}")):
            return self.b.apply(layers.FullyConnected(), x, weights, self.weights([outputs], 0.1))

    def relu(self, x: Tensor) -> Tensor:
        return self.b.elementwise("relu", x)

    def relu6(self, x: Tensor) -> Tensor:
        return self.b.clip(x, 0, 6)

    def layer_norm(self, x: Tensor) -> Tensor:
        affine = self.weights(x.shape[-1:], 0.1, mean=1), self.weights(x.shape[-1:], 0.1)
        return self.b.apply(layers.LayerNorm((x.rank - 1,), 1e-12), x, *affine)

    def classifier(self, features: Tensor) -> Graph:
        pooled = self.b.reshape(self.b.reduce("mean", features, (2, 3), keep=True), features.shape[:2])
        return self.b.finish({"logits": self.dense(pooled, self.width(1000))})


def resnet50(batch: int, scale: Scale) -> Graph:
    net = _Network(scale)
    x = net.b.input("picture", np.float32, [batch, 3, scale.picture, scale.picture])
    x = net.relu(net.conv(x, net.width(64), 7, 2))
    x = net.b.apply(layers.MaxPool((3, 3), (2, 2), (1, 1), ((1, 1), (1, 1))), x)
    for channels, blocks, stride in _RESNET_STAGES:
        width = net.width(channels)
        for block in range(min(blocks, scale.most_repeats)):
            shortcut = net.conv(x, 4 * width, 1, stride, gain=1) if block == 0 else x
            y = net.relu(net.conv(x, width))
            y = net.relu(net.conv(y, width, 3, stride if block == 0 else 1))
            x = net.relu(net.b.add(net.conv(y, 4 * width, gain=0.2), shortcut))
    return net.classifier(x)


def _mobilenet_features(net: _Network, x: Tensor) -> list[Tensor]:
    """The last expansion at a sixteenth of the picture's size, and the final features."""
    x, expansions = net.relu6(net.conv(x, net.width(32), 3, 2)), {}
    for stage, (channels, blocks, stride) in enumerate(_MOBILENET_STAGES):
        for block in range(min(blocks, net.scale.most_repeats)):
            y = expansions[stage, block] = net.relu6(net.conv(x, 6 * x.shape[1])) if stage > 0 else x
            y = net.relu6(net.conv(y, y.shape[1], 3, stride if block == 0 else 1, groups=y.shape[1]))
            y = net.conv(y, net.width(channels), gain=1)
            x = y if block == 0 else net.b.add(y, x)
    return [expansions[5, 0], net.relu6(net.conv(x, net.width(1280)))]


def mobilenet_v2(batch: int, scale: Scale) -> Graph:
    net = _Network(scale)
    picture = net.b.input("picture", np.float32, [batch, 3, scale.picture, scale.picture])
    return net.classifier(_mobilenet_features(net, picture)[-1])


def ssd(batch: int, scale: Scale) -> Graph:
    """SSDLite on MobileNetV2. It ends before the suppression of boxes, which PyTorch cannot put into a CUDA graph."""
    net = _Network(scale)
    boxes, scores = _ssd_boxes_and_scores(net, batch)
    return net.b.finish({"boxes": boxes, "scores": scores})


def ssd_suppressed(batch: int, scale: Scale) -> Graph:
    """The whole detector. It gives the best scores that survive, since rounding may swap two boxes of equal score."""
    net = _Network(scale)
    b, (boxes, scores) = net.b, _ssd_boxes_and_scores(net, batch)
    scores = b.transpose(scores, [0, 2, 1])
    thresholds = b.tensor(_MAX_OVERLAP, np.float32), b.tensor(_MIN_SCORE, np.float32)
    with b.source(Origin("NonMaxSuppression", "suppression")):
        kept = b.apply(layers.NonMaxSuppression(b.fresh_symbol(), _DETECTIONS), boxes, scores, *thresholds)
        survivors = b.apply(layers.ScatterND(), b.mul(scores, 0), kept, b.apply(layers.GatherND(), scores, kept))
        return b.finish({"scores": b.top_k(b.reshape(survivors, [batch, -1]), _DETECTIONS, 1)[0]})


def _ssd_boxes_and_scores(net: _Network, batch: int) -> tuple[Tensor, Tensor]:
    b, scale = net.b, net.scale
    picture = b.input("picture", np.float32, [batch, 3, scale.detector_picture, scale.detector_picture])
    maps = _mobilenet_features(net, picture)

    def separable(x: Tensor, outputs: int, stride: int, gain: float) -> Tensor:
        return net.conv(net.relu6(net.conv(x, x.shape[1], 3, stride, groups=x.shape[1])), outputs, gain=gain)

    def head(values: int) -> Tensor:
        predictions = [b.transpose(separable(x, _ANCHORS * values, 1, gain=1), [0, 2, 3, 1]) for x in maps]
        return b.concat([b.reshape(y, [batch, -1, values]) for y in predictions], 1)

    for channels in (512, 256, 256, 128)[: scale.most_repeats]:
        narrow = net.relu6(net.conv(maps[-1], net.width(channels // 2)))
        maps.append(net.relu6(separable(narrow, net.width(channels), 2, gain=2)))
    shifts, stretches = b.split(head(4), 2, axis=2)
    centres, sizes = (net.weights(shifts.shape[1:], 0.05, mean) for mean in (0.5, 0.3))
    centre = b.add(b.mul(shifts, b.mul(sizes, 0.1)), centres)
    half = b.mul(b.elementwise("exp", b.mul(stretches, 0.2)), b.mul(sizes, 0.5))
    boxes = b.concat([b.sub(centre, half), b.add(centre, half)], 2)
    return boxes, b.apply(layers.Softmax(2), head(_CLASSES))


def transformer(batch: int, scale: Scale) -> Graph:
    """An encoder of MiniLM's sizes, on embedded tokens: 6 layers of width 384, with 12 heads."""
    net = _Network(scale)
    b, width, heads = net.b, net.width(384), 12
    x = b.input("tokens", np.float32, [batch, scale.tokens, width])
    for _ in range(scale.most_repeats):
        queries, keys, values = (b.reshape(net.dense(x, width), [batch, scale.tokens, heads, -1]) for _ in range(3))
        scores = b.matmul(b.transpose(queries, [0, 2, 1, 3]), b.transpose(keys, [0, 2, 3, 1]))
        attention = b.apply(layers.Softmax(3), b.mul(scores, (width // heads) ** -0.5))
        mixed = b.transpose(b.matmul(attention, b.transpose(values, [0, 2, 1, 3])), [0, 2, 1, 3])
        x = net.layer_norm(b.add(net.dense(b.reshape(mixed, x.shape), width), x))
        x = net.layer_norm(b.add(net.dense(b.elementwise("gelu", net.dense(x, 4 * width)), width), x))
    return b.finish({"states": x})


MODELS: dict[str, Callable[[int, Scale], Graph]] = {
    model.__name__: model for model in (resnet50, mobilenet_v2, ssd, ssd_suppressed, transformer)
}
WITHOUT_PYTORCH = {"ssd_suppressed"}
