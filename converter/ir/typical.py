"""Plausible sizes for a graph's dynamic dimensions: for planning, for reports and for random inputs."""

from converter.ir.dims import Symbol
from converter.ir.graph import Graph

_CANDIDATES = (224, 256, 320, *range(128, 0, -1), *(2**power for power in range(9, 19)))  # the last suit sound


def typical_sizes(graph: Graph) -> dict[Symbol, int]:
    """A batch of 1 and 224 elsewhere, changed where the guards want something else."""
    batch = {tensor.shape[0] for tensor in graph.inputs if tensor.rank > 1}
    sizes = {symbol: 1 if symbol in batch else _CANDIDATES[0] for symbol in graph.symbols}
    guards = graph.guards_after[None]

    def failures(trial: dict[Symbol, int]) -> int:
        return sum(not guard.substitute(trial).verdict() for guard in guards)

    for guard in guards:
        if not guard.substitute(sizes).verdict():
            involved = [symbol for symbol in graph.symbols if symbol in guard.symbols]
            groups = [[symbol for symbol in involved if symbol not in batch], *([symbol] for symbol in involved)]
            trials = (sizes | dict.fromkeys(group, size) for group in groups for size in _CANDIDATES)
            sizes = min([sizes, *(trial for trial in trials if guard.substitute(trial).verdict())], key=failures)
    return sizes
