"""SQUEEZE, whose output's rank may depend on its input's sizes."""

from converter.ir import Builder, Tensor, dims
from converter_from_tflite.operation import Op, register

UNARY = {"ABS", "CAST", "DEQUANTIZE", "EXP", "GELU", "LOG", "LOGISTIC", "NEG", "QUANTIZE", "RELU", "RELU6", "TANH"}


@register("SQUEEZE")
def squeeze(b: Builder, op: Op, x: Tensor) -> Tensor:
    """Without axes, a dynamic size goes only when it is 1, but a converted model's ranks are fixed."""
    if axes := op.options.vector("squeeze_dims"):
        return b.squeeze(x, axes)
    kept = [size for size in x.shape if size != 1]
    fixed_sizes = tuple(size for size in kept if isinstance(size, int))
    if len(fixed_sizes) == len(kept) or not _rank_matters(op, has_fixed_width=isinstance(kept[-1], int)):
        return b.reshape(x, kept)
    is_dropped = bool(fixed_sizes) and op.record.outputs[0].shape_signature == fixed_sizes
    for size in (size for size in kept if size not in fixed_sizes):
        if is_dropped:
            b.check.equal(size, 1, "the file drops this dynamic axis; for other sizes, convert with --input-shape")
        else:
            reason = "a dynamic size of 1 would be dropped too; for that size, convert with --input-shape"
            b.check.equal(dims.is_zero(size - 1), 0, reason)
    return b.reshape(x, fixed_sizes if is_dropped else kept)


def _rank_matters(squeezing: Op, has_fixed_width: bool) -> bool:
    """Whether axes of size 1 could show in an answer: they do not, if every reader leads to a change of shape."""
    waiting, seen = [*squeezing.record.outputs], {*squeezing.record.outputs}
    for x in waiting:
        readers = squeezing.program.readers(x)
        if readers is None:
            return True
        for op in readers:
            if x in op.inputs[1:]:
                return True
            is_flat = op.type == "FULLY_CONNECTED" and not op.options.values["keep_num_dims"]
            if op.type == "RESHAPE" or is_flat:
                continue
            if op.type not in UNARY and not (op.type in ("SOFTMAX", "LOG_SOFTMAX") and has_fixed_width):
                return True
            waiting += [y for y in op.outputs if y not in seen]
            seen.update(op.outputs)
    return False
