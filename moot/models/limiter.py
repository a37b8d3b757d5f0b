"""The shared limit on calls in flight."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

FALL = 0.7
RISE = 0.1


@dataclass
class Wait:
    seconds: float = 0.0


_wait: ContextVar[Wait | None] = ContextVar("wait", default=None)


@contextmanager
def time_in_queue() -> Iterator[Wait]:
    """How long the calls made within waited for a slot."""
    token = _wait.set(wait := Wait())
    try:
        yield wait
    finally:
        _wait.reset(token)


async def _queue_for(admitted: Future[None]) -> None:
    began = time.monotonic()
    try:
        await asyncio.wrap_future(admitted)
    finally:
        if wait := _wait.get():
            wait.seconds += time.monotonic() - began


class Limiter:
    """A first-come semaphore for any number of event loops, which narrows when throttled.

    As in TCP, the limit falls by a factor when a server pushes back, and rises in small steps.
    """

    def __init__(self, ceiling: int) -> None:
        self.ceiling = ceiling
        self.limit = float(ceiling)
        self.in_flight = 0
        self.falls = 0
        self._waiting: deque[Future[None]] = deque()
        self._lock = threading.RLock()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[int]:
        """Hold a slot. What it yields is the ticket to give to `throttled`."""
        admitted: Future[None] = Future()
        with self._lock:
            self._waiting.append(admitted)
            self._admit()
        try:
            if not admitted.done():
                await _queue_for(admitted)
            yield self.falls
        finally:
            if not admitted.cancel():
                with self._lock:
                    self.in_flight -= 1
                    self._admit()

    def succeeded(self) -> None:
        self.limit = min(self.ceiling, self.limit + RISE)

    def throttled(self, ticket: int) -> None:
        with self._lock:
            # Calls that were in flight together report one overload, not many.
            if ticket == self.falls:
                self.falls += 1
                self.limit = max(1.0, self.limit * FALL)

    def _admit(self) -> None:
        while self._waiting and self.in_flight < int(self.limit):
            waiter = self._waiting.popleft()
            if waiter.set_running_or_notify_cancel():
                self.in_flight += 1
                waiter.set_result(None)
