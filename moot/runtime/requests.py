"""From a prompt to a request: its sampling, and the cap that the budget allows."""

import math
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool

from moot.errors import ContextOverflowError, InputError
from moot.models import Model, Request, estimate_prompt
from moot.models.offer import Offer
from moot.runtime.budget import Allowance
from moot.settings import MethodSettings, Price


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
    """Raises `CallError` if it fits neither the model's context nor the allowance."""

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
