"""The server: a graph for each method that is served, the routes, and the socket."""

import asyncio
import json
import os
import signal
import socket
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from moot.errors import DebateError, InputError, unknown
from moot.evaluation.arms import arms_of, settings_of
from moot.graphs import find_method, method_name
from moot.integrations.chat import Chat, ChatReply, warn_of_unused
from moot.integrations.server.completions import CompletionWriter
from moot.integrations.server.errors import ApiError, RedactingCaller, RedactingChat
from moot.integrations.server.gate import HEALTH, Gate, Uploads, is_loopback
from moot.integrations.server.requests import ChatRequest
from moot.integrations.server.responses import ResponseRequest, ResponseWriter
from moot.integrations.server.writer import Writer
from moot.settings import CompareSettings, ServeSettings, Settings


class Service:
    """The HTTP server. Creating one validates the settings and opens the socket."""

    def __init__(self, settings: ServeSettings) -> None:
        key = _key(settings)
        self.chats = _build_chats(settings)
        uploads = Uploads()
        app = _create_app(self.chats, settings, key, uploads)
        self._socket = _listen(settings.host, settings.port)
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")
        self._server = _Server(config, uploads)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.url = f"http://{host}:{self._socket.getsockname()[1]}/v1"

    def run(self) -> None:
        """Serve until `stop`, SIGTERM or Ctrl-C, and then until the running debates have ended."""
        self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    def stop_on_signals(self) -> None:
        """Exit cleanly on SIGTERM and Ctrl-C, which uvicorn raises again after it has drained."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop())


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, uploads: Uploads) -> None:
        super().__init__(config)
        self._uploads = uploads

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._uploads.close()
        await super().shutdown(sockets)


def _build_chats(settings: ServeSettings) -> dict[str, Chat]:
    """Build a chat for each name that a request may give as its `model`."""
    served = _served_settings(settings)
    warn_of_unused(list(served.values()))
    caller = RedactingCaller(settings)
    chats: dict[str, Chat] = {
        name: RedactingChat(each, caller, is_capped=True) for name, each in served.items()
    }
    if list(chats) == ["policy"]:  # Beside other methods, `model` is theirs.
        chats["policy"].resources.refuse_other_models()
    return chats


def _served_settings(settings: ServeSettings) -> dict[str, Settings]:
    alone = Settings.parse(settings.given(Settings))
    if not (settings.methods or settings.arms):
        find_method(alone.method)
        return {method_name(alone.method): alone}
    shared = settings.given(CompareSettings)
    if settings.policy:  # It is served beside the methods, which do not follow it.
        del shared["policy"], shared["method"]
    compared = CompareSettings.parse(shared)
    arms = {label: settings_of(changes, compared) for label, changes in arms_of(compared).items()}
    return {**arms, "policy": alone} if settings.policy else dict(arms)


def _create_app(
    chats: Mapping[str, Chat], settings: ServeSettings, key: str | None, uploads: Uploads
) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(Gate, settings, key, uploads)
    app.add_exception_handler(HTTPException, lambda _, error: ApiError.of(error).response())
    started = int(time.time())

    def chat_named(name: str) -> Chat:
        if name not in chats:
            message = str(unknown("model", name[:200], chats))
            raise ApiError(404, "model_not_found", message, "model")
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
        return await answer(await received.body(), ChatRequest, CompletionWriter)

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
            pieces = _as_stream(reply)
        # Until there is something to send, a failure can still have its own status.
        events = _events(writer, await anext(pieces), pieces)
        headers = {"cache-control": "no-cache"}
        return StreamingResponse(events, media_type="text/event-stream", headers=headers)

    return app


def _require_json(reply: ChatReply) -> None:
    """Fail if no reply fitted the schema, since the client would parse plain text as JSON."""
    if reply.result.structured is None and not reply.tool_calls:
        raise DebateError(f"No reply fitted response_format. {' '.join(reply.result.notes)}")


async def _as_stream(reply: ChatReply) -> AsyncGenerator[str | ChatReply, None]:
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


def _key(settings: ServeSettings) -> str | None:
    variable = settings.serve_key_env
    if key := os.environ.get(variable, "").strip():
        return key
    if not is_loopback(settings.host):
        raise InputError(
            f"To listen on {settings.host}, the server needs a key. Put one in the environment "
            f"variable {variable}."
        )
    if "serve_key_env" in settings.model_fields_set:
        raise InputError("The environment variable that serve_key_env names holds no key.")
    return None


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None
    # asyncio sets this only on sockets that it made. Without it, each response waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
