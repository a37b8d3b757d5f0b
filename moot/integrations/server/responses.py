"""Writing a chat completion, whole or as a stream of events."""

import json
import time
import uuid
from collections.abc import Iterator
from typing import Any

from moot.integrations.chat import ChatReply
from moot.integrations.server.requests import CompletionRequest

Data = dict[str, Any]
DONE = "data: [DONE]\n\n"


def event(data: Data) -> str:
    return f"data: {json.dumps(data)}\n\n"


class Completion:
    def __init__(self, request: CompletionRequest, notes: list[str]) -> None:
        self._request, self._notes = request, notes
        self._head = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion.chunk" if request.stream else "chat.completion",
            "created": int(time.time()),
            "model": request.model,
        }

    def whole(self, reply: ChatReply) -> Data:
        message: Data = {"role": "assistant", "content": reply.text, "refusal": None}
        if reply.tool_calls:
            message |= {"content": None, "tool_calls": _calls(reply)}
        choice = _choice(reply.finish_reason, message=message)
        return self._head | choice | {"usage": _usage(reply), "moot": self._report(reply)}

    def opening(self) -> Data:
        return self._head | _choice(None, delta={"role": "assistant", "content": ""})

    def chunks(self, piece: str | ChatReply) -> Iterator[Data]:
        if isinstance(piece, str):
            yield self._head | _choice(None, delta={"content": piece})
            return
        for index, call in enumerate(_calls(piece)):
            yield self._head | _choice(None, delta={"tool_calls": [{"index": index, **call}]})
        yield self._head | _choice(piece.finish_reason, delta={}) | {"moot": self._report(piece)}
        if self._request.stream_options.include_usage:
            yield self._head | {"choices": [], "usage": _usage(piece)}

    def _report(self, reply: ChatReply) -> Data:
        return reply.report() | {"notes": [*self._notes, *reply.result.notes]}


def _choice(finish_reason: str | None, **content: Data) -> Data:
    return {"choices": [{"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}]}


def _calls(reply: ChatReply) -> list[Data]:
    return [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"], "arguments": json.dumps(call["args"])},
        }
        for call in reply.tool_calls
    ]


def _usage(reply: ChatReply) -> Data:
    usage = reply.result.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
    }
