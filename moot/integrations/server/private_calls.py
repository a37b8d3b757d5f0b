"""Keeping what a backend says out of the errors and notes that a client sees."""

from collections.abc import Callable, Sequence

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from moot.errors import (
    CallError,
    ContextOverflowError,
    DebateError,
    FilteredError,
    ModelSetupError,
    MootError,
    UnreachableError,
)
from moot.integrations.chat import Chat, ChatReply
from moot.integrations.options import Options
from moot.integrations.server.errors import log_under_id, new_error_id, request_error_id
from moot.models import Caller
from moot.models.attachments import AttachmentError
from moot.models.model import Model, Reply, Request, TokenSink
from moot.models.replies import QUOTED_ENDING

TOLD: dict[type[MootError], str] = {
    ContextOverflowError: "The prompt is too long for the model.",
    AttachmentError: "The model refused an image or a file.",
    FilteredError: "The model's content filter blocked the prompt.",
    UnreachableError: "The model is unavailable.",
    ModelSetupError: "The server's model is not set up correctly.",
    CallError: "A call to the model failed.",
}
"""What a client is told of each error. The first that fits counts."""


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
