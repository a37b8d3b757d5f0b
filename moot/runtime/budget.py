"""A debate's budget, each call's share of it, and the request that a share allows."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool

from moot.errors import CallError, ContextOverflowError, InputError
from moot.models import Model, Request, estimate_prompt
from moot.models.model import Offer
from moot.records import StopReason, Tokens, Usage
from moot.settings import MethodSettings, Price

LEAST_REPLY = 32
"""A call is not made if its reply could not have this many tokens."""


def cost_of(usage: Usage, prices: Mapping[str, Price | None]) -> float | None:
    """What the usage cost, or None unless every model that was called has a price."""
    total = 0.0
    for model, tokens in usage.by_model.items():
        if (price := prices.get(model)) is None:
            return None
        total += price.of(tokens.input_tokens, tokens.output_tokens, tokens.cached_tokens)
    return total if usage.by_model else None


class OverBudgetError(CallError):
    def __init__(self, reason: StopReason) -> None:
        super().__init__(f"{reason} ran out")
        self.reason = reason


@dataclass(frozen=True)
class Allowance:
    """What may still be spent. Parallel calls each get a share, so together they keep to it."""

    calls: float = math.inf
    tokens: float = math.inf
    cost: float = math.inf
    deadline: float = math.inf

    @classmethod
    def of(cls, settings: MethodSettings, started: float) -> "Allowance":
        return cls(
            settings.budget_calls or math.inf,
            settings.budget_tokens or math.inf,
            settings.budget_cost or math.inf,
            started + (settings.budget_seconds or math.inf),
        )

    @property
    def seconds(self) -> float:
        return self.deadline - time.time()

    @property
    def counts_tokens(self) -> bool:
        return min(self.tokens, self.cost) < math.inf

    def less(self, spent: Tokens, cost: float) -> "Allowance":
        calls, tokens = self.calls - spent.calls, self.tokens - spent.total_tokens
        return Allowance(calls, tokens, self.cost - cost, self.deadline)

    def holding_back(self, share: float) -> "Allowance":
        """The allowance less one call and a share of the rest, kept for a later step."""
        kept = 1 - share
        deadline = time.time() + self.seconds * kept
        return Allowance(self.calls - 1, self.tokens * kept, self.cost * kept, deadline)

    def shared(self, ways: int, share_of_cost: float) -> "Allowance":
        cost = self.cost * share_of_cost if self.cost < math.inf else math.inf
        return replace(self, calls=self.calls / ways, tokens=self.tokens / ways, cost=cost)

    def room(self, prompt_tokens: int, wanted: int | None, price: Price | None) -> float:
        """The most tokens that a reply to this prompt may have; raises if no call is affordable."""
        if self.calls < 1:
            raise OverBudgetError("budget_calls")
        if self.seconds <= 0:
            raise OverBudgetError("budget_seconds")
        rooms = {
            "budget_tokens": self.tokens - prompt_tokens,
            "budget_cost": self._tokens_for_the_money(prompt_tokens, price),
        }
        for budget, room in rooms.items():
            if room < min(LEAST_REPLY, wanted or LEAST_REPLY):
                raise OverBudgetError(budget)
        return min(rooms.values())

    def _tokens_for_the_money(self, prompt_tokens: int, price: Price | None) -> float:
        if price is None:
            return math.inf
        left = self.cost - price.of(prompt_tokens, 0)
        if not price.output:
            return math.inf if left >= 0 else 0
        return left / price.of(0, 1)

    @asynccontextmanager
    async def in_time(self) -> AsyncIterator[None]:
        """Cancel whatever is still running at the deadline."""
        try:
            async with asyncio.timeout(self.seconds if self.deadline < math.inf else None):
                yield
        except TimeoutError:
            raise OverBudgetError("budget_seconds") from None


def request_for(
    model: Model,
    messages: Sequence[BaseMessage],
    tools: Sequence[BaseTool],
    seed: int,
    settings: MethodSettings,
    allowance: Allowance,
    offer: Offer,
    cap_hosted: bool,
) -> Request:
    """Build a model's request. Raises `CallError` if it exceeds the context or the allowance."""

    def is_set(name: str) -> bool:
        return getattr(model.settings, name) is not None or name in settings.model_fields_set

    def sampling(name: str) -> Any:
        if (own := getattr(model.settings, name)) is not None:
            return None if own == "none" else own
        return getattr(settings, name) if is_set(name) or not model.borrowed else None

    if settings.budget_cost:
        require_price(model)
    wanted, window = sampling("max_tokens"), model.settings.context_window
    is_counted = window or allowance.counts_tokens
    size = estimate_prompt(messages, tools) + offer.tokens if is_counted else 0
    if window and size + (wanted or 0) > window:
        raise ContextOverflowError(f"The prompt and reply exceed {model.name}'s {window} tokens.")
    room = allowance.room(size, wanted, model.settings.price)
    cap = wanted if room >= (wanted or math.inf) else int(room)
    most = 0 if is_set("max_tokens") else min(room, window - size if window else math.inf)
    whole = bool(most and model.remote and not model.borrowed and not cap_hosted)
    temperature = sampling("temperature")
    return Request(messages, seed, temperature, cap, tools, room=most, offer=offer, whole=whole)


def require_price(model: Model) -> Price:
    if model.settings.price is None:
        raise InputError(
            f"budget_cost needs the price of {model.name}. Give it one in a [models.NAME] table."
        )
    return model.settings.price
