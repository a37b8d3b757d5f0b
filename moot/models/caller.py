"""The one place that every model call passes through: stored, limited, retried and counted."""

import asyncio
import itertools
import random
import time
from dataclasses import dataclass, field

from langchain_core.runnables import RunnableConfig

from moot.bridge import in_background
from moot.errors import BudgetError, UnreachableError
from moot.models.faults import Fault, diagnose
from moot.models.limiter import Limiter
from moot.models.model import Model, Reply, Request, TokenSink
from moot.models.store import CallStore, SQLiteStore
from moot.records import Tokens
from moot.settings import ExecutionSettings

FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 30.0
LONGEST_RETRY_AFTER = 600.0


@dataclass
class Ceiling:
    """What a whole run may pay for. Stored replies are free."""

    calls: int | None = None
    tokens: int | None = None
    seconds: float | None = None
    started: float = field(default_factory=time.monotonic)

    def reached(self, paid: Tokens, in_flight: int) -> BudgetError | None:
        """The error that stops the run, if it may not start another call."""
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


class Caller:
    def __init__(self, settings: ExecutionSettings, ceiling: Ceiling | None = None) -> None:
        self.settings = settings
        self.store: CallStore | None = SQLiteStore(settings.cache) if settings.cache else None
        self.ceiling = ceiling or Ceiling()
        self.limiter = Limiter(settings.concurrency)
        self.paid = Tokens()
        self._in_flight: set[object] = set()

    async def call(
        self,
        model: Model,
        request: Request,
        config: RunnableConfig,
        on_token: TokenSink | None = None,
    ) -> Reply:
        if self.store and (stored := await self.store.get(model.key(request))):
            if on_token:
                on_token(stored.text)
            return stored
        retries = itertools.count()
        while True:
            refused = set(model.refused)
            outcome = await self._attempt(model, request, config, on_token)
            if isinstance(outcome, Reply):
                return outcome
            if outcome.refused and outcome.refused not in refused:
                model.refused.add(outcome.refused)
            else:
                await asyncio.sleep(self._backoff(model, outcome, next(retries)))

    async def _attempt(
        self, model: Model, request: Request, config: RunnableConfig, on_token: TokenSink | None
    ) -> Reply | Fault:
        async with self.limiter.slot() as ticket:
            await self._stay_under_ceiling()
            self._in_flight.add(attempt := object())
            try:
                async with asyncio.timeout(self.settings.timeout or model.default_timeout):
                    work = model.generate(request, config, on_token)
                    reply = await (work if model.borrowed else in_background(work))
            except Exception as error:
                fault = diagnose(error, model)
                if fault.throttled:
                    self.limiter.throttled(ticket)
                return fault
            finally:
                self._in_flight.discard(attempt)
            model.has_answered = True
            self.limiter.succeeded()
            self.paid.add(reply.tokens)
            if self.store:
                await self.store.put(model.key(request), reply)
            return reply

    async def _stay_under_ceiling(self) -> None:
        while reached := self.ceiling.reached(self.paid, len(self._in_flight)):
            if not self._in_flight:
                raise reached
            await asyncio.sleep(0.05)  # Calls that are paid for may finish and be stored.

    def _backoff(self, model: Model, fault: Fault, retry: int) -> float:
        """Seconds to wait before trying again; raises if the call should not be."""
        # A server that has never answered is more likely mistyped than restarting.
        absent = isinstance(fault.error, UnreachableError) and not model.has_answered
        allowed = min(self.settings.retries, 1) if absent else self.settings.retries
        if not fault.passing or retry >= allowed or (fault.retry_after or 0) > LONGEST_RETRY_AFTER:
            raise fault.error
        backoff = min(LONGEST_BACKOFF, FIRST_BACKOFF * 2.0**retry) * random.uniform(0.5, 1)
        return max(backoff, fault.retry_after or 0)
