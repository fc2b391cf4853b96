"""Fuzzes one reader, and all that a conversion does after it. Needs `pip install atheris`.

    python -m tests.end_to_end.fuzz tflite findings/ models/ MORE_MODELS/ --seconds 600

The run goes on after a fault. The first input that shows each one is kept in the findings folder, with its traceback.
"""

import argparse
import importlib
import logging
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from random import Random

import atheris

from tests.end_to_end.fuzz.mutation import mutate
from tests.end_to_end.fuzz.readers import READERS

SEPARATOR = b"\n--next file--\n"
MAX_BYTES = 1 << 16
MAX_CPU_SECONDS = 5
MAX_MEMORY = 4 << 30


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reader", choices=READERS)
    parser.add_argument("findings", type=Path)
    parser.add_argument("seeds", type=Path, nargs="+", help="folders with small models")
    parser.add_argument("--seconds", type=int, default=600)
    arguments = parser.parse_args()
    reader = READERS[arguments.reader]

    corpus = arguments.findings / f"{arguments.reader}_corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = (SEPARATOR.join(files) for folder in arguments.seeds for files in reader.seeds(folder))
    for number, seed in enumerate(seed for seed in seeds if len(seed) < MAX_BYTES):
        (corpus / f"seed{number}").write_bytes(seed)

    package = f"converter_from_{reader.format}"
    with atheris.instrument_imports(include=[package]):
        importlib.import_module(f"{package}.reader")
        importlib.import_module(package).FRONTEND.operators()
    logging.disable()
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    signal.signal(signal.SIGPROF, _interrupt)
    with tempfile.TemporaryDirectory() as scratch:
        atheris.Setup(
            [sys.argv[0], str(corpus), f"-max_total_time={arguments.seconds}", f"-max_len={MAX_BYTES}"],
            lambda data: _attempt(reader, data, Path(scratch, "model"), arguments.findings),
            custom_mutator=lambda data, size, seed: _mutate_one_file(reader, data, Random(seed))[:size],
        )
        atheris.Fuzz()


class TooSlow(BaseException):
    """No handler in the converter can take this for a refusal."""


def _interrupt(*_):
    raise TooSlow


def _attempt(reader, data, scratch, findings):
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
    try:
        reader.convert(data.split(SEPARATOR), scratch)
    except (Exception, TooSlow) as error:
        signal.setitimer(signal.ITIMER_PROF, 0)
        place = traceback.extract_tb(error.__traceback__)[-2 if isinstance(error, TooSlow) else -1]
        folder = findings / f"{reader.format}_{type(error).__name__}_{Path(place.filename).stem}_{place.name}"
        if not folder.exists():
            scratch.rename(folder)
            (folder / "traceback.txt").write_text(traceback.format_exc(), "utf-8", "backslashreplace")
    signal.setitimer(signal.ITIMER_PROF, 0)


def _mutate_one_file(reader, data, random):
    files = data.split(SEPARATOR)
    index = random.choice(reader.mutated) % len(files)
    files[index] = mutate(files[index], random) if random.random() < 0.7 else atheris.Mutate(files[index], MAX_BYTES)
    return SEPARATOR.join(files)


if __name__ == "__main__":
    main()
