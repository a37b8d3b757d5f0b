"""The user's check of a reply."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from moot.errors import InputError
from moot.records import Turn

Check = Callable[[Turn], Any]


async def checked(check: Check, turn: Turn) -> str | None:
    """Why a user's check rejects a reply, if it does. One that it cannot check does not pass."""
    try:
        reason = await asyncio.to_thread(check, turn.model_copy())
        reason = await reason if inspect.isawaitable(reason) else reason
    except Exception as error:  # A user's function may raise anything.
        return f"The check raised {type(error).__name__}: {error}"
    if not isinstance(reason, str | None):
        raise InputError(f"A check returns None, or why the reply is rejected: not {reason!r:.60}.")
    return reason or None
