"""Classify a provider's error, whichever client raised it."""

import json
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from langchain_core.exceptions import ContextOverflowError as LangChainOverflowError

from moot.errors import (
    CallError,
    ContextOverflowError,
    FilteredError,
    ModelSetupError,
    MootError,
    UnreachableError,
)
from moot.models import services
from moot.models.model import Model
from moot.models.redaction import redact
from moot.models.refused_parameters import named_in
from moot.models.replies import AbortedError

LONGEST_DETAIL = 400


@dataclass(frozen=True)
class Fault:
    error: MootError
    """What to raise if the call is not tried again."""
    retryable: bool = False
    throttled: bool = False
    retry_after: float | None = None
    rejection: str | None = None
    """What the service said, if it might take the request in a plainer form."""


def diagnose(error: Exception, model: Model) -> Fault:
    """Decide whether an error calls for a retry, a plainer request or a failure."""
    if isinstance(error, MootError):
        return Fault(error, retryable=isinstance(error, AbortedError))
    parsed = _ParsedError.of(error)
    status, text, where = parsed.status, parsed.text, model.where
    detail = redact(text, model.secrets)[:LONGEST_DETAIL]
    failed = CallError(f"{where} failed: {detail}")
    too_long = ContextOverflowError(f"The prompt is too long for {where}: {detail}")
    says_too_long = isinstance(error, LangChainOverflowError) or services.TOO_LONG.search(text)

    if fix := _setup_fix(parsed, model):
        refused = ModelSetupError(f"{where} refused the call. {fix} It said: {detail}")
        if status in (400, 422) and services.BAD_MODEL.search(text) and named_in(text):
            return Fault(refused, rejection=text)  # The fault may lie with an option instead.
        return Fault(refused)
    if status == 429 and not services.NEVER_FITS.search(text):
        return Fault(failed, retryable=True, throttled=True, retry_after=parsed.retry_after)
    filter_words = services.FILTERED if status in (400, 403, 422, 451) else services.FILTERED_REPLY
    if filter_words.search(text) and not says_too_long:
        return Fault(FilteredError(f"The content filter of {where} blocked this: {detail}"))
    if status and (status >= 500 or status in (408, 409, 424)):
        # Some servers crash on a long prompt. That is believed only once the retries are spent.
        crashed = status == 500 and says_too_long and not services.BUSY.search(text)
        return Fault(
            too_long if crashed else failed, retryable=True, retry_after=parsed.retry_after
        )
    if says_too_long or status in (413, 429):
        return Fault(too_long)
    if status in (400, 422) or (status is None and services.UNSENT_PARAMETER.search(text)):
        return Fault(failed, rejection=text)
    if status is not None and status >= 400:
        return Fault(failed)
    if services.NO_CONNECTION.search(parsed.class_names):
        message = f"Cannot reach {where}. Start the server, or correct --base-url."
        return Fault(UnreachableError(message), retryable=True)
    if type(error) is TimeoutError:
        return Fault(CallError(f"{where} did not answer in time. Raise --timeout."), retryable=True)
    if services.BROKEN_CONNECTION.search(parsed.class_names) or getattr(
        error, "is_retryable", False
    ):
        return Fault(failed, retryable=True)
    if model.remote and _is_garbled(error):
        garbled = CallError(f"{where} sent something that is no reply: {detail}")
        return Fault(garbled, retryable=True)
    return Fault(failed)


@dataclass(frozen=True)
class _ParsedError:
    text: str
    """The message, with every code and nested cause. It may hold secrets."""
    status: int | None
    """The HTTP status, or the one that an error inside a 200 or a client's refusal stands for."""
    class_names: str
    """The names of the exception's class, and of its causes'."""
    retry_after: float | None

    @classmethod
    def of(cls, error: Exception) -> "_ParsedError":
        # Some clients wrap the error that has the response in one of their own.
        responses = [_response(cause) for cause in _causes(error)]
        status, headers, body = next((one for one in responses if one[0] or one[2]), responses[0])
        said = dict.fromkeys(map(str, _leaves(body)))
        text = "; ".join(said) or str(error) or type(error).__name__
        if body and (status or 0) < 400:
            status = _status_within(body, text)
        if said and status:
            text = f"{status}: {text}"
        if status is None and _was_never_sent(error):
            status = 400
        class_names = " ".join(type(cause).__name__ for cause in _causes(error))
        delay = services.RETRY_DELAY.search(str(body))
        return cls(text, status, class_names, float(delay[1]) if delay else retry_after(headers))


def _setup_fix(parsed: _ParsedError, model: Model) -> str | None:
    """Return what the user must change, if no call can work until they do."""
    status, text = parsed.status, parsed.text
    is_capped = status in (400, 403, 422) and services.SPENDING_CAP.search(text)
    if status == 402 or is_capped or (status and services.NO_CREDIT.search(text)):
        return "Check the account's billing."
    forbidden = status == 403 and not model.health.answers and not services.FILTERED.search(text)
    bad_key = status == 401 or (status in (400, 422) and services.BAD_KEY.search(text))
    if forbidden or bad_key or services.NO_CREDENTIALS.search(parsed.class_names):
        return "Check its key or credentials."
    if status == 400 and services.UNTRUSTED_TEMPLATE.search(text):
        return (
            "Give a base model a chat_template, and start vLLM with --trust-request-chat-template."
        )
    if status == 404 or (status in (400, 422) and services.BAD_MODEL.search(text)):
        return "Check the model's name, and the address: most end in /v1."
    return None


def _is_garbled(error: Exception) -> bool:
    """Whether a client library failed while parsing the response."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    in_library = frame.f_globals.get("__name__", "").startswith(services.CLIENTS)
    return in_library and isinstance(error, ValueError | LookupError | TypeError | AttributeError)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Parse Retry-After, which is a number of seconds or a date, into seconds."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _response(error: BaseException) -> tuple[int | None, Mapping[str, str], Any]:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        metadata = response.get("ResponseMetadata", {})
        headers = metadata.get("HTTPHeaders", {})
        return metadata.get("HTTPStatusCode"), headers, response.get("Error")
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    body = getattr(error, "body", None)
    if isinstance(code := getattr(error, "code", None), int) and hasattr(error, "details"):
        status, body = code, error.details  # Google
    if status == -1:  # Ollama, on finding an error in a stream.
        status, body = None, str(error)
    if type(error) is ValueError and error.args:  # LangChain, on finding an error in a 200.
        found = error.args[0]
        body = found if isinstance(found, dict) else getattr(found, "__dict__", None)
    return status if isinstance(status, int) else None, getattr(response, "headers", {}), body


def _was_never_sent(error: Exception) -> bool:
    functions = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)}
    return isinstance(error, ValueError) and not functions.isdisjoint(services.BUILDS_REQUEST)


def _leaves(body: Any) -> Iterator[Any]:
    """Each value in a body, also of JSON that a gateway has passed on as a string."""
    if isinstance(body, str) and body.startswith(("{", "[")):
        with suppress(ValueError):
            body = json.loads(body)
    if isinstance(body, Mapping):
        # A validator echoes the request as `input`, and its words are not the service's.
        body = [value for key, value in body.items() if key not in ("input", "flagged_input")]
    if isinstance(body, list):
        for part in body:
            yield from _leaves(part)
    elif body:
        yield body


def _status_within(body: Any, text: str) -> int:
    code = str(body.get("code")) if isinstance(body, Mapping) else ""
    if code.isdecimal() and 400 <= int(code) < 600:
        return int(code)
    matches = (status for status, words in services.STATUS_OF_CODE.items() if words.search(text))
    return next(matches, 500)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is not None:
            yield error
            error = error.__cause__
