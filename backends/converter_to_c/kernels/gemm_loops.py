"""Writes the loops of a product with constant weights, and describes its operands to gemm.h."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from converter.codegen import Compute, Operand, head_of
from converter.ir import Array, Dim, Shape, layers
from converter.ir.broadcasting import merge_axes
from converter.ir.dims import ceil_div, product
from converter_to_c.kernels.packing import PANEL, WORD, as_image, packed_weights, two_axes
from converter_to_c.kernels.tiling import GemmSizes, choose_tiling
from converter_to_c.kernels.writer import Packing, VectorWriter

Weighted: TypeAlias = layers.Conv | layers.FullyConnected

_WORD_KINDS = {"float32": "FLOAT_WORDS", "uint8": "UINT8_WORDS", "int8": "INT8_WORDS"}


@contextmanager
def multiplied(
    k: VectorWriter,
    x: Operand,
    filters: Array,
    groups: int,
    steps: Mapping[str, Dim | str],
    *,
    biases: Array | None = None,
    is_sparse: bool = False,
) -> Iterator[tuple[Dim, Shape]]:
    """Runs the block for each `sum`, with its group and coordinates. The last coordinate counts within the group.

    The filters are [output, *taps, depth]. Only bytes have biases, which are [2, output].
    """
    is_padded = "is_padded" in steps
    k.headers.add("padded_gemm.h" if is_padded else "sparse_gemm.h" if is_sparse else "gemm.h")
    per_word, channels = WORD // x.dtype.itemsize, x.shape[-1] // groups
    rows, columns, terms = product(k.output.shape[:-1]), len(filters) // groups, filters[0].size // per_word
    width = k.output.shape[-2] if "width" in steps else 0
    sizes = GemmSizes(rows, columns, terms, ceil_div(channels, per_word), groups, width)
    tiling = choose_tiling(k, sizes, sums_rows=steps.get("weight_zero_point", 0) != 0, is_sparse=is_sparse)
    blocks = -(-columns // (tiling.panels * PANEL))
    packed = packed_weights(k, filters.reshape(groups, columns, *filters.shape[1:]), blocks * tiling.panels)
    cycles = rows * groups * -(-columns // PANEL) * (terms // 2 + 4)
    chunks = product(k.output.shape[:-2]) if is_padded else ceil_div(rows, tiling.chunk)
    with k.tasks([groups, chunks, blocks], cycles) as (group, chunk, block):
        fields = dict(steps)
        if biases is not None:
            fields["biases"] = _bias_table(k, biases.reshape(2, groups, columns), blocks * tiling.panels, group)
        k.fields(
            "gemm p",
            words=_WORD_KINDS[x.dtype.name],
            input=k.pointer(x, [*[0] * len(x.shape[1:]), group * channels]),
            weights=k.advanced(packed, group * blocks * tiling.panels * terms * PANEL * per_word),
            rows=rows,
            columns=columns,
            depth=filters.shape[-1] // per_word,
            **fields,
            panel_step=terms * PANEL,
            term_step=PANEL,
            **tiling.fields,
            packed=1,
            prefetch=int(tiling.prefetch and not is_padded),
        )
        if is_padded:
            start = f"MULTIPLY_LINE(p, {k.index(chunk)}"
        else:
            start = f"MULTIPLY{'_SPARSE' if is_sparse else ''}(p, {k.index(chunk * tiling.chunk)}, {tiling.chunk}"
        with k.macro(f"{start}, {k.index(block)}"):
            k.step = _with_rows_merged(k.step)
            yield group, (*k.unravel(k.named_index("row"), k.output.shape[:-1]), k.named_index("column"))


def _bias_table(k: VectorWriter, biases: Array, panels: int, group: Dim) -> str:
    """The address of a group's biases, in that one of the two rows which suits the processor."""
    table = np.pad(biases, [(0, 0), (0, 0), (0, panels * PANEL - biases.shape[-1])])
    start = k.advanced(k.packed("bias", Packing(table)), group * panels * PANEL)
    return f"{start} + QUADS_ARE_SIGNED * {table[0].size}"


def input_steps(layer: Weighted, x: Operand, y: Operand, filters: Shape) -> dict[str, Dim]:
    """The fields of `gemm` that lead from row to row and from tap to tap, with steps in bytes."""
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


def padding_fields(k: VectorWriter, layer: layers.Conv, x: Operand) -> dict[str, Dim | str]:
    """For a 2-D convolution, whose axes then stay apart."""
    image, down, across, _ = (stride * WORD for stride in x.strides)
    fields: dict[str, Dim | str] = {"height": k.output.shape[1], "width": k.output.shape[2], "image_step": image}
    fields |= {"y_step": down * layer.strides[0], "x_step": across * layer.strides[1], "is_padded": 1}
    for axis, name in enumerate(("down", "across")):
        numbers = x.shape[1 + axis], layer.strides[axis], layer.dilations[axis], layer.pads[axis][0]
        fields[name] = f"{{{', '.join(map(k.index, numbers))}}}"
    return fields | {"padding_step": layer.pads[0][0] * down + layer.pads[1][0] * across}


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
