"""Writing a reply in OpenAI's Responses protocol."""

import itertools
import json
import time
import uuid
from collections.abc import Iterator
from typing import Any

from moot.integrations.chat import ChatReply
from moot.integrations.options import Tool
from moot.integrations.server.errors import ApiError
from moot.integrations.server.requests import ChatRequest
from moot.integrations.server.writer import Data, Writer

BEGUN = {"status": "in_progress"}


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
            **BEGUN,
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
        return "".join(self._more(piece) if isinstance(piece, str) else self._ending(piece))

    def failure(self, error: ApiError) -> str:
        """OpenAI's client raises on an event with an `error`, and others read `response.failed`."""
        failed = {"status": "failed", "error": {"code": "server_error", "message": error.message}}
        return self._event("failed", response=self._head | failed, **error.body())

    def _more(self, text: str) -> Iterator[str]:
        if text:
            yield from self._open_message()
            yield self._event("output_text.delta", **self._place, delta=text, logprobs=[])

    def _open_message(self) -> Iterator[str]:
        if not self._has_text:
            self._has_text = True
            item: Data = {**self._message, **BEGUN, "content": []}
            yield self._event("output_item.added", output_index=0, item=item)
            yield self._event("content_part.added", **self._place, part=_text(""))

    def _ending(self, reply: ChatReply) -> Iterator[str]:
        whole = self.whole(reply)
        for index, item in enumerate(whole["output"]):
            if item["type"] == "message":
                yield from self._open_message()
                yield self._event("output_text.done", **self._place, text=reply.text, logprobs=[])
                yield self._event("content_part.done", **self._place, part=_text(reply.text))
            else:
                place, arguments = {"item_id": item["id"], "output_index": index}, item["arguments"]
                begun = item | BEGUN | {"arguments": ""}
                yield self._event("output_item.added", output_index=index, item=begun)
                yield self._event("function_call_arguments.delta", **place, delta=arguments)
                yield self._event("function_call_arguments.done", **place, arguments=arguments)
            yield self._event("output_item.done", output_index=index, item=item)
        yield self._event(whole["status"], response=whole)

    def _event(self, kind: str, /, **fields: Any) -> str:
        data = {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}
        return f"event: {data['type']}\ndata: {json.dumps(data)}\n\n"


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
