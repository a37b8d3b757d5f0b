"""OpenAI's Chat Completions protocol."""

import json
import time
import uuid
from collections.abc import Iterator

from moot.integrations.chat import ChatReply
from moot.integrations.server.errors import ApiError
from moot.integrations.server.requests import ChatRequest
from moot.integrations.server.writer import Data, Writer

DONE = "data: [DONE]\n\n"


class CompletionWriter(Writer):
    def __init__(self, request: ChatRequest, notes: list[str]) -> None:
        super().__init__(request, notes)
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

    def opening(self) -> str:
        return _event(self._head | _choice(None, delta={"role": "assistant", "content": ""}))

    def events(self, piece: str | ChatReply) -> str:
        return "".join(map(_event, self._chunks(piece))) + ("" if isinstance(piece, str) else DONE)

    def failure(self, error: ApiError) -> str:
        return _event(error.body()) + DONE

    def _chunks(self, piece: str | ChatReply) -> Iterator[Data]:
        if isinstance(piece, str):
            yield self._head | _choice(None, delta={"content": piece})
            return
        for index, call in enumerate(_calls(piece)):
            yield self._head | _choice(None, delta={"tool_calls": [{"index": index, **call}]})
        yield self._head | _choice(piece.finish_reason, delta={}) | {"moot": self._report(piece)}
        if self._request.stream_options.include_usage:
            yield self._head | {"choices": [], "usage": _usage(piece)}


def _event(data: Data) -> str:
    return f"data: {json.dumps(data)}\n\n"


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
