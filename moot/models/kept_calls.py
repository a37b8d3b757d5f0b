"""Record the prompt, thinking and reply of each call in a debate."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.messages.utils import convert_to_openai_messages

from moot.errors import MootError
from moot.models.attachments import attachments_in, words_in
from moot.models.model import Model, Request
from moot.models.replies import Reply

Call = dict[str, Any]
LABELS = ("template", "round", "agent", "sample")
SHORTEST_KEY = 20
"""Shorter secrets are not redacted, since they may be ordinary words such as `Bearer`."""


class NotStoredError(MootError):
    """A call is not in the store, and only stored replies are allowed."""


@dataclass
class CallKeeper:
    """The finished calls of one debate, in the order that they ended."""

    caller: object
    """Only this caller's calls are kept. A tool may run its own debate through another."""
    models: Collection[Model]
    stored_only: bool = False
    calls: list[Call] = field(default_factory=list)

    def add(self, model: Model, request: Request, labels: Mapping[str, Any], reply: Reply) -> None:
        call = {name: labels.get(name) for name in LABELS} | {
            "model": model.name,
            "prompt": _as_text(list(request.messages)),
            "attachments": len(attachments_in(request.messages)),
            "thought": reply.thought,
            "thinking": reply.thinking or None,
            "text": reply.text,
            "tool_calls": [{"name": one["name"], "args": one["args"]} for one in reply.tool_calls],
            **reply.model_dump(include={"cut_off", "input_tokens", "output_tokens"}),
        }
        keys = [key for one in self.models for key in one.secrets if len(key) >= SHORTEST_KEY]
        self.calls.append(_redacted(sorted(keys, key=len, reverse=True), call))


current_keeper: ContextVar[CallKeeper | None] = ContextVar("keeper", default=None)


@contextmanager
def keeping(keeper: CallKeeper) -> Iterator[list[Call]]:
    token = current_keeper.set(keeper)
    try:
        yield keeper.calls
    finally:
        current_keeper.reset(token)


def _as_text(messages: list[BaseMessage]) -> list[dict[str, Any]]:
    """Convert messages to OpenAI's format, with a marker for each attachment.

    An attachment may be megabytes long, or a URL that holds a token.
    """
    plain = [
        message.model_copy(
            update={"content": words_in(message, first=1 + len(attachments_in(messages[:n])))}
        )
        for n, message in enumerate(messages)
    ]
    return convert_to_openai_messages(plain)


def _redacted(keys: list[str], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _redacted(keys, part) for name, part in value.items()}
    if isinstance(value, list):
        return [_redacted(keys, part) for part in value]
    if isinstance(value, str):
        for key in keys:
            value = value.replace(key, "***")
    return value
