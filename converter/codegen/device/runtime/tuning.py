"""Times the options of a program's choices on the device, and keeps the winners in the user's cache."""

import hashlib
import json
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from converter.packaging.base import RunError

from .driver import Launch
from .memory import Memory

_REPEATS = 8  # launches between two waits, so that the waits count for little
_TRIALS = 3


def quickest(memory: Memory, options: Sequence[Sequence[Launch]]) -> int:
    """The options take turns, so that a device that is warming up favours none."""
    starts = [memory.driver.prepare(list(launches) * _REPEATS) for launches in options]
    best = [float("inf")] * len(options)
    for _ in range(_TRIALS):
        for number, start in enumerate(starts):
            began = time.perf_counter()
            start()
            memory.read([])
            best[number] = min(best[number], time.perf_counter() - began)
    return best.index(min(best))


def cache_file(fingerprint: str, device: str) -> Path:
    general = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    name = hashlib.sha256(f"{fingerprint} {device}".encode()).hexdigest()[:32]
    return Path(os.environ.get("CONVERTER_CACHE") or Path(general, "converter"), "tuning", f"{name}.json")


def load_choices(file: Path) -> dict[str, int]:
    """There are none if the file is missing or damaged. Every option is right, so that costs only speed."""
    try:
        return {name: int(number) for name, number in json.loads(file.read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def save_choices(file: Path, choices: dict[str, int]) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as partial:
            json.dump(choices, partial)
        Path(partial.name).replace(file)
    except OSError as error:
        raise RunError(
            f"the tuning cannot be kept in {file} ({error}); set CONVERTER_CACHE to another folder"
        ) from error
