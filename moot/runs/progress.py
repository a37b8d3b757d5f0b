"""A run's progress, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from moot.runs.results import Tally

LOG_SECONDS = 30
"""Where there is no terminal to redraw, a line is printed this often."""


@contextmanager
def progress_bar(
    label: str, total: int, start: Tally, shown: bool
) -> Iterator[Callable[[Tally], None]]:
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

    def show(tally: Tally) -> None:
        nonlocal logged
        bar.update(task, completed=tally.n, figures=_figures(tally))
        redrawn = console.is_terminal or console.is_jupyter
        if shown and not redrawn and time.monotonic() - logged > LOG_SECONDS:
            logged = time.monotonic()
            console.print(bar.get_renderable())

    with bar:
        yield show


def _figures(tally: Tally) -> str:
    figures = [
        f"{tally.accuracy:.0%} right" if tally.accuracy is not None else "",
        f"{tally.usage.total_tokens:,} tokens",
        f"{tally.n_errors} errors" if tally.n_errors else "",
    ]
    return " · ".join(filter(None, figures))
