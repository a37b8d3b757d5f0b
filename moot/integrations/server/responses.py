"""OpenAI's Responses protocol, translated to and from Chat Completions."""

import itertools
import json
import time
import uuid
from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field, field_validator

from moot.integrations.chat import ChatReply
from moot.integrations.options import RequestError, ResponseFormat, Tool
from moot.integrations.server.errors import ApiError
from moot.integrations.server.requests import MAX_PARTS, ChatRequest, Message
from moot.integrations.server.writer import Data, Writer

STORED = ("previous_response_id", "conversation", "prompt")
NOTHING_STORED = "This server stores nothing. Send the whole conversation in `input`."
OUTPUT_LOGPROBS = "message.output_text.logprobs"
IN_PROGRESS = {"status": "in_progress"}


class ResponseRequest(ChatRequest):
    messages: list[Message] = Field(
        alias="input", min_length=1, max_length=MAX_PARTS, fail_fast=True
    )
    instructions: str = ""
    max_tokens: int | None = Field(None, alias="max_output_tokens", ge=1)
    response_format: ResponseFormat = Field(ResponseFormat(type="text"), alias="text.format")
    include: list[str] = Field(default_factory=list, fail_fast=True)

    CONVERSATION_FIELD: ClassVar[str] = "input"

    @classmethod
    def _translate(cls, fields: dict[str, Any]) -> list[str]:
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
                return ["The reasoning items in `input` were left out."]
        return []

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
        """Refuse logprobs. Other values concern items that a debate never returns."""
        if OUTPUT_LOGPROBS in wanted:
            raise ValueError(f"A debate cannot give {OUTPUT_LOGPROBS}. Leave it out.")
        return wanted

    def _conversation(self) -> list[Message]:
        if not self.instructions:
            return super()._conversation()
        first = Message.model_validate({"role": "system", "content": self.instructions})
        return [first, *self.messages]


class ResponseWriter(Writer):
    def __init__(self, request: ChatRequest, notes: list[str]) -> None:
        super().__init__(request, notes)
        name = uuid.uuid4().hex
        choice: Any = request.tool_choice
        if isinstance(choice, Tool):
            choice = {"type": "function", "name": choice.function.name}
        self._head: Data = {
            "id": f"resp_{name}",
            "object": "response",
            "created_at": int(time.time()),
            "model": request.model,
            "output": [],
            "error": None,
            "incomplete_details": None,
            "store": False,
            "tools": [{"type": "function", **tool.function.model_dump()} for tool in request.tools],
            "tool_choice": choice,
            "parallel_tool_calls": request.parallel_tool_calls,
            "text": {"format": {"type": request.response_format.type}},
            **IN_PROGRESS,
        }
        if named := request.response_format.json_schema:
            self._head["text"]["format"] |= named.model_dump(by_alias=True)
        self._message = {"id": f"msg_{name}", "type": "message", "role": "assistant"}
        self._place = {"item_id": f"msg_{name}", "output_index": 0, "content_index": 0}
        self._numbers = itertools.count()
        self._has_text = False

    def whole(self, reply: ChatReply) -> Data:
        is_cut_off = reply.finish_reason == "length"
        status = "incomplete" if is_cut_off else "completed"
        message = self._message | {"status": status, "content": [_text(reply.text)]}
        return self._head | {
            "status": status,
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut_off else None,
            "output": list(map(_call, reply.tool_calls)) or [message],
            "usage": _usage(reply),
            "moot": self._report(reply),
        }

    def opening(self) -> str:
        return "".join(
            self._event(kind, response=self._head) for kind in ("created", "in_progress")
        )

    def events(self, piece: str | ChatReply) -> str:
        return "".join(
            self._text_events(piece) if isinstance(piece, str) else self._final_events(piece)
        )

    def failure(self, error: ApiError) -> str:
        """OpenAI's client raises on an event with an `error`, and others read `response.failed`."""
        failed = {"status": "failed", "error": {"code": "server_error", "message": error.message}}
        return self._event("failed", response=self._head | failed, **error.body())

    def _text_events(self, text: str) -> Iterator[str]:
        if text:
            yield from self._open_message()
            yield self._event("output_text.delta", **self._place, delta=text, logprobs=[])

    def _open_message(self) -> Iterator[str]:
        if not self._has_text:
            self._has_text = True
            item: Data = {**self._message, **IN_PROGRESS, "content": []}
            yield self._event("output_item.added", output_index=0, item=item)
            yield self._event("content_part.added", **self._place, part=_text(""))

    def _final_events(self, reply: ChatReply) -> Iterator[str]:
        whole = self.whole(reply)
        for index, item in enumerate(whole["output"]):
            if item["type"] == "message":
                yield from self._open_message()
                yield self._event("output_text.done", **self._place, text=reply.text, logprobs=[])
                yield self._event("content_part.done", **self._place, part=_text(reply.text))
            else:
                place, arguments = {"item_id": item["id"], "output_index": index}, item["arguments"]
                begun = item | IN_PROGRESS | {"arguments": ""}
                yield self._event("output_item.added", output_index=index, item=begun)
                yield self._event("function_call_arguments.delta", **place, delta=arguments)
                yield self._event("function_call_arguments.done", **place, arguments=arguments)
            yield self._event("output_item.done", output_index=index, item=item)
        yield self._event(whole["status"], response=whole)

    def _event(self, kind: str, /, **fields: Any) -> str:
        data = {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}
        return f"event: {data['type']}\ndata: {json.dumps(data)}\n\n"


def _kind(value: Any) -> Any:
    return value.get("type") if isinstance(value, dict) else None


def _nested(value: Any, kind: str) -> Any:
    """Nest an object's fields under the name of its type, as Chat Completions does."""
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


def _text(text: str) -> Data:
    return {"type": "output_text", "text": text, "annotations": []}


def _call(call: Data) -> Data:
    return {
        "type": "function_call",
        "id": f"fc_{call['id'].removeprefix('call_')}",
        "call_id": call["id"],
        "name": call["name"],
        "arguments": json.dumps(call["args"]),
        "status": "completed",
    }


def _usage(reply: ChatReply) -> Data:
    usage = reply.result.usage
    return {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.total_tokens,
    }
