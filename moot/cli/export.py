"""`moot export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from moot.cli.flags import Json
from moot.cli.terminal import out, plain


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
    from moot.errors import InputError
    from moot.runs.results import Evaluation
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
