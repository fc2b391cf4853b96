"""From scores at each step to a sequence of labels: Viterbi's best path, and CTC's collapsing."""

from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Tensor, layers
from converter_from_paddle.ops.padding import lengths_of, mask_of, mask_of_batch, padded, selected, unpadded
from converter_from_paddle.table import Call, lowers


@lowers("viterbi_decode", "Input Transition Length -> Scores Path")
def viterbi_decode(b: Builder, op: Call, emissions: Tensor, transitions: Tensor, lengths: Tensor) -> list[Tensor]:
    """The path is as long as the longest sequence. The last two tags may stand for the end and the start."""
    b.check.that(emissions.rank == 3 and transitions.rank == 2, "needs scores for each step and a matrix")
    start = end = b.full(emissions.shape[2:], 0, emissions.dtype)
    if op.attribute("include_bos_eos_tag", True):
        start, end = b.gather(transitions, -1, 0), b.gather(transitions, -2, 0)
    mask = mask_of_batch(b, emissions, lengths)
    scores, path = _best_path(b, emissions, mask, transitions, start, end)
    return [scores, b.narrow(path, 1, 0, *b.sizes(b.reduce("max", lengths, range(lengths.rank))))]


@lowers("crf_decoding", "Emission Transition Label? Length? -> ViterbiPath")
def crf_decoding(
    b: Builder, op: Call, emissions: Tensor, weights: Tensor, labels: Tensor | None, lengths: Tensor | None
) -> Tensor:
    """The first two rows of the weights score the start and the end. With labels, a right tag gives 1."""
    start, end, transitions = b.split(weights, [1, 1, weights.shape[0] - 2], 0)
    op.ignore("EmissionMask")
    mask = mask_of_batch(b, emissions, lengths) if lengths else mask_of(op, "Emission")
    _, path = _best_path(b, emissions if lengths else padded(b, emissions, mask), mask, transitions, start, end)
    if labels:
        labels = b.reshape(labels if lengths else padded(b, labels, mask), mask.shape)
        path = b.cast(b.elementwise("and", mask, b.elementwise("equal", path, labels)), np.int64)
    return path if lengths else unpadded(b, b.unsqueeze(path, [2]), mask, emissions.shape[0])


def _best_path(
    b: Builder, emissions: Tensor, mask: Tensor, transitions: Tensor, start: Tensor, end: Tensor
) -> tuple[Tensor, Tensor]:
    """The best score of each sequence, and its tags [sequences, steps], with zeros after its end."""
    by_step, steps, tags = b.move_axis(emissions, 1, 0), emissions.shape[1], emissions.shape[2]
    # The first step needs no transition, so it is masked out like those past a sequence's end.
    advances = b.elementwise("and", mask, b.elementwise("greater", b.arange(steps), 0))
    advances = b.unsqueeze(b.transpose(advances, [1, 0]), [2])

    def advance(states: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        (best,), (emitted, is_running) = states, items
        routes = b.add(b.unsqueeze(best, [2]), transitions)
        following = b.where(is_running, b.add(b.reduce("max", routes, [1]), emitted), best)
        return [following], [b.where(is_running, b.arg_reduce("max", routes, 1), b.arange(tags))]

    def trace_back(states: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], Sequence[Tensor]]:
        return [b.apply(layers.GatherElements(1), items[0], states[0])], states

    (best,), origins = b.scan(advance, [b.add(b.gather(by_step, 0, 0), start)], [by_step, advances])
    best = b.where(b.narrow(mask, 1, 0, 1), b.add(best, end), best)
    _, (path,) = b.scan(trace_back, [b.arg_reduce("max", best, 1, keep=True)], origins, reverse=True)
    return b.reduce("max", best, [1]), b.where(mask, b.transpose(b.squeeze(path, [2]), [1, 0]), 0)


@lowers("ctc_align", "Input InputLength? -> Output OutputLength Mask")
def ctc_align(b: Builder, op: Call, x: Tensor, lengths: Tensor | None) -> list[Tensor | None]:
    """Drops blanks and repeats, from a LoD tensor or from a padded batch with its lengths."""
    op.ignore("InputMask padding_value")
    mask = mask_of_batch(b, x, lengths) if lengths else mask_of(op, "Input")
    tokens = b.reshape(x if lengths else padded(b, x, mask), mask.shape)
    keep = b.elementwise("and", mask, b.elementwise("not_equal", tokens, op.number("blank", 0)))
    if op.attribute("merge_repeated", True):
        previous = b.pad(tokens, [(0, 0), (1, -1)], fill=-1)
        keep = b.elementwise("and", keep, b.elementwise("not_equal", tokens, previous))
    rows, mask = selected(b, b.unsqueeze(tokens, [2]), keep)
    if lengths:
        aligned = b.where(mask, b.squeeze(padded(b, rows, mask), [2]), op.number("padding_value", 0))
        return [b.reshape(aligned, x.shape), b.cast(b.unsqueeze(lengths_of(b, mask), [1]), x.dtype)]
    is_empty = b.elementwise("equal", b.tensor(rows.shape[0], np.int64), 0)
    return [*b.branch(is_empty, lambda: [b.tensor([[-1]], x.dtype)], lambda: [rows]), None, mask]
