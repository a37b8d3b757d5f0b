"""Models behind an OpenAI-compatible server, and vLLM's adapters."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import openai
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from moot.errors import InputError, ModelSetupError
from moot.files import digest, weights_digest
from moot.models.model import Model, Reply, Request, TokenSink
from moot.settings import ModelSettings

VLLM_ADDRESS = "http://127.0.0.1:8000/v1"


@dataclass
class ServedModel(Model):
    chat: ChatOpenAI

    def sampling(self, request: Request) -> dict[str, Any]:
        sampling = super().sampling(request)
        if self.address and "max_tokens" in sampling:
            # langchain-openai sends only max_completion_tokens, which Ollama ignores.
            sampling["extra_body"] = {"max_tokens": request.max_tokens}
        elif request.max_tokens and "max_completion_tokens" not in self.refused:
            sampling["max_tokens"] = request.max_tokens
        if "max_completion_tokens" in self.refused:
            sampling.pop("max_tokens", None)
        if template := self.settings.chat_template:
            sampling.setdefault("extra_body", {})["chat_template"] = template
        return sampling


@dataclass
class VLLMModel(ServedModel):
    adapter: Path | None = None
    loading: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def weights(self) -> str:
        return str(self.settings.model).partition(":")[2]

    def with_adapter(self, folder: Path, name: str) -> Model:
        content = weights_digest(folder)
        # Named by content, since a reused name could hit a stale prefix cache.
        chat = self.chat.model_copy(update={"model_name": f"moot-{content[:16]}"})
        identity = digest([self.identity, content])
        return replace(self, name=name, chat=chat, identity=identity, adapter=folder.resolve())

    async def generate(
        self, request: Request, config: RunnableConfig, on_token: TokenSink | None = None
    ) -> Reply:
        try:
            return await super().generate(request, config, on_token)
        except openai.NotFoundError:
            if self.adapter is None:
                raise
        await self._load_adapter()  # On first use, and again if the server has restarted.
        return await super().generate(request, config, on_token)

    async def _load_adapter(self) -> None:
        client, name = self.chat.root_async_client, self.chat.model_name
        async with self.loading:
            if name in [model.id async for model in client.models.list()]:
                return
            body = {"lora_name": name, "lora_path": str(self.adapter)}
            try:
                await client.post("/load_lora_adapter", body=body, cast_to=str)
            except openai.APIStatusError as error:
                raise ModelSetupError(
                    f"vLLM did not load the adapter in {self.adapter} ({error.message}). Start it "
                    "with --enable-lora and VLLM_ALLOW_RUNTIME_LORA_UPDATING=True, on a machine "
                    "that sees this folder."
                ) from None


def connect(label: str, name: str, table: ModelSettings, key: str | None) -> Model:
    is_vllm = table.model.startswith("vllm:")
    address = table.base_url or (VLLM_ADDRESS if is_vllm else os.environ.get("OPENAI_BASE_URL"))
    if not address and not key:
        raise InputError(
            f"{label} needs a key. Export OPENAI_API_KEY, or give --base-url for your own server."
        )
    shown = address and _without_password(address)
    chat = ChatOpenAI(
        model=name,
        base_url=address,
        api_key=SecretStr(key or "none"),
        max_retries=0,
        stream_usage=True,
        stream_chunk_timeout=None,
        use_responses_api=False if address else None,
        # The default client is shared with the host program, whose event loop is not ours.
        http_async_client=openai.DefaultAsyncHttpxClient(),
    )
    kind = VLLMModel if is_vllm else ServedModel
    return kind(label, chat, "", table, address=shown, secret=key)


def _without_password(address: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    raise InputError(f"base_url must be an http:// or https:// address, such as {VLLM_ADDRESS}.")
