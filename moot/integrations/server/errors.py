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
from moot.models import Caller
from moot.models.attachments import AttachmentError
from moot.models.model import Model, Reply, Request, TokenSink
from moot.models.replies import QUOTED_ENDING

KINDS: dict[type[MootError], tuple[int, str]] = {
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
"""Moot has retried each call already, and OpenAI's clients would pay for the debate thrice."""

logger = logging.getLogger("moot")

request_error_id: ContextVar[str] = ContextVar("request_error_id")
"""All of a request's faults are logged under one id, so that those of one kind read the same."""

TOLD: dict[type[MootError], str] = {
    ContextOverflowError: "The prompt is too long for the model.",
    AttachmentError: "The model refused an image or a file.",
    FilteredError: "The model's content filter blocked the prompt.",
    UnreachableError: "The model is unavailable.",
    ModelSetupError: "The server's model is not set up correctly.",
    CallError: "A call to the model failed.",
}
"""What a client is told of each error. The first that fits counts."""


def new_error_id() -> str:
    return f"err_{uuid.uuid4().hex[:12]}"


def log_under_id(fault: Exception | str, traceback_of: Exception | None = None) -> str:
    """Log a fault. Gives the sentence that a client is told in its place."""
    name = request_error_id.get(None) or new_error_id()
    logger.error("%s: %s", name, fault, exc_info=traceback_of)
    return f"The server's log has the details, under {name}."


@dataclass
class ApiError(Exception):
    status: int
    code: str
    message: str
    param: str | None = None
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, error: Exception) -> "ApiError":
        """What a client is told. A fault on the server's side is also logged."""
        if isinstance(error, ApiError):
            return error
        if isinstance(error, HTTPException):
            code = error.detail.lower().replace(" ", "_")
            return cls(error.status_code, code, f"{error.detail}.", None, dict(error.headers or {}))
        if isinstance(error, OwnCodeError) or not isinstance(error, tuple(KINDS)):
            message = f"The server failed. {log_under_id(error, traceback_of=error)}"
            return cls(500, "server_error", message, None, NO_RETRY)
        status, code = next(KINDS[kind] for kind in KINDS if isinstance(error, kind))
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


class PrivateCaller(Caller):
    """A failed call's own message may name a host or an account, so only the log gets it."""

    async def call(
        self,
        model: Model,
        request: Request,
        config: RunnableConfig,
        on_token: TokenSink | None = None,
    ) -> Reply:
        try:
            return await super().call(model, request, config, on_token)
        except tuple(TOLD) as error:
            told = next(words for kind, words in TOLD.items() if isinstance(error, kind))
            raise type(error)(f"{told} {log_under_id(error)}") from None


class PrivateChat(Chat):
    """Gives a request's faults one id, and takes the finish reasons out of what it reports.

    That is done last, since an agent's next prompt may quote one, and so decide a call's key.
    """

    async def _reply(
        self, messages: Sequence[BaseMessage], options: Options, send: Callable[[str], None] | None
    ) -> ChatReply:
        request_error_id.set(new_error_id())  # This runs in a context of its own.
        try:
            reply = await super()._reply(messages, options, send)
        except DebateError as error:
            error.args = (_without_ending(str(error)),)
            raise
        reply.result.notes = list(dict.fromkeys(map(_without_ending, reply.result.notes)))
        return reply


def _without_ending(text: str) -> str:
    told, count = QUOTED_ENDING.subn(r"\1", text)
    return f"{told} {log_under_id(text)}" if count else text
