"""The interface through which the routes write a reply in either protocol."""

from abc import ABC, abstractmethod
from typing import Any

from moot.integrations.chat import ChatReply
from moot.integrations.server.errors import ApiError
from moot.integrations.server.requests import ChatRequest

Data = dict[str, Any]


class Writer(ABC):
    """Writes the reply to one request, whole or as server-sent events."""

    def __init__(self, request: ChatRequest, notes: list[str]) -> None:
        self._request, self._notes = request, notes

    @abstractmethod
    def whole(self, reply: ChatReply) -> Data: ...

    @abstractmethod
    def opening(self) -> str:
        """The events that begin a stream."""

    @abstractmethod
    def events(self, piece: str | ChatReply) -> str:
        """The events for a piece of text, or for the finished reply, which ends the stream."""

    @abstractmethod
    def failure(self, error: ApiError) -> str:
        """The events that end a stream which has failed."""

    def _report(self, reply: ChatReply) -> Data:
        return reply.report() | {"notes": [*self._notes, *reply.result.notes]}
