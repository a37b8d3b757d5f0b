"""Middleware for authentication, request limits, and cancelling when a client disconnects."""

import asyncio
import ipaddress
import re
import secrets
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from moot.bridge import in_background
from moot.integrations.server.errors import ApiError
from moot.settings import ServeSettings

HEALTH = "/health"
UPLOAD_SECONDS = 60
"""The time allowed for a body to arrive, since it holds a place in the queue meanwhile."""
LOCAL_PAGE = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")

Sender = Callable[[Message], Coroutine[Any, Any, None]]


class Uploads:
    """The deadlines of the request bodies that are still arriving."""

    def __init__(self) -> None:
        self._deadlines: set[asyncio.Timeout] = set()
        self._is_closed = False

    @asynccontextmanager
    async def in_time(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(0 if self._is_closed else UPLOAD_SECONDS) as deadline:
                self._deadlines.add(deadline)
                try:
                    yield
                finally:
                    self._deadlines.remove(deadline)
        except TimeoutError:
            closing = {"connection": "close"}
            if self._is_closed:
                message = "The server is shutting down. Try again."
                raise ApiError(503, "shutting_down", message, headers=closing) from None
            message = f"The body did not arrive within {UPLOAD_SECONDS} seconds."
            raise ApiError(408, "request_timeout", message, headers=closing) from None

    def close(self) -> None:
        """Abort every upload, so that none delays a shutdown."""
        self._is_closed = True
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(0)


class Gate:
    """ASGI middleware that checks a request and reads its whole body before calling the route."""

    def __init__(
        self, app: ASGIApp, settings: ServeSettings, key: str | None, uploads: Uploads
    ) -> None:
        self._app, self._settings, self._key, self._uploads = app, settings, key, uploads
        self._in_progress: set[object] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == HEALTH:
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            self._check_sender(request)
            if request.method == "POST":
                await self._queued(request, send)
            else:
                await self._app(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as error:
            await ApiError.of(error).response()(scope, receive, send)

    def _check_sender(self, request: Request) -> None:
        if self._key is None:
            # A browser lets any site post to loopback, but says which site it is.
            origin = request.headers.get("origin", "")
            if origin.startswith(("http", "null")) and not LOCAL_PAGE.fullmatch(origin):
                raise ApiError(403, "foreign_origin", "A server with no key refuses web pages.")
            return
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(key.strip().encode("latin-1"), self._key.encode())
        if scheme.lower() != "bearer" or not is_right:
            message = "The key is missing or wrong. Send it as Authorization: Bearer KEY."
            raise ApiError(401, "invalid_api_key", message, headers={"www-authenticate": "Bearer"})

    async def _queued(self, request: Request, send: Send) -> None:
        if len(self._in_progress) >= (most := self._settings.max_requests):
            message = f"The server is at its limit of {most:,} requests in progress. Try again."
            raise ApiError(429, "queue_full", message, headers={"retry-after": "1"})
        self._in_progress.add(place := object())

        async def send_and_leave(part: Message) -> None:
            # Before the last part goes out, since a client that has it may ask again at once.
            if part["type"] == "http.response.body" and not part.get("more_body"):
                self._in_progress.discard(place)
            await send(part)

        try:
            await self._while_connected(request, await self._body(request), send_and_leave)
        finally:
            self._in_progress.discard(place)

    async def _body(self, request: Request) -> bytes:
        self._check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        async with self._uploads.in_time():
            async for part in request.stream():
                body += part
                self._check_size(len(body))
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > (most := self._settings.max_body_bytes):
            raise ApiError(413, "body_too_large", f"The body is past the limit of {most:,} bytes.")

    async def _while_connected(self, request: Request, body: bytes, send: Sender) -> None:
        """Run the route, and cancel it if the client disconnects.

        It runs on Moot's background loop, so that no debate blocks the loop that serves sockets.
        """
        loop = asyncio.get_running_loop()

        async def send_from_there(part: Message) -> None:
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(send(part), loop))

        async def route() -> None:
            await self._app(request.scope, received.get, send_from_there)

        received: asyncio.Queue[Message] = asyncio.Queue()
        received.put_nowait({"type": "http.request", "body": body})
        answering = asyncio.ensure_future(in_background(route()))
        leaving = asyncio.ensure_future(request.receive())  # After the body, nothing else comes.
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            answering.cancel()
        await asyncio.wait([answering])
        if not answering.cancelled():
            answering.result()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
