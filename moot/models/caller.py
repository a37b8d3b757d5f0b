"""The one place that every model call passes through: stored, limited, retried and counted."""

import asyncio
import logging
import random
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig

from moot.bridge import PerProcess, in_background
from moot.errors import BudgetError, MootError, UnreachableError
from moot.models.attempts import Attempts
from moot.models.kept_calls import CallKeeper, NotStoredError, current_keeper
from moot.models.model import Model, Request, TokenSink
from moot.models.provider_errors import Fault, diagnose
from moot.models.replies import AbortedError, Reply
from moot.models.store import CallStore, SQLiteStore
from moot.records import Tokens
from moot.settings import ExecutionSettings

LIMIT_FACTOR = 0.7
LIMIT_STEP = 0.1

FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 30.0
LONGEST_RETRY_AFTER = 600.0
PROBE = Request([HumanMessage("Say OK.")], seed=0, max_tokens=16)
"""A tiny request that shows whether the service is down, or only fails on one prompt."""

log = logging.getLogger("moot")


class Caller:
    def __init__(self, settings: ExecutionSettings, ceiling: "Ceiling | None" = None) -> None:
        self.settings = settings
        store = SQLiteStore(settings.cache) if settings.cache else None
        self.store: CallStore | None = store
        self.store_version = store.version if store else None
        self.ceiling = ceiling or Ceiling()
        self.paid = Tokens()
        self._limiter = PerProcess(lambda: Limiter(settings.concurrency))
        self._in_flight: PerProcess[set[object]] = PerProcess(set)

    @property
    def limiter(self) -> "Limiter":
        return self._limiter.get()

    async def call(
        self,
        model: Model,
        request: Request,
        config: RunnableConfig,
        on_token: TokenSink | None = None,
    ) -> Reply:
        keeper = current_keeper.get()
        reply = await self._reply(model, request, config, on_token, keeper)
        if request.embedder:
            await self._embed(reply, model, request, request.embedder)
        if keeper and keeper.caller is self:
            keeper.add(model, request, config.get("metadata", {}), reply)
        return reply

    async def _embed(self, reply: Reply, model: Model, request: Request, embedder: Model) -> None:
        """Have a reply read, unless its hidden state was gathered or stored, and store that."""
        if embedder.space in reply.vectors or reply.tool_calls or not reply.text:
            return
        prompt = request.messages
        if embedder is not model:  # Another's tools and attachments would not suit its template.
            prompt = [HumanMessage(next(m.text for m in reversed(prompt) if m.type == "human"))]
        reply.vectors[str(embedder.space)] = await embedder.read(prompt, reply.text)
        if self.store:
            await self.store.put(model.key(request), reply)

    async def _reply(
        self,
        model: Model,
        request: Request,
        config: RunnableConfig,
        on_token: TokenSink | None,
        keeper: CallKeeper | None,
    ) -> Reply:
        attempts = Attempts(model, request)
        stored = await self.store.get(model.key(request)) if self.store else None
        if stored and (reply := attempts.reuse(stored)):
            if on_token:
                on_token(reply.text)
            return reply
        if keeper and keeper.stored_only:
            raise NotStoredError(f"A call of {model.name} is not in the store.")
        retries, answers = 0, model.health.answers
        while True:
            async with self._slot():
                outcome = await self._attempt(model, attempts.request, config, on_token)
                reply = attempts.after(outcome)
                if reply and not keeper:
                    reply.thinking = ""
                if reply and self.store:
                    await self.store.put(model.key(request), reply)
            if reply:
                return reply
            if isinstance(outcome, Fault) and outcome.retryable:
                await self._back_off(model, outcome, retries, answers)
                retries += 1

    @asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        """Hold a concurrency slot. Raise if the run has reached its ceiling."""
        in_flight = self._in_flight.get()
        async with self.limiter.slot():
            while reached := self.ceiling.reached(self.paid, len(in_flight)):
                if not in_flight:
                    raise reached
                await asyncio.sleep(0.05)  # Calls that are paid for may finish and be stored.
            yield

    async def _attempt(
        self, model: Model, request: Request, config: RunnableConfig, on_token: TokenSink | None
    ) -> Reply | Fault:
        in_flight, ticket = self._in_flight.get(), self.limiter.falls
        in_flight.add(attempt := object())
        try:
            async with asyncio.timeout(self.settings.timeout or model.default_timeout):
                work = model.generate(request, config, on_token)
                reply = await (work if model.borrowed else in_background(work))
        except Exception as error:
            fault = diagnose(error, model)
            if fault.throttled:
                self.limiter.throttled(ticket)
            if isinstance(error, AbortedError):
                self.paid.add(error.tokens)
            return fault
        finally:
            in_flight.discard(attempt)
        model.health.answered()
        self.limiter.succeeded()
        self.paid.add(reply.tokens)
        return reply

    async def _back_off(self, model: Model, fault: Fault, retry: int, answers: int) -> None:
        """Wait before a retry, or raise. `answers` is the model's count when the call began."""
        health, asked = model.health, fault.retry_after or 0
        if asked > LONGEST_RETRY_AFTER:
            raise _outage(model, f"It asks for a wait of {asked / 60:,.0f} minutes.", fault)
        # A server that has never answered is more likely mistyped than restarting.
        never_answered = isinstance(fault.error, UnreachableError) and not health.answers
        spent = retry >= (
            min(self.settings.retries, 1) if never_answered else self.settings.retries
        )
        if (spent or health.is_down) and await self._is_down(model, fault, answers):
            raise _outage(model, "Every call to it is failing.", fault)
        if spent:
            raise fault.error
        backoff = min(LONGEST_BACKOFF, FIRST_BACKOFF * 2.0**retry) * random.uniform(0.5, 1)
        wait = max(backoff, asked)
        log.info("%s Retry %d follows in %.1f s.", fault.error, retry + 1, wait)
        await asyncio.sleep(wait)

    async def _is_down(self, model: Model, fault: Fault, answers: int) -> bool:
        if isinstance(fault.error, UnreachableError):
            return True
        if not model.remote or isinstance(fault.error, AbortedError):
            return False
        if fault.throttled:
            return model.health.answers == answers
        probe = replace(PROBE, without=model.refusals.refused)
        async with self._slot():
            outcome = await self._attempt(model, probe, {"callbacks": []}, None)
        if isinstance(outcome, Reply) or isinstance(outcome.error, AbortedError):
            return False
        return outcome.retryable


@dataclass
class Ceiling:
    """Limits on a whole run's calls, tokens and time. Stored replies do not count."""

    calls: int | None = None
    tokens: int | None = None
    seconds: float | None = None
    started: float = field(default_factory=time.monotonic)

    def reached(self, paid: Tokens, in_flight: int) -> BudgetError | None:
        """Return the error that stops the run, if it may not start another call."""
        spent = {
            "calls": paid.calls + in_flight,
            "tokens": paid.total_tokens,
            "seconds": time.monotonic() - self.started,
        }
        for unit, amount in spent.items():
            if (most := getattr(self, unit)) is not None and amount >= most:
                return BudgetError(
                    f"Stopped at the run's ceiling of {most:,} {unit}. The same command resumes it."
                )
        return None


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
        self.limit = min(self.ceiling, self.limit + LIMIT_STEP)

    def throttled(self, ticket: int) -> None:
        with self._lock:
            # Calls that were in flight together report one overload, not many.
            if ticket == self.falls:
                self.falls += 1
                self.limit = max(1.0, self.limit * LIMIT_FACTOR)

    def _admit(self) -> None:
        while self._waiting and self.in_flight < int(self.limit):
            waiter = self._waiting.popleft()
            if waiter.set_running_or_notify_cancel():
                self.in_flight += 1
                waiter.set_result(None)


@dataclass
class Wait:
    seconds: float = 0.0


_wait: ContextVar[Wait | None] = ContextVar("wait", default=None)


@contextmanager
def time_in_queue() -> Iterator[Wait]:
    """Measure how long the calls made in this block wait for a slot."""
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


def _outage(model: Model, symptom: str, fault: Fault) -> MootError:
    model.health.went_down()
    if isinstance(fault.error, UnreachableError):
        return fault.error
    return UnreachableError(f"{model.name} is unavailable. {symptom} {fault.error}")
