"""Models behind Bedrock's Converse API."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from moot.bridge import PerProcess
from moot.errors import InputError, require
from moot.models.model import Model, Request, TokenSink, innermost
from moot.models.redaction import redact_address
from moot.models.replies import Reply
from moot.settings import ModelSettings, Settings

NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9()\[\]-]+")
LONGEST_NAME = 190
"""Bedrock takes 200 characters, and a repeated name needs room for its number."""


@dataclass
class BedrockModel(Model):
    remote: bool = True

    def __post_init__(self) -> None:
        self._own_connections = PerProcess(self._drop_connections, here=True)

    def prepared(self, request: Request) -> Any:
        self._own_connections.get()
        return super().prepared(request)

    async def generate(
        self, request: Request, config: RunnableConfig, on_token: TokenSink | None = None
    ) -> Reply:
        renamed = replace(request, messages=_with_documents_named(request.messages))
        return await super().generate(renamed, config, on_token)

    def _drop_connections(self) -> bool:
        """Close inherited connections after a fork, so as not to read the parent's replies."""
        innermost(self.chat).client.close()
        return True


def _with_documents_named(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Give each document a unique name, with only the characters that Bedrock accepts."""
    seen: Counter[str] = Counter()

    def named(block: Any) -> Any:
        if not isinstance(block, dict) or block.get("type") != "file":
            return block
        fields = {**block.get("extras", {}), **block.get("metadata", {}), **block}
        given = str(fields.get("name") or fields.get("filename") or "")
        name = NOT_IN_A_NAME.sub(" ", given)[:LONGEST_NAME].strip() or "document"
        seen[name] += 1
        return block | {"name": name if seen[name] == 1 else f"{name} [{seen[name]}]"}

    return [
        message.model_copy(update={"content": list(map(named, message.content))})
        if isinstance(message.content, list)
        else message
        for message in messages
    ]


def connect(
    label: str, name: str, table: ModelSettings, key: str | None, settings: Settings
) -> Model:
    require("aws", "langchain_aws")
    from botocore.config import Config
    from langchain_aws import ChatBedrockConverse

    if table.query:
        raise InputError(f"Bedrock takes no query string. Remove query from models.{label}.")
    config = Config(
        max_pool_connections=settings.concurrency,
        retries={"total_max_attempts": 1},
        read_timeout=settings.timeout or 600,
    )
    options: dict[str, Any] = {
        "model": name,
        "base_url": table.base_url,
        "api_key": key,
        "default_headers": table.headers,
        "reasoning_effort": table.reasoning_effort,
        "additional_model_request_fields": table.extra_body,
    }
    given = {option: value for option, value in options.items() if value}
    chat = ChatBedrockConverse(config=config, **given)
    return BedrockModel(
        label, chat, "", table, address=table.base_url and redact_address(table.base_url)
    )
