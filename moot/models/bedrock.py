"""Models behind Bedrock's Converse API."""

from dataclasses import dataclass
from typing import Any

from moot.errors import InputError, require
from moot.models.model import Model, Request, innermost
from moot.models.processes import PerProcess
from moot.models.redaction import shown
from moot.settings import ModelSettings, Settings


@dataclass
class BedrockModel(Model):
    remote: bool = True

    def __post_init__(self) -> None:
        self._own_connections = PerProcess(self._drop_connections, here=True)

    def prepared(self, request: Request) -> Any:
        self._own_connections.get()
        return super().prepared(request)

    def _drop_connections(self) -> bool:
        """For a forked child, which could otherwise read its parent's replies."""
        innermost(self.chat).client.close()
        return True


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
    return BedrockModel(label, chat, "", table, address=table.base_url and shown(table.base_url))
