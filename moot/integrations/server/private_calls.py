"""Keeping what a backend says out of the errors and notes that a client sees."""

from langchain_core.runnables import RunnableConfig

from moot.errors import (
    CallError,
    ContextOverflowError,
    FilteredError,
    ModelSetupError,
    MootError,
    UnreachableError,
)
from moot.integrations.server.errors import logged
from moot.models import Caller
from moot.models.attachments import AttachmentError
from moot.models.model import Model, Reply, Request, TokenSink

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
            raise type(error)(f"{told} {logged(error)}") from None
