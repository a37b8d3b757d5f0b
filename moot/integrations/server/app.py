"""The routes."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from moot.errors import DebateError, unknown
from moot.integrations.chat import Chat, ChatReply
from moot.integrations.server.completions import CompletionRequest, CompletionWriter
from moot.integrations.server.errors import ApiError
from moot.integrations.server.gate import HEALTH, Gate, Uploads
from moot.integrations.server.requests import ChatRequest
from moot.integrations.server.response_requests import ResponseRequest
from moot.integrations.server.responses import ResponseWriter
from moot.integrations.server.writer import Writer
from moot.settings import ServeSettings


def create_app(
    chats: Mapping[str, Chat], settings: ServeSettings, key: str | None, uploads: Uploads
) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(Gate, settings, key, uploads)
    app.add_exception_handler(HTTPException, lambda _, error: ApiError.of(error).response())
    started = int(time.time())

    def chat_named(name: str) -> Chat:
        if name not in chats:
            raise ApiError(
                404, "model_not_found", str(unknown("model", name[:200], chats)), "model"
            )
        return chats[name]

    def described(name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": started, "owned_by": "moot"}

    @app.get(HEALTH)
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/v1/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [described(name) for name in chats]}

    @app.get("/v1/models/{name:path}")
    async def model(name: str) -> dict[str, Any]:
        chat_named(name)
        return described(name)

    @app.post("/v1/chat/completions")
    async def complete(received: Request) -> Response:
        return await answer(await received.body(), CompletionRequest, CompletionWriter)

    @app.post("/v1/responses")
    async def respond(received: Request) -> Response:
        return await answer(await received.body(), ResponseRequest, ResponseWriter)

    async def answer(
        body: bytes, request_class: type[ChatRequest], writer_class: type[Writer]
    ) -> Response:
        # A large body is slow to check, and other debates must go on meanwhile.
        request, messages, notes = await asyncio.to_thread(
            request_class.read, body, settings.max_chat_chars
        )
        chat, writer = chat_named(request.model), writer_class(request, notes)
        if request.stream and request.response_format.output_schema is None:
            pieces = chat.stream(messages, request)
        else:
            reply = await chat.reply(messages, request)
            if request.response_format.output_schema is not None:
                _require_json(reply)
            if not request.stream:
                return Response(json.dumps(writer.whole(reply)), media_type="application/json")
            pieces = _at_once(reply)
        # Until there is something to send, a failure can still have its own status.
        events = _events(writer, await anext(pieces), pieces)
        headers = {"cache-control": "no-cache"}
        return StreamingResponse(events, media_type="text/event-stream", headers=headers)

    return app


def _require_json(reply: ChatReply) -> None:
    """A client that asked for JSON would take any text that it got for JSON."""
    if reply.result.structured is None and not reply.tool_calls:
        raise DebateError(f"No reply fitted response_format. {' '.join(reply.result.notes)}")


async def _at_once(reply: ChatReply) -> AsyncGenerator[str | ChatReply, None]:
    yield reply.text
    yield reply


async def _events(
    writer: Writer, first: str | ChatReply, rest: AsyncGenerator[str | ChatReply, None]
) -> AsyncIterator[str]:
    async with aclosing(rest):
        yield writer.opening() + writer.events(first)
        try:
            async for piece in rest:
                yield writer.events(piece)
        except Exception as error:
            yield writer.failure(ApiError.of(error))
