"""Models behind an OpenAI-compatible server, and vLLM's adapters."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import RunnableConfig
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI
from pydantic import SecretStr

from moot.bridge import PerProcess
from moot.errors import InputError, ModelSetupError
from moot.files import digest, weights_digest
from moot.models.model import Model, Request, TokenSink, changed_within, innermost
from moot.models.redaction import redact, redact_address
from moot.models.refused_parameters import CAPS, OptionNames
from moot.models.replies import Reply
from moot.models.services import AZURE_API_VERSION, SIGNATURE_FIELD, THINKING_FIELDS
from moot.settings import ModelSettings

VLLM_ADDRESS = "http://127.0.0.1:8000/v1"
PLAIN_SAMPLING = {"top_p": 1.0, "top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}
"""How the embedded model samples. vLLM takes any that is not sent from generation_config.json."""


def keeping_signatures(chat: BaseChatOpenAI) -> BaseChatOpenAI:
    """Copy an OpenAI-style model so that it keeps reasoning and signatures, and sends them back."""
    kept = chat.model_copy()
    object.__setattr__(kept, "__class__", _keeper(type(chat)))
    return kept


@cache
def _keeper(kind: Any) -> type:
    class Keeper(kind):  # type: ignore[misc]
        def _create_chat_result(self, response: Any, *args: Any, **kwargs: Any) -> ChatResult:
            body = response.model_dump(warnings=False) if hasattr(response, "model_dump") else {}
            _raise_any_error(body)
            result: ChatResult = super()._create_chat_result(response, *args, **kwargs)
            for choice in body.get("choices", [])[:1]:
                _keep(choice["message"], result.generations[0].message)
            return result

        def _convert_chunk_to_generation_chunk(
            self, chunk: dict[str, Any], *args: Any, **kwargs: Any
        ) -> ChatGenerationChunk | None:
            _raise_any_error(chunk)
            choices = chunk.get("choices") or [{}]
            delta = choices[0].get("delta") or {}
            read: ChatGenerationChunk | None = super()._convert_chunk_to_generation_chunk(
                chunk, *args, **kwargs
            )
            if read:
                _keep(delta, read.message)
            return read

        def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
            payload: dict[str, Any] = super()._get_request_payload(input_, **kwargs)
            messages = self._convert_input(input_).to_messages()
            for message, sent in zip(messages, payload.get("messages", ()), strict=False):
                _give_back(message.additional_kwargs, sent)
            return payload

    Keeper.__name__ = kind.__name__  # Traces name a call after its class.
    return Keeper


def _raise_any_error(body: dict[str, Any]) -> None:
    """Raise a provider's error that a gateway put in a 200, at the top or in the first choice."""
    for part in (body, *(body.get("choices") or ())[:1]):
        if isinstance(part, dict) and (error := part.get("error")):
            raise ValueError(error if isinstance(error, dict) else {"message": error})


def _keep(received: dict[str, Any], message: BaseMessage) -> None:
    extras = message.additional_kwargs
    for name in (*THINKING_FIELDS, "refusal"):
        if received.get(name):
            extras.setdefault(name, received[name])
    for call in received.get("tool_calls") or ():
        if signature := call.get(SIGNATURE_FIELD):
            extras.setdefault(SIGNATURE_FIELD, []).append([call.get("id"), signature])


def _give_back(extras: dict[str, Any], sent: dict[str, Any]) -> None:
    calls = sent.get("tool_calls", ())
    if calls:
        sent |= {field: extras[field] for field in THINKING_FIELDS if field in extras}
    for call_id, signature in extras.get(SIGNATURE_FIELD, ()):
        # In a stream, a signature may come with no id. Only the first call of a step has one.
        signed = next((call for call in calls if call["id"] == call_id), calls[0])
        signed[SIGNATURE_FIELD] = signature


@dataclass
class ServedModel(Model):
    """Any model of `ChatOpenAI`'s family, whether Moot or the user made it."""

    remote: bool = True
    both_caps: bool = False
    """Whether to send max_tokens too. Ollama ignores langchain-openai's max_completion_tokens."""

    def __post_init__(self) -> None:
        self._clients = PerProcess[dict[str, Any]](self._new_clients, here={})
        inner = innermost(self.chat)
        if inner._use_responses_api(inner.model_kwargs):
            self.refusals.refused |= {"seed"}

    def options(self, request: Request) -> OptionNames:
        options = super().options(request)
        if innermost(self.chat).stream_usage:
            options |= {"stream_options"}
        return options | CAPS if options & CAPS else options

    def sampling(self, request: Request) -> dict[str, Any]:
        sampling, inner = super().sampling(request), innermost(self.chat)
        cap, names = request.max_tokens or inner.max_tokens, CAPS - request.without
        sampling["max_tokens"] = cap if "max_completion_tokens" in names else None
        body = dict(inner.extra_body or {})
        if cap and "max_tokens" in names and (self.both_caps or len(names) == 1):
            body["max_tokens"] = cap
        if template := self.settings.chat_template:
            body["chat_template"] = template
        if request.offer.schema and "response_format" not in request.without:
            body |= self._response_format(request.offer.schema)
        if "stream_options" in request.without:
            sampling["stream_usage"] = False
        return {**sampling, "extra_body": body or None, **self._clients.get()}

    def prepared(self, request: Request) -> Any:
        return changed_within(super().prepared(request), keeping_signatures)

    def _response_format(self, schema: Mapping[str, Any]) -> dict[str, Any]:
        """Return the schema as body fields. As an argument, a cut-off reply would raise."""
        inner, wanted = innermost(self.chat), {"name": "reply", "schema": schema, "strict": False}
        if inner._use_responses_api(inner.model_kwargs):
            return {"text": {"format": {"type": "json_schema", **wanted}}}
        return {"response_format": {"type": "json_schema", "json_schema": wanted}}

    def _with_schema(self, chat: Any, request: Request) -> Any:
        return chat  # It is in the body already.

    def _new_clients(self) -> dict[str, Any]:
        """Make new clients after a fork, since the open connections belong to the parent."""
        inner = innermost(self.chat)
        if self.borrowed and (inner.http_async_client or inner.openai_proxy):
            return {}  # Only its owner knows how it was set up.
        root = inner.root_async_client.copy(http_client=openai.DefaultAsyncHttpxClient())
        return {"root_async_client": root, "async_client": root.chat.completions}


@dataclass
class VLLMModel(ServedModel):
    chat: ChatOpenAI = field(repr=False)
    adapter: Path | None = None
    loading: PerProcess[asyncio.Lock] = field(default_factory=lambda: PerProcess(asyncio.Lock))

    @property
    def weights(self) -> str:
        return str(self.settings.model).partition(":")[2]

    def sampling(self, request: Request) -> dict[str, Any]:
        sampling = super().sampling(request)
        plain = {name: value for name, value in PLAIN_SAMPLING.items() if name not in sampling}
        return sampling | {"extra_body": plain | (sampling["extra_body"] or {})}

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
        client = self._clients.get().get("root_async_client", self.chat.root_async_client)
        name = self.chat.model_name
        async with self.loading.get():
            if name in [model.id async for model in client.models.list()]:
                return
            body = {"lora_name": name, "lora_path": str(self.adapter)}
            try:
                await client.post("/load_lora_adapter", body=body, cast_to=str)
            except openai.APIStatusError as error:
                said = redact(error.message, self.secrets)
                raise ModelSetupError(
                    f"vLLM did not load the adapter in {self.adapter} ({said}). Start it "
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
    chat = ChatOpenAI(
        **_client_options(name, table, address),
        api_key=SecretStr(key or "none"),
        use_responses_api=False if address else None,
    )
    kind = VLLMModel if is_vllm else ServedModel
    return kind(
        label, chat, "", table, address=address and redact_address(address), both_caps=bool(address)
    )


def connect_azure(label: str, name: str, table: ModelSettings, key: str | None) -> Model:
    address = table.base_url or os.environ.get("AZURE_OPENAI_ENDPOINT")
    if not address:
        raise InputError(f"{label} needs AZURE_OPENAI_ENDPOINT, or a base_url in its table.")
    options = _client_options(name, table, address)
    if key:
        options["api_key"] = SecretStr(key)
    path = urlsplit(address).path.rstrip("/")
    if path.endswith("/openai/v1") and key:  # Azure's copy of OpenAI's own API.
        return ServedModel(label, ChatOpenAI(**options), "", table, address=redact_address(address))
    version = options["default_query"].pop("api-version", os.environ.get("OPENAI_API_VERSION"))
    options["base_url"] = options["base_url"].removesuffix("/chat/completions")
    options["azure_endpoint"] = None if "/openai" in path else options.pop("base_url")
    chat = AzureChatOpenAI(**options, api_version=version or AZURE_API_VERSION)
    return ServedModel(label, chat, "", table, address=redact_address(address))


def _client_options(name: str, table: ModelSettings, address: str | None) -> dict[str, Any]:
    base_url, query = _split_query(address) if address else (None, {})
    return {
        "model": name,
        "base_url": base_url,
        "default_query": query | table.query,
        "default_headers": table.headers or None,
        "reasoning_effort": table.reasoning_effort,
        "extra_body": table.extra_body or None,
        "max_retries": 0,
        "stream_usage": True,
        "stream_chunk_timeout": None,
        # The default client is shared with the host program, whose event loop is not ours.
        "http_async_client": openai.DefaultAsyncHttpxClient(),
    }


def _split_query(address: str) -> tuple[str, dict[str, str]]:
    """Split an address from its query, since the client would append paths after the query."""
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc}{parts.path}", dict(parse_qsl(parts.query))
    raise InputError(f"base_url must be an http:// or https:// address, such as {VLLM_ADDRESS}.")
