"""What a debate was asked, and its conversation as a model is shown it. Neither is stored."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from moot.forms import OutputSchema, form_for
from moot.forms.actions import Actions, format_call
from moot.models.attachments import Block, attachments_in, blocks_of, words_in
from moot.models.model import Offer
from moot.runtime.resources import Resources
from moot.runtime.state import Data, DebateState
from moot.settings import MethodSettings

WORDLESS = "(See what is attached.)"
SPEAKERS = {"ai": "Assistant", "tool": "Tool"}


def spoken(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [message for message in messages if message.type != "system"]


def split_at_question(said: Sequence[BaseMessage]) -> tuple[list[BaseMessage], list[BaseMessage]]:
    """What came before the user's last message, and the tool calls and results since, if any."""
    asked = [n for n, message in enumerate(said) if message.type == "human"]
    if not asked or said[-1].type != "tool":
        return list(said), []
    return list(said[: asked[-1]]), list(said[asked[-1] + 1 :])


def as_progress(steps: Sequence[BaseMessage]) -> str:
    """Tool calls and results as text. Each is beside its call, as they return in any order."""
    calls: dict[str | None, str] = {}
    lines = []
    for step in steps:
        if isinstance(step, AIMessage):
            calls |= {call["id"]: format_call(dict(call)) for call in step.tool_calls}
            lines += [f"You said: {step.text}"] if step.text else []
        elif isinstance(step, ToolMessage):
            call = calls.get(step.tool_call_id, step.name or "A tool")
            lines.append(
                f"{call} {'failed' if step.status == 'error' else 'returned'}: {words_in(step)}"
            )
    return "\n".join(lines)


def as_question(message: BaseMessage, before: Sequence[BaseMessage]) -> str:
    words = _placed(message, len(attachments_in(before)) + 1) or words_in(message)
    return WORDLESS if not words.strip() and attachments_in([message]) else words


def as_text(messages: Sequence[BaseMessage]) -> str:
    """A line for each message. Its words are quoted, so that none can pose as another's line."""
    return "\n".join(
        f"{SPEAKERS.get(message.type, 'User')}: {_quoted(_with_calls(message, words))}"
        for message, words in _worded(messages)
    )


def as_messages(messages: Sequence[BaseMessage], text_only: bool) -> list[BaseMessage]:
    """The history, each message in its role. A tool call with no result becomes text."""
    history: list[BaseMessage] = []
    awaited: set[str | None] = set()
    for n, (message, words) in enumerate(_worded(messages), 1):
        if isinstance(message, ToolMessage) and message.tool_call_id in awaited:
            history.append(ToolMessage(words or '""', tool_call_id=message.tool_call_id))
        elif isinstance(message, ToolMessage):
            history.append(HumanMessage(f"Tool: {_quoted(words)}"))
        elif not isinstance(message, AIMessage):
            history.append(HumanMessage(words))
        else:
            awaited = {call["id"] for call in message.tool_calls}
            results = {getattr(one, "tool_call_id", "") for one in messages[n : n + len(awaited)]}
            if text_only or results != awaited:
                awaited, words = set(), _with_calls(message, words)
            history.append(AIMessage(words, tool_calls=message.tool_calls if awaited else []))
    return [message for message in history if message.text or getattr(message, "tool_calls", None)]


def _worded(messages: Sequence[BaseMessage]) -> Iterator[tuple[BaseMessage, str]]:
    """Each message with its words, marked with the numbers of the attachments it brought."""
    first = 1
    for message in messages:
        numbers = range(first, first + len(attachments_in([message])))
        marks = "".join(f" [attachment {n}]" for n in numbers)
        yield message, _placed(message, first) or (words_in(message) + marks).strip()
        first = numbers.stop


def _placed(message: BaseMessage, first: int) -> str | None:
    """Its words with a mark where each attachment stood, unless all stood on one side of them."""
    is_text = [block["type"] == "text" for block in blocks_of(message)]
    is_interleaved = len(list(groupby(is_text))) > 2
    return words_in(message, first) if is_interleaved else None


def split_history(
    said: Sequence[BaseMessage], task: Mapping[str, Any]
) -> tuple[list[BaseMessage], list[BaseMessage]]:
    """The messages before the question, and with actions the tool results that must follow it.

    Shown before it, they would be asked for again.
    """
    before, since = split_at_question(said) if task.get("actions") else (list(said), [])
    if since and as_question(asked := said[len(before)], before).strip() != task["question"]:
        before.append(asked)
    return before, since


def _with_calls(message: BaseMessage, words: str) -> str:
    calls = (format_call(call) for call in getattr(message, "tool_calls", ()))
    return " ".join([words, *calls]).strip()


def _quoted(words: str) -> str:
    return json.dumps(words, ensure_ascii=False)


class Brief:
    """What a debate was asked: its question, conversation, attachments and form of answer."""

    def __init__(self, state: DebateState, settings: MethodSettings, resources: Resources) -> None:
        self._state, self._has_tools, task = state, bool(resources.tools), state["task"]
        own_schema = task.get("output_schema")
        self.schema = OutputSchema.of(own_schema) if own_schema else resources.schema
        self.form = form_for(settings, task["choices"], self.schema, resources.reader)
        self._reader = resources.reader
        self.actions = Actions(task.get("actions", ()), task.get("tool_choice"))

    @cached_property
    def variables(self) -> Data:
        """The variables that every prompt may use."""
        before, since = self._split
        return {
            "conversation": as_text(before),
            "progress": as_progress(since),
            **self._state["task"],
            **self.form.variables(),
            "output_schema": self.schema,
            "reader": self._reader,
            "is_conversation": self.is_conversation,
        }

    @property
    def history(self) -> list[BaseMessage]:
        """The conversation before the question."""
        return self._split[0]

    @property
    def is_conversation(self) -> bool:
        """Whether it came as a message, or with actions. Such a reply may be only chat."""
        is_chat = self.history or (self.messages and not self.attachments)
        return bool(is_chat or self.actions.offered)

    @property
    def messages(self) -> list[BaseMessage]:
        """The conversation, with the message that asked the question if one did."""
        return self._said[: self._state["shown"]]

    @cached_property
    def attachments(self) -> list[Block]:
        return attachments_in(self.messages)

    @property
    def needs_structuring(self) -> bool:
        """Whether the reply must be put into a schema that the agents do not fill in."""
        return bool(self.schema and not self.form.schema)

    @property
    def offer(self) -> Offer:
        """What an agent may reply with. A forced schema would keep it from calling a tool."""
        if self.actions.offered or self._has_tools or not self.form.schema:
            return Offer(self.actions.offered, self.actions.choice)
        return Offer(schema=self.form.schema.json)

    @cached_property
    def _split(self) -> tuple[list[BaseMessage], list[BaseMessage]]:
        recalled = self._said[: self._state["recalled"]]
        return split_history(recalled, self._state["task"])

    @cached_property
    def _said(self) -> list[BaseMessage]:
        return spoken(self._state.get("messages", []))
