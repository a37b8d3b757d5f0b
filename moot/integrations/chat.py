"""Run one debate for each chat request, for both `moot.as_model` and `moot serve`."""

import asyncio
import contextvars
import json
import secrets
import uuid
import warnings
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage

from moot.errors import DebateError
from moot.graphs import compile_graph, method_name
from moot.graphs.running import refuse_review, result_of
from moot.graphs.unused import ignored, warnings_for
from moot.integrations.options import Options
from moot.integrations.small_talk import allow_small_talk
from moot.models import Caller
from moot.records import Result
from moot.runtime.tuned_policy import resources_of
from moot.settings import MethodSettings, Settings

T = TypeVar("T")

SAMPLING = {"temperature", "max_tokens", "seed"}
REPORTED = {
    *("answer", "agreement", "backing", "votes", "tie", "confidence", "deferred", "fields"),
    *("spread", "stop_reason", "structured", "notes", "usage", "cost"),
}
"""The keys of the result that go with a reply."""


@dataclass(frozen=True)
class ChatReply:
    text: str
    tool_calls: list[dict[str, Any]]
    finish_reason: str
    result: Result

    def report(self) -> dict[str, Any]:
        return self.result.model_dump(mode="json", include=REPORTED)


class Chat:
    """A compiled graph that answers chats. With `is_capped`, no request can raise max_tokens."""

    def __init__(
        self, settings: Settings, caller: Caller | None = None, is_capped: bool = False
    ) -> None:
        refuse_review(settings)
        self.id, self.name = uuid.uuid4().hex, method_name(settings.method)
        self.resources = resources_of(allow_small_talk(settings), caller)
        self._graph = compile_graph(self.resources, checkpointer=False)
        self._is_capped = is_capped

    async def reply(self, messages: Sequence[BaseMessage], options: Options) -> ChatReply:
        return await _isolated_task(self._reply(messages, options, send=None))

    async def stream(
        self, messages: Sequence[BaseMessage], options: Options
    ) -> AsyncGenerator[str | ChatReply, None]:
        """Yield the reply's text in pieces, then the whole. Closing this cancels the debate."""
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        debate = _isolated_task(self._reply(messages, options, pieces.put_nowait))
        debate.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while (piece := await pieces.get()) is not None:
                yield piece
            yield debate.result()
        finally:
            debate.cancel()

    async def _reply(
        self, messages: Sequence[BaseMessage], options: Options, send: Callable[[str], None] | None
    ) -> ChatReply:
        given = {"messages": list(messages), **options.graph_input()}
        context, notes = self._sampling(options)
        has_schema = "output_schema" in given or self.resources.schema is not None
        if context is not None and self.resources.settings.vote == "fields" and not has_schema:
            context["vote"] = "majority"
        draft = Draft(options.stop, send) if send else None
        output: Any = {}
        events = self._graph.astream(given, context=context, stream_mode=["custom", "values"])
        async for mode, event in events:
            if mode == "values":
                output = event
            elif draft and not has_schema:
                draft.follow(event)
        result = result_of(output, {"question": ""}, self.resources.settings)
        result.notes = [*notes, *result.notes]
        last = (output.get("messages") or [None])[-1]
        is_cut_off = getattr(last, "response_metadata", {}).get("finish_reason") == "length"
        reply = _chat_reply(result, options, is_cut_off)
        if draft:
            draft.finish(reply.text)
        return reply

    def _sampling(self, options: Options) -> tuple[dict[str, Any] | None, list[str]]:
        """Return the request's graph context, and a note for each value that is overruled."""
        asked, notes = options.model_dump(include=SAMPLING, exclude_none=True), []
        if not issubclass(self._graph.context_schema or object, MethodSettings):
            return None, [f"{name} was ignored, since this graph takes none." for name in asked]
        given, most = self.resources.settings.given(), self.resources.settings.max_tokens
        if "seed" not in given:  # Or asking again would give the same reply.
            asked.setdefault("seed", secrets.randbits(31))
        if self._is_capped and "max_tokens" in given and asked.get("max_tokens", 0) > most:
            notes.append(f"max_tokens was lowered to the server's limit of {most:,}.")
            del asked["max_tokens"]
        for name in sorted(asked.keys() - {"seed"}):
            for model in self.resources.models.values():
                if (own := getattr(model.settings, name)) not in (None, asked[name]):
                    notes.append(f"{model.name} kept the {name} in its table, which is {own}.")
        return asked, notes


class Draft:
    """Streams a reply, holding back trailing spaces and what may start a stop sequence."""

    def __init__(self, stop: Sequence[str], send: Callable[[str], None]) -> None:
        self._stop, self._send = stop, send
        self._written = self._sent = ""

    def follow(self, event: Any) -> None:
        """Take in an event of the graph's `custom` stream."""
        kind = event.get("event") if isinstance(event, dict) else None
        if kind == "reply_restart":
            self._written = ""
        elif kind == "reply_token":
            self.add(event["text"])

    def add(self, token: str) -> None:
        self._written = (self._written + token).lstrip()
        text = before_stop(self._written, self._stop)
        starts = (mark[:size] for mark in self._stop for size in range(1, len(mark)))
        held = max((len(start) for start in starts if text.endswith(start)), default=0)
        self._send_up_to(text[: len(text) - held].rstrip())

    def finish(self, reply: str) -> None:
        if not reply.startswith(self._sent):
            raise DebateError(
                "The call that was writing this reply failed partway, so the text so far is not "
                "the debate's reply. Ask again."
            )
        self._send_up_to(reply)

    def _send_up_to(self, text: str) -> None:
        if text.startswith(self._sent) and text != self._sent:
            self._send(text[len(self._sent) :])
            self._sent = text


def warn_of_unused(served: Sequence[Settings]) -> None:
    """Warn of settings that no served method uses. Any request's schema may need `judge`."""
    first, *others = (ignored(each, each.given().keys() - {"judge"}) for each in served)
    by_all = {name: why for name, why in first.items() if all(name in each for each in others)}
    for warning in warnings_for(by_all):
        warnings.warn(warning, stacklevel=1)


def before_stop(text: str, stop: Sequence[str]) -> str:
    return text[: min((text.index(mark) for mark in stop if mark in text), default=None)]


def _isolated_task(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task in an empty context, so it joins no outer graph's streams or checkpoints."""
    return asyncio.create_task(work, context=contextvars.Context())


def _chat_reply(result: Result, options: Options, is_cut_off: bool) -> ChatReply:
    """Turn a result into a reply, applying the request's tool options and stop sequences."""
    if calls := list(result.tool_calls):
        if len(calls) > 1 and not options.parallel_tool_calls:
            result.notes.append(f"The agents chose {len(calls)} calls. Only the first is given.")
            del calls[1:]
        return ChatReply("", calls, "tool_calls", result)
    if options.tool_choice not in ("auto", "none"):
        raise DebateError(f"No agent made a call that tool_choice allows. {' '.join(result.notes)}")
    if result.structured is not None:
        whole = json.dumps(result.structured, ensure_ascii=False)
        if before_stop(whole, options.stop) != whole:
            result.notes.append("`stop` was ignored, since it would have broken the JSON.")
        return ChatReply(whole, [], "stop", result)
    text = before_stop(result.reply, options.stop)
    is_cut_off = text == result.reply and (is_cut_off or _all_cut_off(result))
    return ChatReply(text, [], "length" if is_cut_off else "stop", result)


def _all_cut_off(result: Result) -> bool:
    replies = [turn for turn in result.turns if not turn.error]
    return result.answer is None and bool(replies) and all(turn.cut_off for turn in replies)
