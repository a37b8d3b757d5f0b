"""Running many questions concurrently, and logging each result so that the run can resume."""

import asyncio
import gc
import json
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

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
"""Builds the `Work` for a caller. Ray pickles this, so it holds settings and no clients."""

PROBLEM_FIELDS = ("id", "question", "gold", "choices")
OPTIONAL_FIELDS = ("also_right", "metadata")
DEBATES_PER_SLOT = 1.5
"""More debates than slots are open, so that a call is always waiting for the next free slot."""
ALLOCATIONS_PER_COLLECTION = 50_000
LOG_SECONDS = 30
"""Where there is no terminal to redraw, a line is printed this often."""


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
    totals, done, retried = Totals(), set(), False
    for row in read_rows(folder):
        if had_fault(row):
            retried = True
        else:
            done.add(row["id"])
            totals.count(row)
    waiting = ((n, problem) for n, problem in enumerate(problems) if problem.id not in done)

    async def worker(work: Work) -> None:
        for index, problem in waiting:
            row = {"index": index, **{field: getattr(problem, field) for field in PROBLEM_FIELDS}}
            row |= {field: value for field in OPTIONAL_FIELDS if (value := getattr(problem, field))}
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
            totals.count(row)
            show(totals)

    left = len(problems) - len(done)
    with (
        _fewer_collections(),
        (folder / LOG).open("a", encoding="utf-8") as file,
        _progress_bar(label, len(problems), totals, settings.progress) as show,
    ):
        if not left:
            return
        if settings.ray:
            require("ray", "ray")
            from moot.evaluation.cluster import on_cluster

            async with on_cluster(make_work, caller, settings) as work:
                await _run_workers(partial(worker, work), left, settings.concurrency)
        else:
            work = await asyncio.to_thread(make_work, caller)
            await _run_workers(partial(worker, work), left, settings.concurrency)
    if retried:
        compact(folder)


@contextmanager
def writing(folder: Path, settings: RunSettings, shared: Caller | None = None) -> Iterator[Caller]:
    """Lock a run's folder and yield its caller, which is `shared` if it is part of a larger run."""
    with locked(folder):
        if shared:
            yield shared
        else:
            with open_caller(settings.replace(cache=settings.cache or folder)) as caller:
                yield caller


@contextmanager
def open_caller(settings: RunSettings) -> Iterator[Caller]:
    """Yield a caller that keeps to the run's budgets, and close its call store afterwards."""
    budgets = (settings.run_budget_calls, settings.run_budget_tokens, settings.run_budget_seconds)
    caller = Caller(settings, Ceiling(*budgets))
    with closing(caller.store) if caller.store else nullcontext():
        yield caller


def folder_for(settings: RunSettings) -> tuple[Path, TemporaryDirectory[str] | None]:
    """The run's folder: `out`, or else a temporary one, which lasts while its handle is kept."""
    if settings.out:
        return settings.out, None
    scratch = TemporaryDirectory(prefix="moot-")
    return Path(scratch.name), scratch


async def _run_workers(
    worker: Callable[[], Coroutine[None, None, None]], debates: int, slots: int
) -> None:
    """Run enough workers to fill the slots. The first error cancels the rest, and is raised."""
    # Debates move in waves. These are made equal, since a short last one would leave slots idle.
    waves = max(1, int(debates / (slots * DEBATES_PER_SLOT)))
    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(math.ceil(debates / waves)):
                group.create_task(worker())
                await asyncio.sleep(0)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Collect garbage less often. By default it takes a tenth of a run's CPU, and stalls calls."""
    before = gc.get_threshold()[0]
    if not 0 < before < ALLOCATIONS_PER_COLLECTION:  # The host program, or another run, has set it.
        yield
        return
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(before)


@contextmanager
def _progress_bar(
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

    def show(totals: Totals) -> None:
        nonlocal logged
        bar.update(task, completed=totals.n, figures=_figures(totals))
        redrawn = console.is_terminal or console.is_jupyter
        if shown and not redrawn and time.monotonic() - logged > LOG_SECONDS:
            logged = time.monotonic()
            console.print(bar.get_renderable())

    with bar:
        yield show


def _figures(totals: Totals) -> str:
    figures = [
        f"{totals.accuracy:.0%} right" if totals.accuracy is not None else "",
        f"{totals.usage.total_tokens:,} tokens",
        f"{totals.n_errors} errors" if totals.n_errors else "",
    ]
    return " · ".join(filter(None, figures))
