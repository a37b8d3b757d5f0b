"""A request's messages as they are sent, which its key does not depend on."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from langchain_core.messages import BaseMessage

from moot.models.attachments import attached_to, attachments_in

SYSTEM = "a system message"
AFTER_TOOLS = "a message after tool results"


def refusable(messages: Sequence[BaseMessage]) -> set[str]:
    """The arrangements in these messages that some services refuse."""
    return {name for pair in pairwise(messages) if (name := _arrangement(*pair))}


def to_send(messages: Sequence[BaseMessage], without: Collection[str]) -> list[BaseMessage]:
    """With signatures put back, and each message that would be refused joined to its neighbour."""
    sent: list[BaseMessage] = []
    for message in messages:
        if signed := message.additional_kwargs.get("signed"):
            message = message.model_copy(update=signed)
        if sent and (arrangement := _arrangement(sent[-1], message)) in without:
            before = sent.pop()
            kept = message if arrangement == SYSTEM else before
            joined = kept.model_copy(update={"content": f"{before.text}\n\n{message.text}"})
            (message,) = attached_to([joined], attachments_in([before, message]))
        sent.append(message)
    return sent


def _arrangement(before: BaseMessage, after: BaseMessage) -> str | None:
    if before.type == "system":
        return SYSTEM
    return AFTER_TOOLS if (before.type, after.type) == ("tool", "human") else None
