"""Passing on the debate's reply while it is being written."""

import contextvars
import uuid

from langchain_core.messages import AIMessageChunk
from langgraph.config import get_stream_writer
from langgraph.graph.message import push_message

from moot.thinking import TAGS, without_thinking

OPENINGS = (*TAGS, "<|channel|>", "<|start|>assistant")


class ReplyStream:
    """LangGraph does not stream a message whole if it has seen chunks with that message's id."""

    def __init__(self) -> None:
        self.id = str(uuid.uuid4())
        self._written = self._sent = ""
        self._write = get_stream_writer()
        self._context = contextvars.copy_context()  # Tokens may arrive on another thread.

    def __call__(self, token: str) -> None:
        """An empty token says that the model is starting, perhaps again after a fault."""
        self._written = self._written + token if token else ""
        start = self._written.lstrip()
        if not any(opening.startswith(start) for opening in OPENINGS):
            self._send_up_to(without_thinking(self._written))

    def finish(self, reply: str) -> None:
        """Send what is left. If other words went out, say so, and send it all as a new message."""
        if not reply.startswith(self._sent):
            self._write({"event": "reply_restart"})
            self.id, self._sent = str(uuid.uuid4()), ""
        self._send_up_to(reply)

    def _send_up_to(self, text: str) -> None:
        if text.startswith(self._sent) and (new := text[len(self._sent) :]):
            self._sent = text
            self._write({"event": "reply_token", "text": new})
            chunk = AIMessageChunk(content=new, id=self.id)
            self._context.run(push_message, chunk, state_key=None)
