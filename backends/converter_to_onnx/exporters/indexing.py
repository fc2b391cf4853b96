"""Layers that read, write or find positions."""

import numpy as np

from converter.ir import Builder, Tensor, layers
from converter.ir.dims import is_at_least

from ..narrowing import stored_weights
from ..opsets import OpsetTooOldError
from ..program import Value
from ..table import EXPORTERS, LOWERINGS, is_single
from ..writer import Writer

_LEAST_EMBEDDING_WIDTH = 16  # narrower tables hold such things as anchors


@EXPORTERS.register(layers.Gather)
def gather(w: Writer, layer: layers.Gather, x: Tensor, indices: Tensor) -> Value:
    is_embedding = (x.rank, layer.axis) == (2, 0) and is_at_least(x.shape[1], _LEAST_EMBEDDING_WIDTH)
    return w.op("Gather", stored_weights(w, x, 0) if is_embedding else x, _positions(w, indices), axis=layer.axis)


@EXPORTERS.register(layers.GatherElements)
def gather_elements(w: Writer, layer: layers.GatherElements, x: Tensor, indices: Tensor) -> Value:
    return w.op("GatherElements", x, _positions(w, indices), axis=layer.axis)


def _positions(w: Writer, indices: Tensor) -> Value:
    return w.cast(indices, np.int32 if np.can_cast(indices.dtype, np.int32) else np.int64)


@EXPORTERS.register(layers.GatherND)
def gather_nd(w: Writer, layer: layers.GatherND, x: Tensor, indices: Tensor) -> Value:
    return w.op("GatherND", x, w.cast(indices, np.int64), batch_dims=layer.batch_dims or None)


@EXPORTERS.register(layers.ScatterND)
def scatter_nd(w: Writer, layer: layers.ScatterND, x: Tensor, indices: Tensor, updates: Tensor) -> Value:
    if layer.reduction in ("min", "max") and w.opset < 18:
        raise OpsetTooOldError(f"ScatterND with {layer.reduction}", 18)
    reduction = None if layer.reduction == "replace" else layer.reduction
    wide = np.float32 if reduction and x.dtype == np.float16 else x.dtype
    y = w.op("ScatterND", w.cast(x, wide), w.cast(indices, np.int64), w.cast(updates, wide), reduction=reduction)
    return w.cast(y, x.dtype)


@EXPORTERS.register(layers.TopK)
def top_k(w: Writer, layer: layers.TopK, x: Tensor) -> list[Value]:
    return w.op_all("TopK", x, [layer.k], gives=[None, np.int64], axis=layer.axis, largest=None if layer.largest else 0)


@EXPORTERS.register(layers.NonZero, when=lambda layer, opset, x: x.rank > 0)
def nonzero(w: Writer, layer: layers.NonZero, x: Tensor) -> Value:
    marks = w.value(x) if x.dtype == np.float32 else w.cast(x, bool)
    return w.op("Transpose", w.op("NonZero", marks, gives=np.int64), perm=[1, 0])


@LOWERINGS.register(layers.NonZero)
def nonzero_of_scalar(b: Builder, layer: layers.NonZero, x: Tensor) -> Tensor:
    return b.narrow(b.apply(layer, b.unsqueeze(x, [0])), 1, 0, 0)


@EXPORTERS.register(layers.NonMaxSuppression, when=lambda layer, opset, boxes, *_: is_single(boxes))
def suppress(w: Writer, layer: layers.NonMaxSuppression, *inputs: Tensor) -> Value:
    boxes, scores, max_overlap, min_score = (w.cast(x, np.float32) for x in inputs)
    if (given := inputs[2].value) is None or given > 1:  # ONNX allows no more
        max_overlap = w.op("Min", max_overlap, 1)
    return w.op("NonMaxSuppression", boxes, scores, [layer.max_per_class], max_overlap, min_score, gives=np.int64)
