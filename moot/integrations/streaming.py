"""Handing on a reply's text as it is written, from a debate that runs apart from its caller."""

import asyncio
import contextvars
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator, Sequence
from typing import Any, TypeVar

from moot.bridge import run_sync
from moot.errors import DebateError

T = TypeVar("T")


def before_stop(text: str, stop: Sequence[str]) -> str:
    return text[: min((text.index(mark) for mark in stop if mark in text), default=None)]


class Draft:
    """A reply in the writing. What might yet be trimmed from it is held back."""

    def __init__(self, stop: Sequence[str], send: Callable[[str], None]) -> None:
        self._stop, self._send = stop, send
        self._written = self._sent = ""

    def follow(self, event: Any) -> None:
        """Take in an event of the graph's `custom` stream."""
        kind = event.get("event") if isinstance(event, dict) else None
        if kind == "reply_restart":
            self._written = ""
        elif kind == "reply_token":
            self.add(event["text"])

    def add(self, token: str) -> None:
        self._written = (self._written + token).lstrip()
        text = before_stop(self._written, self._stop)
        starts = (mark[:size] for mark in self._stop for size in range(1, len(mark)))
        held = max((len(start) for start in starts if text.endswith(start)), default=0)
        self._send_up_to(text[: len(text) - held].rstrip())

    def finish(self, reply: str) -> None:
        if not reply.startswith(self._sent):
            raise DebateError(
                "The call that was writing this reply failed partway, so the text so far is not "
                "the debate's reply. Ask again."
            )
        self._send_up_to(reply)

    def _send_up_to(self, text: str) -> None:
        if text.startswith(self._sent) and text != self._sent:
            self._send(text[len(self._sent) :])
            self._sent = text


def apart(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """A task that cannot see the graph around it, whose streams and checkpoints it would join."""
    return asyncio.create_task(work, context=contextvars.Context())


async def pieces_of(
    write: Callable[[Callable[[str], None]], Coroutine[Any, Any, T]],
) -> AsyncGenerator[str | T, None]:
    """Each text that `write` sends, and then what it returns. Closing this cancels it."""
    pieces: asyncio.Queue[str | None] = asyncio.Queue()
    writing = apart(write(pieces.put_nowait))
    writing.add_done_callback(lambda _: pieces.put_nowait(None))
    try:
        while (piece := await pieces.get()) is not None:
            yield piece
        yield writing.result()
    finally:
        writing.cancel()


def iterate_sync(items: AsyncGenerator[T, None]) -> Iterator[T]:
    async def following() -> T | None:
        return await anext(items, None)

    try:
        while (item := run_sync(following())) is not None:
            yield item
    finally:
        run_sync(items.aclose())
