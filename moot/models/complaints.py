"""Reading what a service said, whichever client raised it and however its body is laid out."""

import json
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from moot.models.services import BUILDS_REQUEST, RETRY_DELAY, STATUS_OF_CODE


@dataclass(frozen=True)
class Complaint:
    text: str
    """The message, with every code and nested cause. It may hold secrets."""
    status: int | None
    """The HTTP status, or the one that an error inside a 200 or a client's refusal stands for."""
    kinds: str
    """The names of the exception's class, and of its causes'."""
    retry_after: float | None

    @classmethod
    def of(cls, error: Exception) -> "Complaint":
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
        kinds = " ".join(type(cause).__name__ for cause in _causes(error))
        delay = RETRY_DELAY.search(str(body))
        return cls(text, status, kinds, float(delay[1]) if delay else retry_after(headers))


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Retry-After is a number of seconds or a date."""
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
    return isinstance(error, ValueError) and not functions.isdisjoint(BUILDS_REQUEST)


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
    return next((status for status, words in STATUS_OF_CODE.items() if words.search(text)), 500)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is not None:
            yield error
            error = error.__cause__
