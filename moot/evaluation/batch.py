"""Working through many questions at once, into a log that survives being killed."""

import asyncio
import gc
import json
import math
import time
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Sequence,
)
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from moot.errors import CallError, DebateError, FilteredError, NoServerError, RefusedError, require
from moot.evaluation.results import Totals
from moot.models import Caller, Ceiling
from moot.records import FORMAT_VERSION, Problem
from moot.settings import RunSettings
from moot.storage.resume import locked
from moot.storage.rows import LOG, Row, compact, had_fault, read_rows

Work = Callable[[Problem], Awaitable[Row]]
MakeWork = Callable[[Caller], Work]
"""Builds the graph and what runs it. Ray pickles this, so it holds settings and no clients."""

SHOWN_FIELDS = ("id", "question", "gold", "choices")
IF_ANY = ("also_right", "metadata")
DEBATES_PER_SLOT = 1.5
"""More debates than slots are open, so that a call is always waiting for the next free slot."""
ALLOCATIONS_PER_COLLECTION = 50_000

LOG_SECONDS = 30
"""Where there is no terminal to redraw, a line is printed this often."""


@contextmanager
def writing(folder: Path, settings: RunSettings, shared: Caller | None = None) -> Iterator[Caller]:
    """Lock a run's folder, and give the caller that all of its calls go through.

    A run that is part of a larger one uses that one's caller, with its store and its ceiling.
    """
    if shared:
        with locked(folder):
            yield shared
        return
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


@asynccontextmanager
async def here_or_on_ray(
    make_work: MakeWork, caller: Caller, settings: RunSettings
) -> AsyncIterator[Work]:
    if not settings.ray:
        yield await asyncio.to_thread(make_work, caller)
        return
    require("ray", "ray")
    from moot.evaluation.cluster import on_cluster

    async with on_cluster(make_work, caller, settings) as work:
        yield work


async def work_through(
    problems: Sequence[Problem],
    make_work: MakeWork,
    caller: Caller,
    folder: Path,
    settings: RunSettings,
    label: str,
) -> None:
    """Add a row to the folder's log for each problem that has none, or had a fault."""
    compact(folder, problems)
    tally, done, retried = Totals(), set(), False
    for row in read_rows(folder):
        retried |= had_fault(row)
        if not had_fault(row):
            done.add(row["id"])
            tally.count(row)
    waiting = ((n, problem) for n, problem in enumerate(problems) if problem.id not in done)

    async def worker(work: Work) -> None:
        for index, problem in waiting:
            row = {"index": index, **{field: getattr(problem, field) for field in SHOWN_FIELDS}}
            row |= {field: value for field in IF_ANY if (value := getattr(problem, field))}
            row |= {"answer": None, "correct": None, "error": None}
            row["format_version"] = FORMAT_VERSION
            try:
                row |= await work(problem)
            except NoServerError:
                raise
            except (DebateError, CallError) as error:
                refused = isinstance(error, RefusedError | FilteredError)
                row |= {"error": str(error), "refused": refused, "turns": []}
            file.write(json.dumps(row) + "\n")
            file.flush()
            tally.count(row)
            show(tally)

    width = _width(len(problems) - len(done), settings.concurrency)
    with (
        _fewer_collections(),
        (folder / LOG).open("a", encoding="utf-8") as file,
        progress_bar(label, len(problems), tally, settings.progress) as show,
    ):
        if len(done) == len(problems):
            return
        async with here_or_on_ray(make_work, caller, settings) as work:
            await _side_by_side(worker(work) for _ in range(width))
    if retried:
        compact(folder)


def _width(debates: int, slots: int) -> int:
    """How many to have open. They move in waves, and a short last wave would leave slots idle."""
    waves = max(1, int(debates / (slots * DEBATES_PER_SLOT)))
    return math.ceil(debates / waves)


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """At Python's default, garbage collection takes a tenth of a run's CPU and stalls its calls."""
    before = gc.get_threshold()[0]
    if not 0 < before < ALLOCATIONS_PER_COLLECTION:  # The host program, or another run, has set it.
        yield
        return
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(before)


async def _side_by_side(jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first error cancels the rest, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
                await asyncio.sleep(0)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


@contextmanager
def progress_bar(
    label: str, total: int, start: Totals, shown: bool
) -> Iterator[Callable[[Totals], None]]:
    console = Console(stderr=True)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        MofNCompleteColumn(),
        TextColumn("{task.fields[figures]}"),
        TimeRemainingColumn(compact=True),
        console=console,
        disable=not shown,
        refresh_per_second=2,
        speed_estimate_period=600,
    )
    task = bar.add_task(label, total=total, completed=start.n, figures=_figures(start))
    logged = time.monotonic()

    def show(tally: Totals) -> None:
        nonlocal logged
        bar.update(task, completed=tally.n, figures=_figures(tally))
        redrawn = console.is_terminal or console.is_jupyter
        if shown and not redrawn and time.monotonic() - logged > LOG_SECONDS:
            logged = time.monotonic()
            console.print(bar.get_renderable())

    with bar:
        yield show


def _figures(tally: Totals) -> str:
    figures = [
        f"{tally.accuracy:.0%} right" if tally.accuracy is not None else "",
        f"{tally.usage.total_tokens:,} tokens",
        f"{tally.n_errors} errors" if tally.n_errors else "",
    ]
    return " · ".join(filter(None, figures))
