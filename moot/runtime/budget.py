"""A debate's budget, and each call's share of it."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from moot.errors import CallError
from moot.records import StopReason, Tokens
from moot.settings import MethodSettings

LEAST_REPLY = 32
"""A call is not made if its reply could not have this many tokens."""


class OverBudgetError(CallError):
    def __init__(self, reason: StopReason) -> None:
        super().__init__(f"{reason} ran out")
        self.reason = reason


@dataclass(frozen=True)
class Allowance:
    """What may still be spent. Parallel calls each get a share, so together they keep to it."""

    calls: float = math.inf
    tokens: float = math.inf
    deadline: float = math.inf

    @classmethod
    def of(cls, settings: MethodSettings, started: float) -> "Allowance":
        return cls(
            settings.budget_calls or math.inf,
            settings.budget_tokens or math.inf,
            started + (settings.budget_seconds or math.inf),
        )

    @property
    def seconds(self) -> float:
        return self.deadline - time.time()

    def less(self, spent: Tokens) -> "Allowance":
        return replace(
            self, calls=self.calls - spent.calls, tokens=self.tokens - spent.total_tokens
        )

    def holding_back(self, share: float) -> "Allowance":
        """Less one call, and a share of the tokens and time, for a step that must come later."""
        seconds = self.seconds * (1 - share)
        return Allowance(self.calls - 1, self.tokens * (1 - share), time.time() + seconds)

    def shared(self, ways: int) -> "Allowance":
        return replace(self, calls=self.calls / ways, tokens=self.tokens / ways)

    def reply_cap(self, prompt_tokens: int, wanted: int | None) -> int | None:
        """The most tokens that a reply to this prompt may have; raises if no call is affordable."""
        if self.calls < 1:
            raise OverBudgetError("budget_calls")
        if self.seconds <= 0:
            raise OverBudgetError("budget_seconds")
        room = self.tokens - prompt_tokens
        if room < min(LEAST_REPLY, wanted or LEAST_REPLY):
            raise OverBudgetError("budget_tokens")
        return wanted if room >= (wanted or math.inf) else int(room)

    @asynccontextmanager
    async def in_time(self) -> AsyncIterator[None]:
        """Cancel whatever is still running at the deadline."""
        try:
            async with asyncio.timeout(self.seconds if self.deadline < math.inf else None):
                yield
        except TimeoutError:
            raise OverBudgetError("budget_seconds") from None
