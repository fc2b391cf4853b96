"""Runs a named list of passes, and lets a developer watch each one."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from converter.errors import ConverterError, unknown_name
from converter.ir import Graph, format_graph, validate

EVERY_PASS = "all"


class Pass(NamedTuple):
    name: str
    run: Callable[[Graph], Graph]


@dataclass
class _Watch:
    validates: bool
    print_after: Collection[str]
    seen: dict[str, None] = field(default_factory=dict)


_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)


def run_passes(graph: Graph, passes: Iterable[Pass]) -> Graph:
    watch = _watch.get()
    if watch and watch.validates:
        _validate(graph, "before the first pass")
    for name, run in passes:
        graph = run(graph)
        if watch:
            _look(watch, name, graph)
    return graph


@contextmanager
def watching_passes(*, validates: bool = False, print_after: Collection[str] = ()) -> Iterator[None]:
    """In the block, the graph is validated after every pass, and goes to standard error after those that are named."""
    outer = _watch.get()
    watch = _Watch(validates or bool(outer and outer.validates), print_after)
    token = _watch.set(watch)
    try:
        yield
    finally:
        _watch.reset(token)
    for name in print_after:
        if name != EVERY_PASS and name not in watch.seen:
            raise ConverterError(f"--print-after: {unknown_name('pass', name, watch.seen)}")


def _look(watch: _Watch, name: str, graph: Graph) -> None:
    watch.seen[name] = None
    if name in watch.print_after or EVERY_PASS in watch.print_after:
        print(f"# after {name}\n{format_graph(graph)}\n", file=sys.stderr)
    if watch.validates:
        _validate(graph, f"after the pass {name}")


def _validate(graph: Graph, when: str) -> None:
    try:
        validate(graph)
    except ConverterError as error:
        raise AssertionError(f"the graph is malformed {when}: {error}") from error
