"""A chat model as Moot calls it: a request in, a plain reply out."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from pydantic import BaseModel

from moot.errors import InputError
from moot.files import digest
from moot.records import Tokens
from moot.settings import ModelSettings

CAP_FIELDS = ("max_tokens", "max_new_tokens", "max_output_tokens", "num_predict")
CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
FINISH_KEYS = ("finish_reason", "stopReason", "stop_reason", "done_reason")

TokenSink = Callable[[str], None]

call_metadata: ContextVar[Mapping[str, Any]] = ContextVar("metadata", default=MappingProxyType({}))
"""The metadata of the call in progress, for scripted models: LangChain hides it from a stream."""


@dataclass(frozen=True)
class Request:
    """One call. A sampling value of None leaves the model's own in place."""

    messages: Sequence[BaseMessage]
    seed: int
    temperature: float | None = None
    max_tokens: int | None = None
    tools: Sequence[BaseTool] = ()
    room: float = 0
    """How far the cap may be raised for a model that thinks. It is 0 if the user set the cap."""


class Reply(BaseModel):
    text: str
    input_tokens: int
    output_tokens: int
    estimated: bool = False
    cut_off: bool = False
    shortened: bool = False
    tool_calls: list[dict[str, Any]] = []
    withheld: str | None = None
    """Why there is no reply to count: a filter, a refusal, or thinking that used up the cap."""
    notes: list[str] = []
    """What Moot changed or guessed to get this reply."""

    def as_message(self) -> AIMessage:
        """The reply as it is sent back to its model, before the results of its tool calls."""
        return AIMessage(self.text, tool_calls=self.tool_calls)

    @property
    def tokens(self) -> Tokens:
        return Tokens(calls=1, input_tokens=self.input_tokens, output_tokens=self.output_tokens)


@dataclass
class Model:
    """A LangChain model with what Moot must know about it. Providers subclass it."""

    name: str
    """What usage is reported under."""
    chat: Runnable[Any, Any]
    identity: str
    """Changes whenever the replies could: it keys stored calls and resumed runs."""
    settings: ModelSettings
    borrowed: bool = False
    """A user's object keeps its own sampling defaults and runs on the user's event loop."""
    address: str | None = None
    secret: str | None = field(default=None, repr=False)
    default_timeout: float | None = 600
    refused: set[str] = field(default_factory=set)
    """Sampling parameters that the server has rejected, and is no longer sent."""
    has_answered: bool = False

    @property
    def weights(self) -> str | None:
        """The Hub id or folder of the weights, for a model that can be trained."""
        return None

    def with_adapter(self, folder: Path, name: str) -> "Model":
        """This model with a LoRA adapter, reported under `name`."""
        raise InputError(f"{self.name} cannot load a trained adapter. Use a local: or vllm: model.")

    def key(self, request: Request) -> str:
        messages = [
            (message.type, message.content, getattr(message, "tool_calls", None))
            for message in request.messages
        ]
        tools = [(tool.name, tool.description, tool.args) for tool in request.tools]
        sampling = (request.temperature, request.max_tokens, request.seed)
        return digest([self.identity, messages, tools, sampling])

    def sampling(self, request: Request) -> dict[str, Any]:
        """The chat model's fields to set for this request."""
        wanted = {
            "seed": request.seed,
            "temperature": request.temperature,
            "top_p": self.settings.top_p,
            **dict.fromkeys(CAP_FIELDS, request.max_tokens),
        }
        fields = getattr(type(innermost(self.chat)), "model_fields", ())
        return {
            name: value
            for name, value in wanted.items()
            if name in fields and value is not None and name not in self.refused
        }

    async def generate(
        self, request: Request, config: RunnableConfig, on_token: TokenSink | None = None
    ) -> Reply:
        call_metadata.set(config.get("metadata", {}))
        chat: Any = self.chat
        if sampling := self.sampling(request):
            chat = _tuned(chat, sampling)
        if request.tools:
            chat = self._with_tools(chat, request.tools)
        if on_token is None:
            return _to_reply(await chat.ainvoke(list(request.messages), config), request)
        message: Any = None
        async for chunk in chat.astream(list(request.messages), config):
            if text := _text(chunk):
                on_token(text)
            message = chunk if message is None else message + chunk
        return _to_reply(message or "", request)

    def _with_tools(self, chat: Any, tools: Sequence[BaseTool]) -> Any:
        try:
            return chat.bind_tools(tools)
        except (NotImplementedError, AttributeError):
            raise InputError(
                f"{self.name} cannot call tools. Use a model that can, or leave `tools` out."
            ) from None


def innermost(chat: Any) -> Any:
    """The model inside wrappers such as those of `bind`, `with_retry` and `with_fallbacks`."""
    field = _wrapped_field(chat)
    return innermost(getattr(chat, field)) if field else chat


def _wrapped_field(chat: Any) -> str | None:
    fields = getattr(type(chat), "model_fields", ())
    return next((field for field in ("bound", "runnable") if field in fields), None)


def _tuned(chat: Any, sampling: dict[str, Any]) -> Any:
    field = _wrapped_field(chat)
    return chat.model_copy(
        update={field: _tuned(getattr(chat, field), sampling)} if field else sampling
    )


def estimate_tokens(*texts: str) -> int:
    """A count that errs high: digits, marks and non-Latin letters are often a token each."""
    return sum(len(re.findall(r"[A-Za-z]{1,5}|[^ A-Za-z]", text)) for text in texts)


def estimate_prompt(messages: Sequence[BaseMessage], tools: Sequence[BaseTool] = ()) -> int:
    chat_template = 32 + 6 * len(messages)
    schemas = (f"{tool.name} {tool.description} {tool.args}" for tool in tools)
    return chat_template + estimate_tokens(*(message.text for message in messages), *schemas)


def _text(message: BaseMessage | str) -> str:
    """The text blocks alone, so never a reasoning block. Completion models return strings."""
    return str(message if isinstance(message, str) else message.text)


def _to_reply(message: AIMessage | str, request: Request) -> Reply:
    if isinstance(message, str):
        message = AIMessage(message)
    text, usage, metadata = _text(message), message.usage_metadata, message.response_metadata
    calls = [dict(call) for call in message.tool_calls]
    return Reply(
        text=text.encode(errors="replace").decode(),  # A lone surrogate cannot be sent on.
        input_tokens=usage["input_tokens"] if usage else estimate_prompt(request.messages),
        output_tokens=usage["output_tokens"] if usage else estimate_tokens(text),
        estimated=not usage,
        cut_off=any(str(metadata.get(key)).lower() in CUT_OFF for key in FINISH_KEYS),
        tool_calls=calls,
    )
