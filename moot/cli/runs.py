"""`moot eval`, `moot compare` and `moot report`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from moot.cli.flags import Json
from moot.cli.terminal import err, out, plain, prints_to_stderr, warn
from moot.settings import CompareSettings, EvalSettings

if TYPE_CHECKING:
    from rich.table import Table

    from moot.runs.comparison import Comparison
    from moot.runs.results import Evaluation

Data = Annotated[str, typer.Argument(help="A benchmark's name, `example`, or a file of questions.")]
Csv = Annotated[Path | None, typer.Option(help="Also write a row for each question to this file.")]


def evaluate(data: Data, as_json: Json = False, csv: Csv = None, **flags: Any) -> None:
    """Evaluate a method on many questions. The same command resumes the run."""
    import moot

    settings = EvalSettings.parse(flags)
    folder = settings.out or default_folder(data, str(settings.method))
    with prints_to_stderr():
        found = moot.evaluate(data, **{**settings.given(), "out": folder})
    if as_json:
        print(found.model_dump_json())
    else:
        accuracy = "not graded" if found.accuracy is None else f"{found.accuracy:.1%}"
        cost = "" if found.cost is None else f", costing {found.cost:.4f}"
        lines = [
            f"Accuracy: {accuracy} ({found.n_correct} of {found.n_graded} graded questions)",
            f"Questions: {found.n}, with no answer: {found.n_unanswered}, errors: {found.n_errors}",
            f"Calls: {found.usage.calls:,}, tokens: {found.usage.total_tokens:,}{cost}",
            f"For transcripts and plots: moot report {folder}",
        ]
        out.print(plain("\n".join(lines)), soft_wrap=True)
    _finish([found], found, csv)


def compare(data: Data, as_json: Json = False, csv: Csv = None, **flags: Any) -> None:
    """Compare methods on the same questions, and with self-consistency at matching tokens."""
    import moot

    settings = CompareSettings.parse(flags)
    folder = settings.out or default_folder(data, "compare")
    with prints_to_stderr():
        found = moot.compare(data, **{**settings.given(), "out": folder})
    if as_json:
        print(found.model_dump_json())
    else:
        out.print(_table(found))
        out.print(plain(found.verdict, "bold"))
        out.print(plain("\n".join(found.findings)))
        out.print(plain(f"For transcripts and plots: moot report {folder}"), soft_wrap=True)
    _finish([run for arm in found.arms for run in arm.runs], found, csv)


def report(
    folders: Annotated[list[Path], typer.Argument(help="One run's folder, or several.")],
    to: Annotated[
        Path | None, typer.Option("--out", help="By default report.html in the first folder.")
    ] = None,
    csv: Csv = None,
) -> None:
    """Write one HTML page that works offline."""
    import moot

    page = moot.write_report(*folders, out=to)
    if csv:
        moot.load_run(*folders).to_csv(csv)
    out.print(plain(str(page)), soft_wrap=True)


def default_folder(data: str, purpose: str) -> Path:
    return Path("runs", re.sub(r"[^\w.-]+", "-", f"{Path(data).stem}-{Path(purpose).name}"))


def _finish(runs: list["Evaluation"], found: "Evaluation | Comparison", csv: Path | None) -> None:
    for warning in found.warnings:
        warn(warning)
    if csv:
        found.to_csv(csv)
    if count := sum(run.n_errors for run in runs):
        first = next(row["error"] for run in runs for row in run.rows() if row["error"])
        message = f"Debates that ended in an error: {count}. The same command retries them. {first}"
        err.print(plain(message, "red"), soft_wrap=True)
        raise typer.Exit(1)


def _table(found: "Comparison") -> "Table":
    from rich import box
    from rich.table import Column, Table

    priced = any(arm.cost is not None for arm in found.arms)
    headers = ["Accuracy", "95% interval", "Calls", "Tokens", "Errors", *["Cost"] * priced]
    table = Table(
        Column("Method", overflow="fold"),
        *(Column(header, justify="right") for header in headers),
        box=box.SIMPLE_HEAD,
        caption=f"{found.n} questions. Calls, tokens and cost are for one question.",
    )
    for arm in found.arms:
        table.add_row(
            plain(arm.label),
            "" if arm.accuracy is None else f"{arm.accuracy:.1%}",
            "{:.0%} to {:.0%}".format(*arm.interval) if arm.interval else "",
            f"{arm.calls:.1f}",
            f"{arm.tokens:,.0f}",
            str(arm.n_errors),
            *["" if arm.cost is None else f"{arm.cost:.3g}"] * priced,
        )
    return table
