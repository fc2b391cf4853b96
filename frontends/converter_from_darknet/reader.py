"""From Darknet's files to a layer graph."""

from collections.abc import Mapping

import numpy as np

from converter.errors import ConverterError
from converter.ir import Builder, Graph, Origin, Tensor
from converter.lowering import Cut, look_up, needed_operators
from converter.plugins import ReadRequest

from . import DarknetOptions
from .files import find_files
from .labels import read_labels
from .layers import SECTIONS
from .net import HEADS, INPUT, Net, measure, read_net
from .suppression import final_boxes
from .weights import open_weights


def read(request: ReadRequest) -> Graph:
    files, options = find_files(request.path, request.weights), request.options_as(DarknetOptions)
    net = read_net(files.cfg)
    heads = [op.name for op in net.operators if op.type in HEADS]
    _check_options(options, has_heads=bool(heads))
    cut = Cut(request, [INPUT, *(op.name for op in net.operators)], net.outputs)
    operators = needed_operators(net.operators, cut.outputs, given=cut.given)
    measured = measure(net, operators, request.input_shapes)
    if net.shared.weights.count:
        net.shared.weights.load(open_weights(files.weights), is_whole_net=net.operators[-1].name in measured)

    b = Builder(request.input_shapes)
    is_read = INPUT in cut.outputs or any(INPUT in op.inputs for op in operators)
    values = {INPUT: net.add_input(b)} if cut.keeps_input(INPUT, is_read=is_read) else {}
    for name, type in cut.given.items():
        if name != INPUT:
            values[name] = b.input(name, np.float32, type.shape if type else None)
    if INPUT not in values and any(op.type == "yolo" for op in operators):
        _check_image_size(values, measured)
    SECTIONS.lower(b, operators, values)

    if (classes := _count_classes(net, measured)) and (labels := read_labels(files.cfg, classes)):
        b.metadata["labels"] = labels
    outputs = {name: look_up(values, name) for name in cut.outputs}
    if options.nms and (rows := [outputs.pop(name) for name in heads if name in outputs]):
        with b.source(Origin("suppression", "--nms")):
            outputs = final_boxes(b, rows, options) | outputs
    return b.finish(outputs)


def _check_options(options: DarknetOptions, *, has_heads: bool) -> None:
    if options.nms and not has_heads:
        raise ConverterError("--nms is for detectors, and this net has no [yolo] or [region]", hint="leave it out")
    for flag, value in ("--nms-score", options.nms_score), ("--nms-overlap", options.nms_overlap):
        if value is not None and not options.nms:
            raise ConverterError(f"{flag} has no effect without --nms", hint="add --nms")
        if value is not None and not 0 <= value <= 1:
            raise ConverterError(f"{flag} is {value}", hint="give a number from 0 to 1")


def _check_image_size(inputs: Mapping[str, Tensor], measured: Mapping[str, Tensor]) -> None:
    """Anchors are pixels of an image that the cut has left out, so its size must be the cfg's."""
    for name, x in inputs.items():
        if name in measured and x.shape[2:] != measured[name].shape[2:]:
            raise ConverterError(
                f"the size of {name!r} does not tell that of the image, which [yolo] needs",
                hint="change width and height in the cfg, and leave out --input-shape",
            )


def _count_classes(net: Net, measured: Mapping[str, Tensor]) -> int:
    """0 where that is not known."""
    result = measured.get(net.outputs[0])
    if result is None or not isinstance(size := result.shape[2 if result.rank == 3 else 1], int):
        return 0
    return size - 5 if result.rank == 3 else size
