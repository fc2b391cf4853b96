"""Convolutions and matrix products, through product.h."""

from dataclasses import replace

import numpy as np

from converter.codegen import Compute, Operand, head_of
from converter.ir import Dim, Shape, layers
from converter.ir.broadcasting import merge_axes
from converter.ir.dims import ceil_div, product
from converter_to_c.kernels.sums import PANEL, as_image, packed_weights, store_sum, two_axes, value_of
from converter_to_c.kernels.tiling import choose_tiling
from converter_to_c.kernels.writer import VectorWriter
from converter_to_c.tuned import WORD

_WORD_KINDS = {4: "FLOATS", 2: "PAIRS", 1: "QUADS"}


def write_product(
    k: VectorWriter, step: Compute, layer: layers.Conv | layers.FullyConnected | layers.MatMul, *inputs: Operand
) -> None:
    k.headers.add("product.h")
    if isinstance(layer, layers.MatMul):
        _write_matrix_product(k, step, *inputs)
    else:
        _write_packed_product(k, step, layer, *inputs[:2])


def _write_matrix_product(k: VectorWriter, step: Compute, left: Operand, right: Operand) -> None:
    *batch, rows, columns = step.outputs[0].shape
    depth = left.shape[-1]
    tiling = choose_tiling(k, rows, columns, depth, depth, 1)
    counts = [*batch, ceil_div(rows, tiling.chunk), ceil_div(columns, tiling.panels * PANEL)]
    with k.tasks(counts, product(step.outputs[0].shape) * depth // 32) as (*at, chunk, block):
        k.fields(
            "product p",
            input=k.pointer(left, [*at, 0, 0]),
            weights=k.pointer(right, [*at, 0, 0]),
            rows=rows,
            columns=columns,
            x_step=left.strides[-2] * WORD,
            taps_y=1,
            taps_x=1,
            depth=depth,
            depth_step=left.strides[-1] * WORD,
            panel_step=PANEL,
            term_step=right.strides[-2],
            **tiling.fields,
        )
        with k.macro(f"MULTIPLY(p, {k.index(chunk * tiling.chunk)}, {tiling.chunk}, {k.index(block)}"):
            store_sum(k, step, [*at, k.known_index("row")], 0, k.known_index("column"))


def _write_packed_product(
    k: VectorWriter, step: Compute, layer: layers.Conv | layers.FullyConnected, x: Operand, weights: Operand
) -> None:
    (y,), filters, per_word = step.outputs, value_of(weights), WORD // x.dtype.itemsize
    groups = layer.groups if isinstance(layer, layers.Conv) else 1
    rows, columns, terms = product(y.shape[:-1]), len(filters) // groups, filters[0].size // per_word
    tiling = choose_tiling(k, rows, columns, terms, -(-filters.shape[1] // per_word), groups)
    blocks = -(-columns // (tiling.panels * PANEL))
    by_group = np.moveaxis(filters, 1, -1).reshape(groups, columns, *filters.shape[2:], -1)
    steps = _walk(layer, x, y, filters.shape)
    if filters.shape[1] % per_word:  # the taps of a line then fill whole words together
        by_group = by_group.reshape(*by_group.shape[:-2], -1)
        steps["taps_x"] = 1
    packed = packed_weights(k, by_group, blocks * tiling.panels)
    cycles = rows * groups * -(-columns // PANEL) * (terms // 2 + 4)
    with k.tasks([groups, ceil_div(rows, tiling.chunk), blocks], cycles) as (group, chunk, block):
        k.fields(
            "product p",
            words=_WORD_KINDS[x.dtype.itemsize],
            input=k.pointer(x, [*[0] * len(x.shape[1:]), group * filters.shape[1]]),
            weights=f"{packed} + {k.index(group * blocks * tiling.panels * terms * PANEL)}".removesuffix(" + 0"),
            rows=rows,
            columns=columns,
            **steps,
            depth=by_group.shape[-1] // per_word,
            depth_step=WORD if per_word > 1 else x.strides[-1] * WORD,
            panel_step=terms * PANEL,
            term_step=PANEL,
            **tiling.fields,
            packed=1,
            prefetch=int(tiling.prefetch),
        )
        with k.macro(f"MULTIPLY(p, {k.index(chunk * tiling.chunk)}, {tiling.chunk}, {k.index(block)}"):
            merged = _with_rows_merged(step)
            at = k.unravel(k.known_index("row"), merged.outputs[0].shape[:-1])
            store_sum(k, merged, at, group, k.known_index("column"), groups)


def _walk(layer: layers.Conv | layers.FullyConnected, x: Operand, y: Operand, filters: Shape) -> dict[str, Dim]:
    """The fields of `product` that lead from row to row and from tap to tap, with steps in bytes."""
    fields: dict[str, Dim] = {"taps_y": 1, "taps_x": 1}
    sizes, strides = y.shape[:-1], x.strides[:-1]
    if isinstance(layer, layers.Conv):
        image, down, across, _ = as_image(x).strides
        (stride_y, stride_x), (gap_y, gap_x) = two_axes(layer.strides, 1), two_axes(layer.dilations, 1)
        sizes, strides = as_image(y).shape[:-1], (image, down * stride_y, across * stride_x)
        fields["taps_y"], fields["taps_x"] = two_axes(filters[2:], 1)
        fields |= {"tap_y_step": down * gap_y, "tap_x_step": across * gap_x} if product(filters[2:]) != 1 else {}
    sizes, (strides,) = merge_axes(sizes, [strides])
    if len(sizes) > 1:
        fields |= {"height": sizes[-2], "width": sizes[-1]}
    fields |= dict(zip(("x_step", "y_step", "image_step"), strides[::-1]))
    return {name: size * x.dtype.itemsize if name.endswith("step") else size for name, size in fields.items()}


def _with_rows_merged(step: Compute) -> Compute:
    """The same step, where the epilogue's operands and the output have as few axes before the last as they can."""
    count, shape = len(head_of(step)[1]), step.outputs[0].shape
    operands = (*step.inputs[count:], *step.outputs)
    strides = [operand.strides_within(len(shape)) for operand in operands]
    sizes, merged = merge_axes(shape[:-1], [each[:-1] for each in strides])
    *extras, output = (
        replace(operand, shape=(*sizes, shape[-1]), strides=(*leading, old[-1]))
        for operand, leading, old in zip(operands, merged, strides)
    )
    return replace(step, inputs=(*step.inputs[:count], *extras), outputs=(output,))
