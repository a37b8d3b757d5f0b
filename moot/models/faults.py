"""Telling what a failed call means."""

import traceback
from dataclasses import dataclass

from langchain_core import exceptions as langchain

from moot.errors import (
    CallError,
    ContextOverflowError,
    FilteredError,
    ModelSetupError,
    MootError,
    UnreachableError,
)
from moot.models import services
from moot.models.complaints import Complaint
from moot.models.model import Model
from moot.models.options import named_in
from moot.models.redaction import redact
from moot.models.replies import AbortedError

LONGEST_DETAIL = 400


@dataclass(frozen=True)
class Fault:
    error: MootError
    """What to raise if the call is not tried again."""
    passing: bool = False
    throttled: bool = False
    retry_after: float | None = None
    rejection: str | None = None
    """What the service said, if it might take the request in a plainer form."""


def diagnose(error: Exception, model: Model) -> Fault:
    if isinstance(error, MootError):
        return Fault(error, passing=isinstance(error, AbortedError))
    complaint = Complaint.of(error)
    status, text, where = complaint.status, complaint.text, model.where
    detail = redact(text, model.secrets)[:LONGEST_DETAIL]
    failed = CallError(f"{where} failed: {detail}")
    too_long = ContextOverflowError(f"The prompt is too long for {where}: {detail}")
    says_too_long = isinstance(error, langchain.ContextOverflowError) or services.TOO_LONG.search(
        text
    )

    if fix := _setup_fix(complaint, model):
        refused = ModelSetupError(f"{where} refused the call. {fix} It said: {detail}")
        may_be_an_option = (
            status in (400, 422) and services.BAD_MODEL.search(text) and named_in(text)
        )
        return Fault(refused, rejection=text if may_be_an_option else None)
    if status == 429 and not services.NEVER_FITS.search(text):
        return Fault(failed, passing=True, throttled=True, retry_after=complaint.retry_after)
    filter_words = services.FILTERED if status in (400, 403, 422, 451) else services.FILTERED_REPLY
    if filter_words.search(text) and not says_too_long:
        return Fault(FilteredError(f"The content filter of {where} blocked this: {detail}"))
    if status and (status >= 500 or status in (408, 409, 424)):
        # Some servers crash on a long prompt. That is believed only once the retries are spent.
        crashed = status == 500 and says_too_long and not services.BUSY.search(text)
        return Fault(
            too_long if crashed else failed, passing=True, retry_after=complaint.retry_after
        )
    if says_too_long or status in (413, 429):
        return Fault(too_long)
    if status in (400, 422) or (status is None and services.UNSENT_PARAMETER.search(text)):
        return Fault(failed, rejection=text)
    if status is not None and status >= 400:
        return Fault(failed)
    if services.NO_CONNECTION.search(complaint.kinds):
        message = f"Cannot reach {where}. Start the server, or correct --base-url."
        return Fault(UnreachableError(message), passing=True)
    if type(error) is TimeoutError:
        return Fault(CallError(f"{where} did not answer in time. Raise --timeout."), passing=True)
    if services.BROKEN_CONNECTION.search(complaint.kinds) or getattr(error, "is_retryable", False):
        return Fault(failed, passing=True)
    if model.remote and _is_garbled(error):
        return Fault(CallError(f"{where} sent something that is no reply: {detail}"), passing=True)
    return Fault(failed)


def _setup_fix(complaint: Complaint, model: Model) -> str | None:
    """What the user must change, if no call can work until they do."""
    status, text = complaint.status, complaint.text
    is_capped = status in (400, 403, 422) and services.SPENDING_CAP.search(text)
    if status == 402 or is_capped or (status and services.NO_CREDIT.search(text)):
        return "Check the account's billing."
    forbidden = status == 403 and not model.health.answers and not services.FILTERED.search(text)
    bad_key = status == 401 or (status in (400, 422) and services.BAD_KEY.search(text))
    if forbidden or bad_key or services.NO_CREDENTIALS.search(complaint.kinds):
        return "Check its key or credentials."
    if status == 400 and services.UNTRUSTED_TEMPLATE.search(text):
        return (
            "Give a base model a chat_template, and start vLLM with --trust-request-chat-template."
        )
    if status == 404 or (status in (400, 422) and services.BAD_MODEL.search(text)):
        return "Check the model's name, and the address: most end in /v1."
    return None


def _is_garbled(error: Exception) -> bool:
    """A client fails in many ways on a body that is no reply, but always inside a library."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    in_library = frame.f_globals.get("__name__", "").startswith(services.CLIENTS)
    return in_library and isinstance(error, ValueError | LookupError | TypeError | AttributeError)
