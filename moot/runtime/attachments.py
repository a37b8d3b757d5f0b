"""The images and files of a debate's input. Only its messages ever hold them."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from moot.errors import InputError
from moot.models.attachments import attachments_in, blocks_of
from moot.records import MAX_ATTACHED_BYTES

NO_CONTENT = {"cachePoint"}


def check_attachments(messages: Sequence[BaseMessage]) -> None:
    """A server that was sent a path might read its own disk, so an address must be the web's."""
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
    """A note for each kind of part that LangChain does not know, and so no model is shown."""
    parts = [
        block["value"]
        for message in messages
        if message.type in ("human", "tool") and not isinstance(message.content, str)
        for block in blocks_of(message)
        if block["type"] == "non_standard" and not block["value"].keys() <= NO_CONTENT
    ]
    kinds = dict.fromkeys(str(part.get("type") or list(part)) for part in parts)
    return [f"A message's part of the unknown type {kind:.60} was left out." for kind in kinds]
