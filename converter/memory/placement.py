"""Packs buffers into one arena, so that those which are alive together do not overlap."""

from collections.abc import Mapping, Sequence

from converter.memory.plan import Buffer, peak_bytes

_RETRIES = 24
_MAX_OVERLAPS_PER_BUFFER = 256


def placement_order(nbytes: Mapping[Buffer, int]) -> list[Buffer]:
    """The buffers from the bottom of the arena up, in the best of several packings."""
    neighbours = _neighbours(list(nbytes))
    if neighbours is None:  # nearly all is alive at once, so there is little to gain
        return sorted(nbytes, key=lambda buffer: -buffer.last)
    floor = peak_bytes(nbytes)
    orders = [
        sorted(nbytes, key=lambda buffer: -nbytes[buffer]),
        sorted(nbytes, key=lambda buffer: -nbytes[buffer] * (buffer.last - buffer.first + 1)),
        sorted(nbytes, key=lambda buffer: (buffer.first, -nbytes[buffer])),
    ]
    best: dict[Buffer, int] = {}
    best_height = sum(nbytes.values()) + 1
    for attempt in range(_RETRIES * len(orders)):
        order = orders[attempt % len(orders)]
        offsets = _first_fit(order, nbytes, neighbours)
        height = max((offsets[buffer] + nbytes[buffer] for buffer in order), default=0)
        if height < best_height:
            best, best_height = offsets, height
        if height == floor:
            break
        # Those that stuck out go first next time, and in reverse, or they would meet each other in the same way.
        stuck_out = [buffer for buffer in reversed(order) if offsets[buffer] + nbytes[buffer] > floor]
        order[:] = dict.fromkeys(stuck_out + order)
    return sorted(best, key=best.__getitem__)


def _first_fit(
    order: Sequence[Buffer], nbytes: Mapping[Buffer, int], neighbours: Mapping[Buffer, Sequence[Buffer]]
) -> dict[Buffer, int]:
    offsets: dict[Buffer, int] = {}
    for buffer in order:
        offset = 0
        for start, size in sorted((offsets[other], nbytes[other]) for other in neighbours[buffer] if other in offsets):
            if offset + nbytes[buffer] <= start:
                break
            offset = max(offset, start + size)
        offsets[buffer] = offset
    return offsets


def _neighbours(buffers: Sequence[Buffer]) -> dict[Buffer, list[Buffer]] | None:
    """For each buffer those that are alive with it, or None if listing them would take quadratic time."""
    neighbours: dict[Buffer, list[Buffer]] = {}
    alive: list[Buffer] = []
    budget = _MAX_OVERLAPS_PER_BUFFER * len(buffers)
    for buffer in sorted(buffers, key=lambda buffer: buffer.first):
        alive = [other for other in alive if other.last >= buffer.first]
        if (budget := budget - len(alive)) < 0:
            return None
        neighbours[buffer] = list(alive)
        for other in alive:
            neighbours[other].append(buffer)
        alive.append(buffer)
    return neighbours
