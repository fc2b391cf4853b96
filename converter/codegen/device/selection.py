"""TopK and NonZero."""

import numpy as np

from converter.codegen.device.kernel import flattened
from converter.codegen.device.prefix_sums import add_prefix_sums
from converter.codegen.device.sorting import Sort, add_sort
from converter.codegen.device.steps import LayerSteps
from converter.codegen.device.writer import DeviceWriter
from converter.codegen.dialect import Value
from converter.ir import Dim, Shape, layers, with_dim
from converter.ir.dims import product


def add_top_k(out: LayerSteps, layer: layers.TopK) -> None:
    (x,), (values, positions) = out.compute.inputs, out.compute.outputs

    def store(k: DeviceWriter, line: Shape, rank: Dim, key: Value, position: Value) -> None:
        k.store(values, with_dim(line, layer.axis, rank), key)
        k.store(positions, with_dim(line, layer.axis, rank), k.cast(position, np.int64))

    sort = Sort(
        lines=with_dim(x.shape, layer.axis, 1),
        length=x.shape[layer.axis],
        wanted=layer.k,
        dtype=x.dtype,
        descending=layer.largest,
        load=lambda k, line, position: k.load(x, with_dim(line, layer.axis, position)),
        store=store,
    )
    add_sort(out, sort)


def add_non_zero(out: LayerSteps, layer: layers.NonZero) -> None:
    """The number of elements before one that are not zero is its row. One more position, at the end, gets the count."""
    (x,), (rows,) = out.compute.inputs, out.compute.outputs
    size = product(x.shape)
    count, flat = out.count(layer.count, size), flattened(x)

    def load(k: DeviceWriter, line: Shape, position: Dim) -> Value:
        flag = k.variable(k.constant(0, np.int32), "flag")
        with k.within([position], [size]):
            k.assign(flag, k.cast(k.cast(k.load(flat, [position]), bool), np.int32))
        return flag

    def store(k: DeviceWriter, line: Shape, position: Dim, before: Value, including: Value) -> None:
        if size != 0:
            with k.when(k.apply("greater", including, before)):
                row = k.as_index("row", before)
                for axis, coordinate in enumerate(k.unravel(position, x.shape)):
                    k.store(rows, (row, axis), k.from_index(coordinate, np.int64))
        with k.within([position - size], [1]):
            k.store(count, (), before)

    add_prefix_sums(out, (), size + 1, np.dtype(np.int32), load, store)
