"""Telling what a failed call means, whichever client raised it."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from langchain_core import exceptions as langchain

from moot.errors import (
    CallError,
    ContextOverflowError,
    ModelSetupError,
    MootError,
    UnreachableError,
)
from moot.models.model import Model

TOO_LONG = re.compile(
    r"context[ _](length|window|size)|(prompt|input) is too long|too many (input )?tokens"
    r"|maximum model length",
    re.IGNORECASE,
)
BAD_KEY = re.compile(r"(invalid|incorrect) api.key|api.key (is )?(not valid|invalid)", re.I)
BAD_MODEL = re.compile(
    r"(invalid|unknown|not a valid) model|model( identifier| name)? (is invalid|not found)"
    r"|model\b.{0,80} does not exist|inference profile",
    re.IGNORECASE,
)
MODERATED = re.compile(r"moderation|flagged|content.(policy|filter)|guardrail", re.IGNORECASE)
UNSUPPORTED = re.compile(r"unsupported|not support|unrecognized|unknown|not permitted", re.I)
PARAMETERS = re.compile(r"\b(temperature|top_p|seed|max_tokens|max_completion_tokens)\b")
NO_CONNECTION = re.compile(r"ConnectError|ConnectTimeout|ConnectionRefused|EndpointConnection")
BROKEN_CONNECTION = re.compile(r"Connection|Timeout|Protocol|ReadError|WriteError|Incomplete")


@dataclass(frozen=True)
class Fault:
    error: MootError
    """What to raise if the call is not tried again."""
    passing: bool = False
    throttled: bool = False
    retry_after: float | None = None
    refused: str | None = None
    """A sampling parameter that the server does not take."""


def diagnose(error: Exception, model: Model) -> Fault:
    if isinstance(error, MootError):
        return Fault(error)
    status, headers = _response(error)
    kinds = " ".join(type(cause).__name__ for cause in _causes(error))
    detail = " ".join(str(error).split()) or type(error).__name__
    if model.secret:
        detail = detail.replace(model.secret, "***")
    where = f"{model.name} at {model.address}" if model.address else model.name
    failed = CallError(f"{where} failed: {detail[:400]}")

    def setup(fix: str) -> Fault:
        return Fault(ModelSetupError(f"{where} refused the call. {fix} It said: {detail[:400]}"))

    forbidden = status == 403 and not model.has_answered and not MODERATED.search(detail)
    bad_key = status == 401 or (status == 400 and BAD_KEY.search(detail))
    if forbidden or bad_key or re.search("NoCredentials|Authentication|ExpiredToken", kinds):
        return setup("Check its key or credentials.")
    if status == 400 and "chat template" in detail.lower():
        return setup(
            "Give a base model a chat_template, and start vLLM with --trust-request-chat-template."
        )
    if status == 404 or (status in (400, 422) and BAD_MODEL.search(detail)):
        return setup("Check the model's name, and the address: most end in /v1.")
    if status == 402 or "insufficient_quota" in detail:
        return setup("Check the account's billing.")
    if status == 429:
        return Fault(failed, passing=True, throttled=True, retry_after=_retry_after(headers))
    if (
        isinstance(error, langchain.ContextOverflowError)
        or TOO_LONG.search(detail)
        or status == 413
    ):
        return Fault(ContextOverflowError(f"The prompt is too long for {where}: {detail[:400]}"))
    if status in (400, 422) and UNSUPPORTED.search(detail) and (named := PARAMETERS.search(detail)):
        return Fault(failed, refused=named[1])
    if status is not None and status >= 400:
        passing = status >= 500 or status in (408, 409)
        return Fault(failed, passing=passing, retry_after=_retry_after(headers))
    if NO_CONNECTION.search(kinds):
        message = f"Cannot reach {where}. Start the server, or correct --base-url."
        return Fault(UnreachableError(message), passing=True)
    if type(error) is TimeoutError:
        return Fault(CallError(f"{where} did not answer in time. Raise --timeout."), passing=True)
    passing = bool(BROKEN_CONNECTION.search(kinds) or getattr(error, "is_retryable", False))
    return Fault(failed, passing=passing)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is not None:
            yield error
            error = error.__cause__


def _response(error: Exception) -> tuple[int | None, Mapping[str, str]]:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        metadata = response.get("ResponseMetadata", {})
        return metadata.get("HTTPStatusCode"), metadata.get("HTTPHeaders", {})
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    return status if isinstance(status, int) else None, getattr(response, "headers", {})


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Retry-After is a number of seconds or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
