"""Reading a request in OpenAI's Responses protocol, by putting it in a chat completion's terms."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field, field_validator

from moot.integrations.options import RequestError, ResponseFormat
from moot.integrations.server.requests import MOST_PARTS, ChatRequest, Message

STORED = ("previous_response_id", "conversation", "prompt")
NOTHING_STORED = "This server stores nothing. Send the whole conversation in `input`."
OUTPUT_LOGPROBS = "message.output_text.logprobs"


class ResponseRequest(ChatRequest):
    messages: list[Message] = Field(
        alias="input", min_length=1, max_length=MOST_PARTS, fail_fast=True
    )
    instructions: str = ""
    max_tokens: int | None = Field(None, alias="max_output_tokens", ge=1)
    response_format: ResponseFormat = Field(ResponseFormat(type="text"), alias="text.format")
    include: list[str] = Field(default_factory=list, fail_fast=True)

    CONVERSATION_FIELD: ClassVar[str] = "input"

    @classmethod
    def _in_common_form(cls, sent: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        fields = dict(sent)
        for name in STORED:
            if fields.get(name) is not None:
                raise RequestError(name, NOTHING_STORED)
        if isinstance(text := fields.get("text"), dict):
            fields |= {"text": None, "verbosity": text.get("verbosity")}
            fields["text.format"] = _nested(text.get("format"), "json_schema")
        items = fields.get("input")
        if not items and (instructions := fields.pop("instructions", None)):
            fields["input"] = [{"role": "system", "content": instructions}]
        elif isinstance(items, str):
            fields["input"] = [{"role": "user", "content": items}]
        elif isinstance(items, list):
            fields["input"] = [item for item in items if _kind(item) != "reasoning"]
            if len(fields["input"]) < len(items):
                return fields, ["The reasoning items in `input` were left out."]
        return fields, []

    @field_validator("messages", mode="before")
    @classmethod
    def _as_messages(cls, items: Any) -> Any:
        return list(map(_as_message, items)) if isinstance(items, list) else items

    @field_validator("tools", mode="before")
    @classmethod
    def _as_tools(cls, tools: Any) -> Any:
        return [_nested(tool, "function") for tool in tools] if isinstance(tools, list) else tools

    @field_validator("tool_choice", mode="before")
    @classmethod
    def _as_choice(cls, choice: Any) -> Any:
        if _kind(choice) == "allowed_tools":
            return _nested(choice | {"tools": cls._as_tools(choice.get("tools"))}, "allowed_tools")
        return _nested(choice, "function")

    @field_validator("include")
    @classmethod
    def _no_logprobs(cls, wanted: list[str]) -> list[str]:
        """The rest are parts of items that a debate never gives."""
        if OUTPUT_LOGPROBS in wanted:
            raise ValueError(f"A debate cannot give {OUTPUT_LOGPROBS}. Leave it out.")
        return wanted

    def _conversation(self) -> list[Message]:
        if not self.instructions:
            return super()._conversation()
        first = Message.model_validate({"role": "system", "content": self.instructions})
        return [first, *self.messages]


def _kind(value: Any) -> Any:
    return value.get("type") if isinstance(value, dict) else None


def _nested(value: Any, kind: str) -> Any:
    """A chat completion puts an object's fields under the name of its type."""
    return {"type": kind, kind: value} if _kind(value) == kind else value


def _as_message(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    kind = item.get("type") or (
        "message" if "role" in item or "id" not in item else "item_reference"
    )
    if kind == "message":
        return {"role": item.get("role"), "content": _as_content(item.get("content"))}
    if kind == "function_call":
        return {"role": "assistant", "tool_calls": [{"id": item.get("call_id"), "function": item}]}
    if kind == "function_call_output":
        content = _as_content(item.get("output"))
        return {"role": "tool", "tool_call_id": item.get("call_id"), "content": content}
    if kind == "item_reference":
        raise ValueError(f"{NOTHING_STORED} Most clients do so if `store` is false.")
    raise ValueError(
        f"An item is a message, a function_call or a function_call_output, not {kind!r:.60}."
    )


def _as_content(content: Any) -> Any:
    return list(map(_as_part, content)) if isinstance(content, list) else content


def _as_part(part: Any) -> Any:
    kind = _kind(part)
    if kind in ("input_text", "output_text"):
        return {"type": "text", "text": part.get("text")}
    if kind == "input_image":
        image = {"url": part.get("image_url"), "detail": part.get("detail") or "auto"}
        return {"type": "image_url", "image_url": image}
    if kind == "input_file":
        names = ("file_data", "filename", "file_id", "file_url")
        return {"type": "file", "file": {name: part[name] for name in names if part.get(name)}}
    return part
