"""Images and files in messages: checking them, and sending them as LangChain's standard blocks."""

import base64
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

from langchain_core.messages import BaseMessage

from moot.errors import FilteredError, InputError
from moot.records import MAX_ATTACHED_BYTES

Block = dict[str, Any]
KINDS = ("image", "file", "audio", "video", "text-plain")
TOKENS_EACH = 1_600
"""The tokens that a budget allows for one attachment. The service's real count may differ."""

NO_CONTENT = {"cachePoint"}


class AttachmentError(FilteredError):
    """A model cannot take an image or a file. The call is not retried."""


def attachments_in(messages: Iterable[BaseMessage]) -> list[Block]:
    """Return the messages' attachments as standard blocks, without their random ids."""
    return [
        {key: value for key, value in block.items() if key != "id"}
        for message in messages
        if not isinstance(message.content, str)
        for block in blocks_of(message)
        if block["type"] in KINDS
    ]


def words_in(message: BaseMessage, first: int | None = None) -> str:
    """Return a message's text. With `first`, mark its attachments, numbering from there."""
    if isinstance(message.content, str):
        return message.content
    parts, numbers = [], count(first or 1)
    for block in blocks_of(message):
        if block["type"] == "text" and block.get("text"):
            parts.append(block["text"])
        elif block["type"] in KINDS and first is not None:
            parts.append(f"[attachment {next(numbers)}]")
    # A model's reply is split wherever it cites something, even within a sentence.
    return ("" if message.type == "ai" else "\n").join(parts)


def blocks_of(message: BaseMessage) -> list[Block]:
    if isinstance(message.content, list):
        parts = [_standard(part) if isinstance(part, dict) else part for part in message.content]
        message = message.model_copy(update={"content": parts})
    return [dict(block) for block in message.content_blocks]


def _standard(part: Block) -> Block:
    """Convert the parts that LangChain does not: OpenAI's Responses parts and Gemini's `media`."""
    kind = part.get("type")
    if kind in ("input_text", "output_text"):
        return {"type": "text", "text": part.get("text")}
    if kind == "input_image" and part.get("image_url"):
        return {"type": "image_url", "image_url": {"url": part["image_url"]}}
    if kind == "input_image":
        return {"type": "image", "file_id": part.get("file_id")}
    if kind == "input_file" and part.get("file_url"):
        return {"type": "file", "url": part["file_url"]}
    if kind == "input_file":
        return {"type": "file", "file": {key: part[key] for key in part if key != "type"}}
    if kind == "media":
        data, mime_type = part.get("data"), part.get("mime_type")
        data = base64.b64encode(data).decode() if isinstance(data, bytes) else data
        family = str(mime_type).partition("/")[0]
        source = {"base64": data} if data else {"url": part.get("file_uri")}
        return {"type": family if family in KINDS else "file", "mime_type": mime_type, **source}
    return part


def attached_to(messages: Sequence[BaseMessage], blocks: Sequence[Block]) -> list[BaseMessage]:
    """Put attachments before the last user message's text, where a server can cache them."""
    sent = list(messages)
    if blocks:
        last = max((n for n, message in enumerate(sent) if message.type == "human"), default=-1)
        content = [*map(_sendable, blocks), *sent[last].content_blocks]
        sent[last] = sent[last].model_copy(update={"content": content})
    return sent


def named(blocks: Sequence[Block]) -> str:
    """Name the kinds of these attachments, for an error message."""
    kinds = dict.fromkeys("images" if block["type"] == "image" else "files" for block in blocks)
    return " or ".join(kinds)


def _sendable(block: Block) -> Block:
    """Convert a plain-text attachment to a text block, which every client accepts."""
    if block["type"] == "text-plain" and "text" in block:
        return {"type": "text", "text": f"{block.get('title') or ''}\n{block['text']}".strip()}
    return block


def check_attachments(messages: Sequence[BaseMessage]) -> None:
    """Refuse attachments that are malformed, too large, or local paths that a server might open."""
    if attachments_in(message for message in messages if message.type == "system"):
        raise InputError("A system message holds an image or a file. Put it in a user message.")
    size = 0.0
    for block in attachments_in(messages):
        data, address = block.get("base64") or block.get("text") or "", block.get("url") or ""
        if not isinstance(data, str) or not (data or address or block.get("file_id")):
            raise InputError(f"A message's {block['type']} has no `base64`, `url` or `file_id`.")
        if block.get("base64") and not block.get("mime_type"):
            raise InputError(f"A message's {block['type']} has `base64`, so give its `mime_type`.")
        if address and not str(address)[:8].lower().startswith(("http://", "https://", "data:")):
            raise InputError(
                f"A message's {block['type']} is at {address!r:.80}. A graph reads no local "
                "file: give an http(s) address or base64 data, or use moot.ask(images=...)."
            )
        size += (len(data) + len(address)) * 3 / 4
    if size > MAX_ATTACHED_BYTES + 1_000:  # Base64 pads, and a data URL has a head.
        raise InputError(
            f"The images and files come to {size / 1e6:.1f} MB, and the limit is "
            f"{MAX_ATTACHED_BYTES // 10**6} MB. Send fewer, or smaller ones."
        )


def unshown_parts(messages: Sequence[BaseMessage]) -> list[str]:
    """Return a note for each unknown type of message part, which no model is shown."""
    parts = [
        block["value"]
        for message in messages
        if message.type in ("human", "tool") and not isinstance(message.content, str)
        for block in blocks_of(message)
        if block["type"] == "non_standard" and not block["value"].keys() <= NO_CONTENT
    ]
    kinds = dict.fromkeys(str(part.get("type") or list(part)) for part in parts)
    return [f"A message's part of the unknown type {kind:.60} was left out." for kind in kinds]
