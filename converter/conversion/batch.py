"""Converts many models, and goes on past those that fail."""

from __future__ import annotations

import itertools
import logging
import multiprocessing
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple

from converter.conversion import api
from converter.conversion.failures import describe_failure
from converter.conversion.sources import note_source, noting_sources
from converter.errors import ConverterError


class Job(NamedTuple):
    model: Path
    output: Path


class Result(NamedTuple):
    job: Job
    error: str | None
    warnings: list[str]

    def as_data(self) -> dict[str, Any]:
        output = None if self.error else str(self.job.output)
        return {
            "model": str(self.job.model),
            "ok": not self.error,
            "output": output,
            "error": self.error,
            "warnings": self.warnings,
        }


def convert_all(
    models: Sequence[Path], folder: Path, options: Mapping[str, Any], processes: int
) -> list[dict[str, Any]]:
    """An object for each model, in their order."""
    if processes < 1:
        raise ConverterError(f"--jobs is {processes}", hint="give 1 or more")
    jobs = plan_jobs(models, folder, options["to"] or "numpy")
    results = {result.job: result for result in run_jobs(jobs, options, processes)}
    return [results[job].as_data() for job in jobs]


def plan_jobs(models: Sequence[Path], folder: Path, to: str) -> list[Job]:
    """Each output is named after its model. Namesakes get the name of their folder in front, or else a number."""
    paths = [model.resolve() if model.is_dir() else model.absolute() for model in models]
    stems = Counter(path.stem.lower() for path in paths)
    jobs, taken = [], set()
    for model, path in zip(models, paths):
        stem = path.stem if stems[path.stem.lower()] == 1 else f"{path.parent.name}_{path.stem}"
        names = (api.default_name(f"{stem}_{number}" if number > 1 else stem, to) for number in itertools.count(1))
        name = next(name for name in names if name.lower() not in taken)  # some file systems ignore case
        taken.add(name.lower())
        jobs.append(Job(model, folder / name))
    return jobs


def run_jobs(jobs: Sequence[Job], options: Mapping[str, Any], processes: int) -> Iterator[Result]:
    """The results, as they come. `options` are keywords of `convert`."""
    models = [job.model for job in jobs]
    if processes == 1:
        yield from (_convert(job, models, options) for job in jobs)
        return
    context, waiting = multiprocessing.get_context("spawn"), list(jobs)[::-1]
    running: dict[Any, tuple[Job, BaseProcess]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < processes:  # each model has a process, so that a crash costs only one
                job, (reader, writer) = waiting.pop(), context.Pipe(duplex=False)
                started = context.Process(target=_work, args=(job, models, options, writer))
                started.start()
                writer.close()
                running[reader] = job, started
            for ready in wait(list(running)):
                yield _collect(ready, *running[ready])
                del running[ready]
    finally:
        for _, process in running.values():
            process.terminate()
            process.join()


def _collect(reader: Any, job: Job, process: BaseProcess) -> Result:
    try:
        with reader:
            result: Result = reader.recv()
    except EOFError:
        result = Result(job, f"{job.model}: its process ended, perhaps for lack of memory; try fewer --jobs", [])
    process.join()
    return result


def _work(job: Job, models: Sequence[Path], options: Mapping[str, Any], writer: Connection) -> None:
    writer.send(_convert(job, models, options))


def _convert(job: Job, models: Sequence[Path], options: Mapping[str, Any]) -> Result:
    """No output may replace one of `models`."""
    warnings: dict[str, None] = {}

    def withhold(record: logging.LogRecord) -> bool:
        if record.levelno > logging.INFO:
            warnings[record.getMessage()] = None
        return False

    api.log.addFilter(withhold)
    try:
        with noting_sources():
            for model in models:
                note_source(model)
            api.convert(job.model, job.output, **options)
    except Exception as error:
        return Result(job, describe_failure(error), list(warnings))
    finally:
        api.log.removeFilter(withhold)
    return Result(job, None, list(warnings))
