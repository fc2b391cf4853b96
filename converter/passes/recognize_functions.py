"""Restores the functions that an exporter has spelled out."""

import math
from collections.abc import Iterator

from converter.ir import Graph, Tensor
from converter.ir.layers import Elementwise, LayerNorm, Reduce
from converter.passes.patterns import Match, Pattern, find, number_in
from converter.passes.rules import Site, apply_rule


def _gated(gate: Pattern, factor: float) -> Iterator[tuple[Pattern, ...]]:
    """x * gate * factor, in each order."""
    yield "mul", ("mul", "x", gate), factor
    yield "mul", ("mul", "x", factor), gate
    yield "mul", ("mul", gate, factor), "x"


_RELU6: Pattern = ("clip", ("add", "x", 3.0), 0.0, 6.0)
_CUBE: Pattern = [("pow", "x", 3.0), ("mul", ("mul", "x", "x"), "x")]
_CUBIC: Pattern = ("add", "x", ("mul", _CUBE, 0.044715))
_ACTIVATIONS: dict[str, list[tuple[Pattern, ...]]] = {
    "relu": [("max", "x", 0.0), ("max", 0.0, "x"), ("clip", "x", 0.0, math.inf)],
    "silu": [("mul", "x", ("sigmoid", "x"))],
    "mish": [("mul", "x", ("tanh", ("softplus", "x")))],
    "hard_swish": [("mul", "x", ("hard_sigmoid", "x", 1 / 6, 0.5)), *_gated(_RELU6, 1 / 6)],
    "gelu": [*_gated(("add", ("erf", ("mul", "x", math.sqrt(0.5))), 1.0), 0.5)],
    "gelu_tanh": [*_gated(("add", ("tanh", ("mul", _CUBIC, math.sqrt(2 / math.pi))), 1.0), 0.5)],
}

_CENTRED: Pattern = ("sub", "x", ("mean", "x"))
_VARIANCE: Pattern = ("add", ("mean", [("pow", _CENTRED, 2.0), ("mul", _CENTRED, _CENTRED)]), "epsilon")
_LAYER_NORMS: list[tuple[Pattern, ...]] = [
    ("div", _CENTRED, [("sqrt", _VARIANCE), ("pow", _VARIANCE, 0.5)]),
    ("mul", _CENTRED, ("rsqrt", _VARIANCE)),
]


def recognize_functions(graph: Graph) -> Graph:
    """Finds ReLU, SiLU, Mish, hard swish, both GELUs and LayerNorm.

    Given:  x * clip(x + 3, 0, 6) / 6
    Result: hard_swish(x)
    """
    return apply_rule(graph, _recognize, Elementwise)


def _recognize(site: Site) -> Tensor | None:
    (output,) = site.node.outputs
    if output.dtype.kind != "f" or len(site.inputs) == 1:
        return None
    for function, patterns in _ACTIVATIONS.items():
        for pattern in patterns:
            if match := find(site, pattern):
                return _replace(site, match, Elementwise(function))
    for pattern in _LAYER_NORMS:
        if (match := find(site, pattern)) and (layer := _layer_norm(match)):
            return _replace(site, match, layer)
    return None


def _layer_norm(match: Match) -> LayerNorm | None:
    axes = {node.layer.axes for node in match.nodes if isinstance(node.layer, Reduce)}
    epsilon = number_in(match.tensors["epsilon"])
    return LayerNorm(axes.pop(), epsilon) if len(axes) == 1 and epsilon is not None else None


def _replace(site: Site, match: Match, layer: Elementwise | LayerNorm) -> Tensor | None:
    if match.tensors["x"].rank != site.node.outputs[0].rank:  # a constant has added axes
        return None
    with site.merging(*match.nodes, site.node):
        return site.b.apply(layer, match.tensors["x"])
