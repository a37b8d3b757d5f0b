"""Threads and processes: the event loop that sync callers use, and state that a fork renews."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# Clients with no native async, such as Bedrock's, hold a thread for each call in flight.
# Threads start on demand, so a high ceiling costs nothing.
MAX_THREADS = 1024

_loop: asyncio.AbstractEventLoop | None = None
_starting = threading.Lock()
_orphans: list[asyncio.AbstractEventLoop | None] = []


def background_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            _loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS, "moot"))
            threading.Thread(target=_loop.run_forever, name="moot-loop", daemon=True).start()
        return _loop


def _forget_the_loop() -> None:
    """A forked child has the parent's loop, but not the thread that ran it."""
    global _loop, _starting
    _orphans.append(_loop)  # Collecting it would close a selector that the parent still uses.
    _loop, _starting = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_loop)


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, from any thread and even inside a running event loop.

    On Ctrl-C the coroutine is cancelled, and has cleaned up before the interrupt is raised.
    """
    if threading.current_thread().name == "moot-loop":
        work.close()
        raise RuntimeError("Async code that Moot runs must await `moot.aask`, not call `moot.ask`.")
    ended = threading.Event()

    async def watched() -> T:
        try:
            return await work
        finally:
            ended.set()

    future = asyncio.run_coroutine_threadsafe(watched(), background_loop())
    try:
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        ended.wait(timeout=5)
        raise


async def in_background(work: Coroutine[Any, Any, T]) -> T:
    """Await a coroutine on the background loop, which owns the HTTP clients that Moot makes."""
    loop = background_loop()
    if asyncio.get_running_loop() is loop:
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


class PerProcess(Generic[T]):
    """A value that each process makes for itself, on first use."""

    def __init__(self, make: Callable[[], T], here: T | None = None) -> None:
        self._make = make
        # A child keeps the parent's value, since collecting it could close what they share.
        self._values = {os.getpid(): make() if here is None else here}

    def get(self) -> T:
        if (process := os.getpid()) not in self._values:
            self._values.setdefault(process, self._make())
        return self._values[process]
