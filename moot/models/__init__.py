"""Resolve model specs to chat models, and call them with storage, limits and retries."""

from moot.models.caller import Caller, Ceiling
from moot.models.model import Model, Request
from moot.models.providers import resolve
from moot.models.replies import Reply, estimate_prompt
from moot.models.store import CallStore, SQLiteStore

__all__ = [
    "CallStore",
    "Caller",
    "Ceiling",
    "Model",
    "Reply",
    "Request",
    "SQLiteStore",
    "estimate_prompt",
    "resolve",
]
