"""`moot ask`."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from moot.cli.flags import Json
from moot.cli.terminal import err, out, prints_to_stderr
from moot.errors import InputError
from moot.files import read_text
from moot.records import MAX_QUESTION_CHARS
from moot.settings import Settings


def ask(
    question: Annotated[str, typer.Argument(help="The question, or - to read standard input.")],
    choices: Annotated[
        list[str] | None, typer.Option("--choices", "--choice", help="A choice. Repeat for each.")
    ] = None,
    documents: Annotated[
        list[Path] | None,
        typer.Option("--documents", "--document", help="A text file to show. Repeat for each."),
    ] = None,
    images: Annotated[
        list[str] | None,
        typer.Option(
            "--images", "--image", help="An image or PDF, by path or URL. Repeat for each."
        ),
    ] = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Debate one question, and show the debate as it happens."""
    console = err if as_json else out
    settings = Settings.parse({"stream_tokens": console.is_terminal, **flags})
    given: dict[str, Any] = {
        "question": _read_stdin() if question == "-" else question,
        "choices": choices or [],
        "documents": [read_text(path) for path in documents or []],
    }

    from rich.live import Live

    from moot.api import graph_for
    from moot.bridge import run_sync
    from moot.cli.live import DebateView, show_result
    from moot.graphs.running import refuse_review, result_of, with_images

    refuse_review(settings)
    given |= with_images(given["question"], images or [])
    view = DebateView(console)

    async def debate(graph: Any) -> Any:
        async for mode, chunk in graph.astream(given, stream_mode=["custom", "values"]):
            if mode == "custom":
                view.show(chunk)
            else:
                output = chunk
        return output

    with prints_to_stderr() if as_json else nullcontext():
        graph = graph_for(settings)
        with Live(view, console=console, transient=True, refresh_per_second=4):
            result = result_of(run_sync(debate(graph)), given, settings)
    show_result(console, result)
    if as_json:
        print(json.dumps(result.model_dump()))


def _read_stdin() -> str:
    try:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as stream:
            return stream.read(MAX_QUESTION_CHARS + 1)
    except UnicodeDecodeError:
        raise InputError("Standard input is not UTF-8 text. Save it again as UTF-8.") from None
