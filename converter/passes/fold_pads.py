"""Lets a convolution do the padding that precedes it."""

from dataclasses import replace

from converter.ir import Graph, Tensor
from converter.ir.layers import Conv, Pad
from converter.ir.layers.elementwise import is_filled_with
from converter.passes.rules import Site, apply_rule


def fold_pads(graph: Graph) -> Graph:
    """
    Given:  Conv(Pad(x)), with a fixed number of zeros around the spatial axes
    Result: Conv(x), with larger pads
    """
    return apply_rule(graph, _fold, Conv)


def _fold(site: Site) -> Tensor | None:
    conv, before = site.node.layer, site.producer(site.inputs[0])
    if not (isinstance(conv, Conv) and before and isinstance(pad := before.layer, Pad)):
        return None
    x, fill = before.inputs
    pads_only_space = pad.pads[0] == pad.pads[conv.channel_axis] == (0, 0)
    if pad.mode != "constant" or pad.symbols or not pads_only_space or not is_filled_with(fill, 0):
        return None
    added = pad.pads[2:] if conv.channel_axis == 1 else pad.pads[1:-1]
    pads = tuple((own[0] + more[0], own[1] + more[1]) for own, more in zip(conv.pads, added))
    with site.merging(site.node, before):
        return site.b.apply(replace(conv, pads=pads), x, *site.inputs[1:])
