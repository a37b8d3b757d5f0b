"""Images and files in messages, as LangChain's standard blocks."""

from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from moot.errors import FilteredError

Block = dict[str, Any]
KINDS = ("image", "file", "audio", "video", "text-plain")
TOKENS_EACH = 1_600
"""What a budget allows for one. Only the service knows what it will really count."""


class AttachmentError(FilteredError):
    """A model cannot take an image or a file, and never will."""


def attachments_in(messages: Iterable[BaseMessage]) -> list[Block]:
    """In whichever provider's format they came. A block's id is left out, since it is random."""
    return [
        {key: value for key, value in block.items() if key != "id"}
        for message in messages
        if not isinstance(message.content, str)
        for block in message.content_blocks
        if block["type"] in KINDS
    ]


def attached_to(messages: Sequence[BaseMessage], blocks: Sequence[Block]) -> list[BaseMessage]:
    """They go before the words of the last user message, where a server can cache them."""
    sent = list(messages)
    if blocks:
        last = max((n for n, message in enumerate(sent) if message.type == "human"), default=-1)
        content = [*map(_sendable, blocks), *sent[last].content_blocks]
        sent[last] = sent[last].model_copy(update={"content": content})
    return sent


def named(blocks: Sequence[Block]) -> str:
    kinds = dict.fromkeys("images" if block["type"] == "image" else "files" for block in blocks)
    return " or ".join(kinds)


def _sendable(block: Block) -> Block:
    """Few clients know a block of plain text, and any model can read its words."""
    if block["type"] == "text-plain" and "text" in block:
        return {"type": "text", "text": f"{block.get('title') or ''}\n{block['text']}".strip()}
    return block
