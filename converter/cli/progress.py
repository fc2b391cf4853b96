"""The progress bar of calibration."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

from converter.conversion.quantize_options import progress_log

if TYPE_CHECKING:
    from rich.progress import Progress


@contextmanager
def showing_progress() -> Iterator[None]:
    """Shows nothing unless standard error is a terminal."""
    bar = _Bar()
    if sys.stderr.isatty():
        progress_log.addHandler(bar)
        progress_log.setLevel(logging.INFO)
    try:
        yield
    finally:
        bar.end()
        progress_log.removeHandler(bar)


class _Bar(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._progress: Progress | None = None

    def emit(self, record: logging.LogRecord) -> None:
        from rich.console import Console
        from rich.progress import Progress

        stage, done, total = cast(tuple[str, int, int], record.args)
        if not done:
            self.end()
        if not stage:
            return
        if self._progress is None:
            self._progress = Progress(console=Console(stderr=True), transient=True)
            self._progress.add_task(stage, total=total)
            self._progress.start()
        self._progress.update(self._progress.task_ids[0], completed=done)

    def end(self) -> None:
        if self._progress:
            self._progress.stop()
        self._progress = None
