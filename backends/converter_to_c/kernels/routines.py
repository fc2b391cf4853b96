"""The layers whose work has an order, so that they have no generic kernel."""

import numpy as np

from converter.codegen import Compute
from converter.errors import UnsupportedError
from converter.ir import Dim, Node, layers, with_dim
from converter.ir.dims import maximum, minimum, product
from converter_to_c.kernels.writer import KernelWriter

_RANKED_BYTES = 16  # sizeof(ranked)


def scratch_bytes(node: Node) -> Dim:
    match node.layer:
        case layers.TopK(axis=axis):
            return node.inputs[0].shape[axis] * _RANKED_BYTES
        case layers.NonMaxSuppression():
            return node.inputs[0].shape[1] * _RANKED_BYTES
    return 0


def largest_count(step: Compute) -> Dim:
    """A bound on the size that the layer defines."""
    if isinstance(step.layer, layers.NonMaxSuppression):
        images, classes, boxes = step.inputs[1].shape
        return images * classes * minimum(boxes, maximum(step.layer.max_per_class, 0))
    return product(step.inputs[0].shape)


def write_routine(k: KernelWriter, step: Compute) -> None:
    """One whose layer defines a size returns it."""
    match step.layer:
        case layers.Bitcast():
            (x,), (y,) = step.inputs, step.outputs
            nbytes = k.index(product(x.shape) * x.dtype.itemsize)
            k.line(f"memcpy({k.pointer(y, written=True)}, {k.pointer(x)}, {nbytes});")
        case layers.NonZero():
            _write_nonzero(k, step)
        case layers.TopK() as layer:
            _write_top_k(k, layer, step)
        case layers.NonMaxSuppression() as layer:
            _write_suppression(k, layer, step)


def _write_nonzero(k: KernelWriter, step: Compute) -> None:
    (x,), (y,), count = step.inputs, step.outputs, k.new_index()
    k.line(f"index_t {k.index(count)} = 0;")
    with k.loops(x.shape) as at, k.when(k.cast(k.load(x, at), bool)):
        for axis, index in enumerate(at):
            k.store(y, [count, axis], k.from_index(index, np.int64))
        k.line(f"{k.index(count)}++;")
    k.line(f"return {k.index(count)};")


def _write_top_k(k: KernelWriter, layer: layers.TopK, step: Compute) -> None:
    (x,), (values, positions), axis = step.inputs, step.outputs, layer.axis
    items, size = _scratch(k, step), x.shape[axis]
    key = {"f": "real_key", "i": "signed_key", "u": ""}[x.dtype.kind]
    flip = "~" if layer.largest else ""  # The lowest key comes first.
    with k.loops(with_dim(x.shape, axis, 1)) as line:
        with k.loops([size]) as (i,):
            value = k.load(x, with_dim(tuple(line), axis, i))
            k.line(f"{items}[{k.index(i)}] = (ranked){{{flip}(uint64_t){key}({value.text}), {k.index(i)}}};")
        k.line(f"make_heap({items}, {k.index(size)});")
        with k.loops([layer.k]) as (i,):
            best = k.new_index(f"pop_first({items}, {k.index(size - i)})")
            k.store(values, with_dim(tuple(line), axis, i), k.load(x, with_dim(tuple(line), axis, best)))
            k.store(positions, with_dim(tuple(line), axis, i), k.from_index(best, np.int64))


def _write_suppression(k: KernelWriter, layer: layers.NonMaxSuppression, step: Compute) -> None:
    (boxes, scores, *thresholds), (rows,) = step.inputs, step.outputs
    if boxes.dtype != np.float32:
        raise UnsupportedError(f"the C runtime suppresses float32 boxes only, not {boxes.dtype}", hint="try --to numpy")
    arguments = [k.pointer(boxes), k.pointer(scores), k.pointer(rows, written=True)]
    arguments += [k.index(size) for size in (*scores.shape, layer.max_per_class)]
    arguments += [k.load(threshold, ()).text for threshold in thresholds]
    k.line(f"return suppress({', '.join(arguments)}, {_scratch(k, step)});")


def _scratch(k: KernelWriter, step: Compute) -> str:
    k.headers.add("sorting.h")
    if step.scratch is None:  # An empty axis needs none.
        return "((ranked *)0)"
    return f"((ranked *){k.pointer(step.scratch, written=True)})"
