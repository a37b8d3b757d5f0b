"""The commands that make and read runs: eval, compare, replay, report, grid and export."""

import itertools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Column, Table

from moot.cli.flags import Json
from moot.cli.terminal import err, out, plain, prints_to_stderr, warn
from moot.errors import InputError
from moot.settings import CompareSettings, EvalSettings, GridSettings, ReplaySettings

if TYPE_CHECKING:
    from moot.evaluation.comparison import Comparison
    from moot.evaluation.results import Evaluation

MAX_LISTED = 12

Data = Annotated[str, typer.Argument(help="A benchmark's name, `example`, or a file of questions.")]
Csv = Annotated[Path | None, typer.Option(help="Also write a row for each question to this file.")]


def evaluate(data: Data, as_json: Json = False, csv: Csv = None, **flags: Any) -> None:
    """Evaluate a method on many questions. The same command resumes the run."""
    import moot

    _check_csv(csv, data)
    settings = EvalSettings.parse(flags)
    folder = settings.out or _eval_folder(data, settings)
    with prints_to_stderr():
        found = moot.evaluate(data, **{**settings.given(), "out": folder})
    _show(found, [folder], as_json, csv)


def compare(
    data: Annotated[
        list[str], typer.Argument(help="Questions, as for eval; or the folders of stored runs.")
    ],
    as_json: Json = False,
    csv: Csv = None,
    **flags: Any,
) -> None:
    """Compare methods on the same questions, and with self-consistency at the same cost."""
    import moot
    from moot.evaluation.matched_baselines import stored_runs

    _check_csv(csv, *data)
    settings = CompareSettings.parse(flags)
    if folders := stored_runs(data):
        found = moot.compare(folders, **settings.given())
    elif data[1:]:
        raise InputError("Give one set of questions, or the folders of stored runs.")
    else:
        folders = [settings.out or default_folder(data[0], "compare")]
        with prints_to_stderr():
            found = moot.compare(data[0], **{**settings.given(), "out": folders[0]})
    _show(found, folders, as_json, csv)


def replay(
    run: Annotated[Path, typer.Argument(help="The folder of an evaluation or a comparison.")],
    as_json: Json = False,
    csv: Csv = None,
    **flags: Any,
) -> None:
    """Regrade or re-decide a stored run, with no model. Settings not given keep their values."""
    import moot

    _check_csv(csv)
    settings = ReplaySettings.parse(flags)
    folder = settings.out or _new_replay_folder(run)
    with prints_to_stderr():
        found = moot.replay(run, **{**settings.given(), "out": folder})
    _show(found, [folder], as_json, csv)


def report(
    folders: Annotated[list[Path], typer.Argument(help="One run's folder, or several.")],
    to: Annotated[
        Path | None, typer.Option("--out", help="By default report.html in the first folder.")
    ] = None,
    csv: Csv = None,
) -> None:
    """Write one HTML page that works offline."""
    import moot
    from moot.evaluation.comparison import open_runs

    _check_csv(csv)
    page = moot.write_report(*folders, out=to)
    if csv:
        open_runs(*folders).to_csv(csv)
    out.print(plain(str(page)), soft_wrap=True)


def grid(
    folder: Annotated[
        Path | None, typer.Argument(help="A grid's folder, to print its table with no calls.")
    ] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX, not Markdown.")] = False,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Run the config's [grid] of models, data sets, settings and seeds, and print its table."""
    import moot

    if not folder and not GridSettings.parse(flags).out:
        flags["out"] = default_folder(str(flags.get("config", "")), "grid")
    with prints_to_stderr():
        found = moot.grid(folder, **flags)
    if as_json:
        print(found.model_dump_json())
    else:
        out.print(plain(found.to_latex() if latex else found.to_markdown()), soft_wrap=True, end="")
    for warning in found.warnings:
        warn(warning)
    if not found.finished:
        message = f"{found.folder} is unfinished. The command that began it resumes it."
        err.print(plain(message, "red"), soft_wrap=True)
        raise typer.Exit(1)


def export(
    run: Annotated[Path, typer.Argument(help="An evaluation's folder, made with --keep-prompts.")],
    to: Annotated[
        Path | None, typer.Option("--out", help="By default chats.jsonl in the run's folder.")
    ] = None,
    winning: Annotated[
        str,
        typer.Option(
            metavar="vote|gold",
            help="Take the replies whose answer won the vote, or those that were graded right.",
        ),
    ] = "vote",
    first_round: Annotated[
        bool, typer.Option("--first-round", help="Take only the first round's replies.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a run's winning replies, with their prompts, as chats to fine-tune on."""
    from moot.evaluation.results import Evaluation
    from moot.storage.manifests import MANIFEST, read_run

    if (kind := read_run(run).kind) != "eval":
        inner = sorted(path.parent for path in run.rglob(MANIFEST))
        choices = [str(folder) for folder in inner if read_run(folder).kind == "eval"]
        listing = f", such as: {', '.join(choices[:6])}" if choices else ""
        raise InputError(f"`moot {kind}` made {run}. Export one evaluation's folder{listing}.")
    meaning: Any = winning
    found = Evaluation.open(run).export(to or run / "chats.jsonl", meaning, first_round)
    if as_json:
        print(found.model_dump_json())
    else:
        out.print(plain(found.summary()), soft_wrap=True)


def default_folder(data: str, purpose: str) -> Path:
    return Path("runs", re.sub(r"[^\w.-]+", "-", f"{Path(data).stem}-{Path(purpose).name}"))


def _check_csv(csv: Path | None, *inputs: str) -> None:
    """Check that the CSV file may be written, before any call is paid for."""
    from moot.evaluation.results import TABLE
    from moot.files import refuse_to_replace

    if csv is None:
        return
    refuse_to_replace(csv, TABLE)
    for source in (Path(name).expanduser() for name in inputs):
        if csv.is_file() and source.is_file() and csv.samefile(source):
            raise InputError(f"{csv} holds this command's questions. Choose another name.")


def _eval_folder(data: str, settings: EvalSettings) -> Path:
    """Return the method's default folder, or that of a default CMAD run that can be resumed."""
    from moot.evaluation.evaluate import label_of
    from moot.storage.resume import with_run_defaults

    earlier = default_folder(data, "cmad")
    if settings.implied() and with_run_defaults(settings, earlier).method == "cmad":
        return earlier
    return default_folder(data, label_of(settings))


def _new_replay_folder(run: Path) -> Path:
    """Return the first unused folder of RUN-replay, RUN-replay-2 and so on."""
    from moot.storage.resume import holds_work

    first = f"{run.resolve() if run.name in ('', '..') else run}-replay"
    folders = (Path(first if n == 1 else f"{first}-{n}") for n in itertools.count(1))
    return next(folder for folder in folders if not holds_work(folder))


def _show(
    found: "Evaluation | Comparison", folders: list[Path], as_json: bool, csv: Path | None
) -> None:
    from moot.evaluation.results import Evaluation

    runs = [found] if isinstance(found, Evaluation) else [r for arm in found.arms for r in arm.runs]
    if as_json:
        print(found.model_dump_json())
    else:
        if isinstance(found, Evaluation):
            out.print(plain(_summary(found)), soft_wrap=True)
        else:
            _print_arms(found)
            out.print(plain(found.verdict, "bold"))
            out.print(plain("\n".join(found.findings)))
        where = " ".join(map(str, folders))
        out.print(plain(f"For transcripts and plots: moot report {where}"), soft_wrap=True)
    for warning in found.warnings:
        warn(warning)
    if csv:
        found.to_csv(csv)
    if count := sum(run.n_errors for run in runs):
        first = next(row["error"] for run in runs for row in run.rows() if row["error"])
        advice = "" if first.startswith("Not recorded") else "The same command retries them. "
        message = f"Debates that ended in an error: {count}. {advice}{first}"
        err.print(plain(message, "red"), soft_wrap=True)
        raise typer.Exit(1)


def _summary(found: "Evaluation") -> str:
    accuracy = "not graded" if found.accuracy is None else f"{found.accuracy:.1%}"
    cost = "" if found.cost is None else f", costing {found.cost:.4g}"
    lines = [
        f"Accuracy: {accuracy} ({found.n_correct} of {found.n_graded} graded questions)",
        f"Questions: {found.n}, with no answer: {found.n_unanswered}, errors: {found.n_errors}",
        f"Calls: {found.usage.calls:,}, tokens: {found.usage.total_tokens:,}{cost}",
    ]
    if found.n_deferred:
        kept = "" if found.covered_accuracy is None else f", {found.covered_accuracy:.1%} right"
        lines.insert(1, f"Coverage: {found.coverage:.1%} not deferred{kept}")
    for name, score in list(found.labels.items())[:MAX_LISTED]:
        precision, recall = (
            "-" if s is None else f"{s:.0%}" for s in (score.precision, score.recall)
        )
        lines.append(f"  {name}: precision {precision}, recall {recall} of {score.n}")
    for name, field in list(found.fields.items())[:MAX_LISTED]:
        lines.append(f"  {name}: {field.accuracy:.0%} right of {field.n}")
    if max(len(found.labels), len(found.fields)) > MAX_LISTED:
        lines.append("  The rest are in the report, and in --json.")
    return "\n".join(lines)


def _print_arms(found: "Comparison") -> None:
    """Print the report's table of methods. Columns that do not fit go in a further table."""
    from moot.report.page import BLANK
    from moot.report.tables import arms_table

    arms = arms_table(found)
    rows = [[BLANK if cell is None else str(cell) for cell in row] for row in arms.rows]
    methods, *figures = zip(arms.headers, *rows, strict=True)
    groups = [[methods, figures[0]]]
    for column in figures[1:]:
        if sum(max(map(len, each)) + 2 for each in (*groups[-1], column)) - 2 > out.width:
            groups.append([methods])
        groups[-1].append(column)
    for group in groups:
        headers, *lines = zip(*group, strict=True)
        columns = [Column(header, justify="right", overflow="fold") for header in headers]
        columns[0].justify = "left"
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
        table.pad_edge = False
        for line in lines:
            table.add_row(*map(plain, line))
        out.print(table, "")
    out.print(f"{found.n} questions. Calls and tokens are means for one question.", style="dim")
