"""What a debate was asked, put together from its state and its messages. None of this is stored."""

from functools import cached_property

from langchain_core.messages import BaseMessage

from moot.forms import OutputSchema, form_for
from moot.forms.actions import Actions
from moot.models.attachments import Block, attachments_in
from moot.models.offer import Offer
from moot.runtime import conversation
from moot.runtime.resources import Resources
from moot.runtime.state import Data, DebateState
from moot.settings import MethodSettings


class Brief:
    def __init__(self, state: DebateState, settings: MethodSettings, resources: Resources) -> None:
        self._state, self._has_tools, task = state, bool(resources.tools), state["task"]
        own_schema = task.get("output_schema")
        self.schema = OutputSchema.of(own_schema) if own_schema else resources.schema
        self.form = form_for(settings, task["choices"], self.schema, resources.reader)
        self._reader = resources.reader
        self.actions = Actions(task.get("actions", ()), task.get("tool_choice"))

    @cached_property
    def variables(self) -> Data:
        """Those that every prompt may use."""
        before, since = self._split
        return {
            "conversation": conversation.as_text(before),
            "progress": conversation.as_progress(since),
            **self._state["task"],
            **self.form.variables(),
            "output_schema": self.schema,
            "reader": self._reader,
            "is_conversation": self.is_conversation,
        }

    @property
    def history(self) -> list[BaseMessage]:
        """The conversation before the question."""
        return self._split[0]

    @property
    def is_conversation(self) -> bool:
        """Whether it came as a message, or with actions. Such a reply may be only chat."""
        is_chat = self.history or (self.messages and not self.attachments)
        return bool(is_chat or self.actions.offered)

    @property
    def messages(self) -> list[BaseMessage]:
        """The conversation, with the message that asked the question if one did."""
        return self._said[: self._state["shown"]]

    @cached_property
    def attachments(self) -> list[Block]:
        return attachments_in(self.messages)

    @property
    def restates(self) -> bool:
        """Whether the reply must be put into a schema that the agents do not fill in."""
        return bool(self.schema and not self.form.schema)

    @property
    def offer(self) -> Offer:
        """What an agent may reply with. A forced schema would keep it from calling a tool."""
        if self.actions.offered or self._has_tools or not self.form.schema:
            return Offer(self.actions.offered, self.actions.choice)
        return Offer(schema=self.form.schema.json)

    @cached_property
    def _split(self) -> tuple[list[BaseMessage], list[BaseMessage]]:
        recalled = self._said[: self._state["recalled"]]
        return conversation.split_history(recalled, self._state["task"])

    @cached_property
    def _said(self) -> list[BaseMessage]:
        return conversation.spoken(self._state.get("messages", []))
