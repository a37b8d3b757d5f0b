"""Working through many questions at once, into a log that survives being killed."""

import asyncio
import json
import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from moot.errors import CallError, DebateError, NoServerError
from moot.files import read_lines, write_lines
from moot.models import Caller, Ceiling
from moot.records import Problem
from moot.runs.folder import locked
from moot.runs.progress import progress_bar
from moot.runs.results import Tally
from moot.settings import RunSettings

Row = dict[str, Any]
Work = Callable[[Problem], Awaitable[Row]]

DEBATES_PER_SLOT = 1.5
"""More debates than slots are open, so that a call is always waiting for the next free slot."""


@contextmanager
def writing(folder: Path, settings: RunSettings) -> Iterator[Caller]:
    """Lock a run's folder, and give the caller that all of its calls go through."""
    ceiling = Ceiling(
        settings.run_budget_calls, settings.run_budget_tokens, settings.run_budget_seconds
    )
    with locked(folder):
        caller = Caller(settings.replace(cache=settings.cache or folder), ceiling)
        try:
            yield caller
        finally:
            if caller.store:
                caller.store.close()


def folder_for(settings: RunSettings) -> tuple[Path, TemporaryDirectory[str] | None]:
    """Without `out`, a run lives in a temporary folder for as long as its result is kept."""
    if settings.out:
        return settings.out, None
    scratch = TemporaryDirectory(prefix="moot-")
    return Path(scratch.name), scratch


def had_fault(row: Row) -> bool:
    """Whether a debate ended in an error, or went on without a call that failed."""
    return bool(row["error"] or row.get("failed_calls"))


async def work_through(
    problems: Sequence[Problem], work: Work, folder: Path, settings: RunSettings, label: str
) -> Tally:
    """Add a row to the folder's results.jsonl for each problem that has none, or had a fault."""
    log, tally, done = folder / "results.jsonl", Tally(), set()

    def finished_rows() -> Iterator[Row]:
        for row in read_lines(log):
            if not had_fault(row) and row["id"] not in done:
                done.add(row["id"])
                tally.count(row)
                yield row

    write_lines(log, finished_rows())
    waiting = ((n, problem) for n, problem in enumerate(problems) if problem.id not in done)

    async def worker() -> None:
        for index, problem in waiting:
            row = {"index": index, **problem.model_dump(include={"id", "question", "gold"})}
            row |= {"choices": problem.choices, "answer": None, "correct": None, "error": None}
            try:
                row |= await work(problem)
            except NoServerError:
                raise
            except (DebateError, CallError) as error:
                row |= {"error": str(error), "turns": []}
            file.write(json.dumps(row) + "\n")
            file.flush()
            tally.count(row)
            show(tally)

    width = math.ceil(settings.concurrency * DEBATES_PER_SLOT)
    with (
        log.open("a", encoding="utf-8") as file,
        progress_bar(label, len(problems), tally, settings.progress) as show,
    ):
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(width):
                    workers.create_task(worker())
                    await asyncio.sleep(0)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from errors.exceptions[0].__cause__
    return tally
