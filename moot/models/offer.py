"""What a request lets a model reply with, besides text."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage

from moot.models.replies import estimate_tokens


@dataclass(frozen=True)
class Offer:
    actions: Sequence[Mapping[str, Any]] = ()
    """Tools in OpenAI's format."""
    choice: str | None = None
    """The one that must be called, or "any"."""
    schema: Mapping[str, Any] | None = None
    """What the reply should follow, by the provider's structured output if it has one."""

    def __bool__(self) -> bool:
        return bool(self.actions or self.schema)

    @property
    def options(self) -> list[str]:
        """What a service may refuse of it. Replies are checked, so a call can do without these."""
        return ["tool_choice"] * bool(self.choice) + ["response_format"] * bool(self.schema)

    @property
    def tokens(self) -> int:
        return estimate_tokens(json.dumps([self.actions, self.schema])) if self else 0


def schema_as_tool(offer: Offer) -> dict[str, Any]:
    function = {"name": "reply", "description": "Give your reply.", "parameters": offer.schema}
    return {"type": "function", "function": function}


def as_text_reply(message: AIMessage) -> AIMessage:
    """An object that came as a call of that tool."""
    if not message.tool_calls:
        return message
    text = json.dumps(message.tool_calls[-1]["args"], ensure_ascii=False)
    return message.model_copy(update={"content": text, "tool_calls": []})


def with_garbled_calls(message: AIMessage) -> AIMessage:
    """A call whose arguments are not JSON is still a call: it must not pass for a text reply."""
    garbled = [
        {"name": call["name"] or "", "args": call["args"], "id": call["id"]}
        for call in message.invalid_tool_calls
    ]
    return message.model_copy(update={"tool_calls": [*message.tool_calls, *garbled]})
