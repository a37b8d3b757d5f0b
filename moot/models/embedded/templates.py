"""Fitting a conversation to a model's chat template, the same way in serving and in training."""

from contextlib import suppress
from typing import Any

from jinja2 import TemplateError

Message = dict[str, Any]


def for_template(messages: list[Message], tokenizer: Any) -> list[Message]:
    """Where a template has no system role, the instructions open the first message."""
    first, *rest = messages
    if first["role"] != "system" or _has_system_role(tokenizer):
        return messages
    if not rest or rest[0]["role"] != "user":
        return [{**first, "role": "user"}, *rest]
    return [{**rest[0], "content": f"{first['content']}\n\n{rest[0]['content']}"}, *rest[1:]]


def _has_system_role(tokenizer: Any) -> bool:
    """Some templates refuse a system message, and others leave it out without a word."""
    chat = [{"role": role, "content": f"<{role} text>"} for role in ("system", "user", "assistant")]
    with suppress(TemplateError):
        return chat[0]["content"] in tokenizer.apply_chat_template(chat, tokenize=False)
    return False
