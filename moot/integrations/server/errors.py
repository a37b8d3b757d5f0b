"""Errors in OpenAI's shape, which never show a client what a backend said."""

import logging
import uuid
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from moot.errors import (
    BudgetError,
    CallError,
    ContextOverflowError,
    DebateError,
    FilteredError,
    InputError,
    ModelSetupError,
    MootError,
    NoServerError,
    OwnCodeError,
    RefusedError,
    UnreachableError,
)
from moot.integrations.chat import Chat, ChatReply
from moot.integrations.options import Options, RequestError
from moot.integrations.server.requests import TooLongError
from moot.models import Caller, Model, Reply, Request
from moot.models.attachments import AttachmentError
from moot.models.model import TokenSink
from moot.models.replies import QUOTED_ENDING

STATUSES: dict[type[MootError], tuple[int, str]] = {
    TooLongError: (400, "context_length_exceeded"),
    InputError: (400, "invalid_request"),
    RefusedError: (400, "prompt_refused"),
    NoServerError: (503, "model_unreachable"),
    BudgetError: (503, "budget_exhausted"),
    ModelSetupError: (502, "model_setup"),
    DebateError: (502, "debate_failed"),
}
"""Each error's status and code. The first that fits counts."""
TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
NO_RETRY = {"x-should-retry": "false"}
"""Tells OpenAI's clients not to repeat the debate, since Moot has already retried each call."""

logger = logging.getLogger("moot")

_error_id: ContextVar[str] = ContextVar("error_id")
"""All of a request's faults are logged under one id, so that those of one kind read the same."""

PUBLIC_MESSAGES: dict[type[MootError], str] = {
    ContextOverflowError: "The prompt is too long for the model.",
    AttachmentError: "The model refused an image or a file.",
    FilteredError: "The model's content filter blocked the prompt.",
    UnreachableError: "The model is unavailable.",
    ModelSetupError: "The server's model is not set up correctly.",
    CallError: "A call to the model failed.",
}
"""What a client is told of each error. The first that fits counts."""


@dataclass
class ApiError(Exception):
    status: int
    code: str
    message: str
    param: str | None = None
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, error: Exception) -> "ApiError":
        """Convert any exception to an error for the client, and log the server's own faults."""
        if isinstance(error, ApiError):
            return error
        if isinstance(error, HTTPException):
            code = error.detail.lower().replace(" ", "_")
            return cls(error.status_code, code, f"{error.detail}.", None, dict(error.headers or {}))
        if isinstance(error, OwnCodeError) or not isinstance(error, tuple(STATUSES)):
            message = f"The server failed. {_log_fault(error, traceback_of=error)}"
            return cls(500, "server_error", message, None, NO_RETRY)
        status, code = next(STATUSES[kind] for kind in STATUSES if isinstance(error, kind))
        if status >= 500:
            logger.warning("A request failed. %s", error)
        param = error.field if isinstance(error, RequestError) else None
        return cls(status, code, str(error), param, NO_RETRY)

    def body(self) -> dict[str, Any]:
        usual = "invalid_request_error" if self.status < 500 else "server_error"
        kind = TYPES.get(self.status, usual)
        return {
            "error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}
        }

    def response(self) -> JSONResponse:
        return JSONResponse(self.body(), self.status, self.headers)


class RedactingCaller(Caller):
    """A caller that logs a failed call's message and hides it, since it may name a host."""

    async def call(
        self,
        model: Model,
        request: Request,
        config: RunnableConfig,
        on_token: TokenSink | None = None,
    ) -> Reply:
        try:
            return await super().call(model, request, config, on_token)
        except tuple(PUBLIC_MESSAGES) as error:
            kind = next(kind for kind in PUBLIC_MESSAGES if isinstance(error, kind))
            raise type(error)(f"{PUBLIC_MESSAGES[kind]} {_log_fault(error)}") from None


class RedactingChat(Chat):
    """A chat that gives a request's faults one id, and hides the backend's finish reasons.

    They are removed last, since an agent's next prompt may quote one, which affects a call's key.
    """

    async def _reply(
        self, messages: Sequence[BaseMessage], options: Options, send: Callable[[str], None] | None
    ) -> ChatReply:
        _error_id.set(_new_error_id())  # This runs in a context of its own.
        try:
            reply = await super()._reply(messages, options, send)
        except DebateError as error:
            error.args = (_hide_finish_reason(str(error)),)
            raise
        reply.result.notes = list(dict.fromkeys(map(_hide_finish_reason, reply.result.notes)))
        return reply


def _new_error_id() -> str:
    return f"err_{uuid.uuid4().hex[:12]}"


def _log_fault(fault: Exception | str, traceback_of: Exception | None = None) -> str:
    """Log a fault under the request's error id, and return a sentence that gives the id."""
    name = _error_id.get(None) or _new_error_id()
    logger.error("%s: %s", name, fault, exc_info=traceback_of)
    return f"The server's log has the details, under {name}."


def _hide_finish_reason(text: str) -> str:
    told, count = QUOTED_ENDING.subn(r"\1", text)
    return f"{told} {_log_fault(text)}" if count else text
