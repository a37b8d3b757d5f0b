"""`moot ask`, which shows a debate as it happens."""

import json
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.spinner import Spinner
from rich.text import Text

from moot.cli.flags import Json
from moot.cli.terminal import err, out, plain, prints_to_stderr
from moot.errors import InputError
from moot.files import read_text
from moot.policies.judging import SYNTHESES
from moot.records import MAX_QUESTION_CHARS, Result, Turn
from moot.settings import Settings

COLOURS = ("cyan", "magenta", "yellow", "green", "blue")
DRAFT_LINES = 3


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
    from moot.graphs.running import refuse_review, result_of, with_images

    refuse_review(settings)
    given |= with_images(given["question"], images or [])
    view = _DebateView(console)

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
    _show_result(console, result)
    if as_json:
        print(json.dumps(result.model_dump()))


class _DebateView:
    """A live view that prints finished turns, and the last lines of those in progress."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._drafts: dict[tuple[int, int, int], str] = {}
        self._spinner = Spinner("dots", Text("Working (a local model loads on first use)", "dim"))

    def show(self, event: Any) -> None:
        match event:
            case {"event": "token"}:
                self._drafts[_draft_key(event)] = (
                    self._drafts.get(_draft_key(event), "") + event["text"]
                )
            case {"event": "turn"}:
                self._drafts.pop(_draft_key(event), None)
                self._console.print(_turn_panel(Turn.model_validate(event)))
            case {"event": "strategies", "strategies": strategies}:
                lines = (plain(f"{n}. {text}", _colour(n)) for n, text in enumerate(strategies, 1))
                self._console.print(_panel(Group(*lines), "Strategies"))
            case {"event": "aside", "kind": kind} if kind != "synthesis":  # That is the reply.
                self._console.print(_panel(plain(event["text"]), event["kind"].capitalize()))
            case _:
                return
        self._spinner.update(text=Text("Working", "dim"))

    def __rich__(self) -> RenderableType:
        panels = []
        for (round_, agent, _), draft in sorted(self._drafts.copy().items()):
            lines = plain(draft[-1000:]).wrap(self._console, self._console.width - 4)
            title = f"Round {round_} · Agent {agent}"
            panels.append(_panel(Group(*lines[-DRAFT_LINES:]), title, _colour(agent)))
        return Group(*panels, self._spinner)


def _show_result(console: Console, result: Result) -> None:
    if not all(turn.chosen for turn in result.turns):
        for turns in result.rounds():
            picks = ", ".join(f"agent {turn.agent} kept sample {turn.sample}" for turn in turns)
            console.print(plain(f"Round {turns[0].round}: {picks}", "dim"))
    for note in result.notes:
        console.print(plain(f"Note: {note}", "yellow"))
    for path, field in result.fields.items():
        share = field["agreement"]
        if share < 1 and field.get("voted", True) and not isinstance(field["value"], dict):
            console.print(plain(f"Disputed: {path}, with {share:.0%} behind it", "dim"))
    if result.reply != result.answer and any(one.kind in SYNTHESES for one in result.asides):
        console.print(_panel(plain(result.reply), "Synthesis"))
    answer = "none given" if result.answer is None else result.answer
    console.print(plain(f"Answer: {answer}", "bold"), soft_wrap=True)
    facts = [
        f"Agreement {result.agreement:.0%}" + (", after a tie" if result.tie else ""),
        f"backing {result.backing:.0%}",
        f"stop reason: {result.stop_reason}",
        f"calls: {result.usage.calls}",
        f"tokens: {result.usage.input_tokens:,} in, {result.usage.output_tokens:,} out",
    ]
    if result.confidence is not None:
        deferred = ", deferred" if result.deferred else ""
        facts.insert(0, f"Confidence {result.confidence:.0%}{deferred}")
    if result.spread is not None:
        facts.insert(0, f"Spread {result.spread:g}")
    if result.deferred and result.confidence is None:
        facts.insert(0, "Deferred")
    if result.cost is not None:
        facts.append(f"cost: {result.cost:.3g}")
    console.print(plain(" · ".join(facts), "dim"), soft_wrap=True)


def _turn_panel(turn: Turn) -> Panel:
    title = f"Round {turn.round} · Agent {turn.agent}" + (f" · {turn.role}" if turn.role else "")
    title += f" · sample {turn.sample}" if turn.sample > 1 else ""
    title = f"Escalated to {turn.model}" if turn.escalated else title
    if turn.error:
        return _panel(Text("Abstained: its call failed."), title, "red")
    panel = _panel(plain(turn.text), title, _colour(turn.agent))
    marks = [turn.answer, turn.cut_off and "cut off", turn.shortened and "history shortened"]
    marks.append(None if turn.stated_confidence is None else f"{turn.stated_confidence:.0%} sure")
    marks.append(None if turn.restatement is None else "asked again")
    marks.append(turn.rejected and "casts no vote")
    panel.subtitle = plain(" · ".join(mark for mark in marks if mark), "bold") or None
    panel.subtitle_align = "right"
    return panel


def _panel(body: RenderableType, title: str, colour: str = "dim") -> Panel:
    return Panel(body, title=plain(title), title_align="left", border_style=colour)


def _draft_key(event: Mapping[str, Any]) -> tuple[int, int, int]:
    return event["round"], event["agent"], event["sample"]


def _colour(agent: int) -> str:
    return COLOURS[(agent - 1) % len(COLOURS)]


def _read_stdin() -> str:
    try:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as stream:
            return stream.read(MAX_QUESTION_CHARS + 1)
    except UnicodeDecodeError:
        raise InputError("Standard input is not UTF-8 text. Save it again as UTF-8.") from None
