"""Moves between the rows of a LoD tensor and a padded batch [sequences, steps, ...]. `lod` explains the masks."""

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Tensor, layers
from converter_from_paddle.lod import mask_slot
from converter_from_paddle.table import Call

_UNEVEN = "the lengths of the sequences must add up to the number of rows"


def masks_of(op: Call, slot: str) -> list[Tensor]:
    """One for each tensor in `slot`."""
    masks = op.tensors(mask_slot(slot))
    if not masks or len(masks) != len(op.tensors(slot)):
        raise UnsupportedError(
            f"the lengths of the sequences in {slot} are not known: they may come from an input, from im2sequence, "
            "sequence_unpad or lod_reset, outside of branches and loops",
            hint="cut before this operator with --output-name",
        )
    return masks


def mask_of(op: Call, slot: str = "X") -> Tensor:
    return masks_of(op, slot)[0]


def mask_from_lengths(b: Builder, lengths: Tensor, steps: Dim | None = None) -> Tensor:
    """Without `steps`, it is as wide as the longest sequence."""
    lengths = b.cast(b.reshape(lengths, [lengths.size, 1]), np.int64)
    if steps is None:
        (steps,) = b.sizes(b.reduce("max", lengths, [0, 1]))
    return b.elementwise("less", b.arange(steps), lengths)


def mask_of_batch(b: Builder, x: Tensor, lengths: Tensor) -> Tensor:
    """The mask of a padded batch x that comes with its lengths."""
    b.check.that(x.rank >= 2, "needs a batch of sequences")
    b.check.equal(lengths.size, x.shape[0], "needs a length for each sequence")
    check_fit(b, lengths, x.shape[1])
    return mask_from_lengths(b, b.reshape(lengths, x.shape[:1]), x.shape[1])


def check_fit(b: Builder, lengths: Tensor, steps: Dim) -> None:
    (longest,) = b.sizes(b.reduce("max", lengths, range(lengths.rank)))
    b.check.at_least(steps, longest, "a sequence is longer than the padded batch")


def lengths_of(b: Builder, mask: Tensor) -> Tensor:
    return b.reduce("sum", b.cast(mask, np.int64), [1])


def padded(b: Builder, x: Tensor, mask: Tensor) -> Tensor:
    """The padding is zeros."""
    if _is_full(b, mask):
        b.check.equal(x.shape[0], mask.size, _UNEVEN)
        return b.reshape(x, (*mask.shape, *x.shape[1:]))
    taken = b.reshape(b.cast(mask, np.int64), [mask.size])
    (total,) = b.sizes(b.reduce("sum", taken, [0]))
    b.check.equal(total, x.shape[0], _UNEVEN)
    rows = b.minimum(b.reshape(b.sub(b.apply(layers.CumSum(0), taken), 1), mask.shape), x.shape[0])
    with_zeros = b.pad(x, [(0, 1), *[(0, 0)] * (x.rank - 1)])
    return b.gather(with_zeros, b.where(mask, rows, x.shape[0]), 0)


def unpadded(b: Builder, x: Tensor, mask: Tensor, rows: Dim | None = None) -> Tensor:
    """The steps at which `mask` is true. A caller that knows their number may give it as `rows`."""
    steps = b.reshape(x, (mask.size, *x.shape[2:]))
    if not _is_full(b, mask):
        steps = b.gather(steps, b.squeeze(b.nonzero(b.reshape(mask, [mask.size])), [1]), 0)
    return steps if rows is None else b.reshape(steps, (rows, *x.shape[2:]))


def selected(b: Builder, x: Tensor, keep: Tensor) -> tuple[Tensor, Tensor]:
    """The rows and the mask of what is left of a padded batch, when only the steps `keep` stay."""
    return unpadded(b, x, keep), mask_from_lengths(b, lengths_of(b, keep), keep.shape[1])


def _is_full(b: Builder, mask: Tensor) -> bool:
    """Whether all sequences are known to have the same length, so that no row has to move."""
    node = b.producer(mask)
    source = node.inputs[0] if node and isinstance(node.layer, layers.Broadcast) else mask
    return source.value is not None and bool(source.value.all())
