"""A chat model as Moot calls it: a request in, a plain reply out."""

import json
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool

from moot.errors import InputError
from moot.files import digest
from moot.models.attachments import AttachmentError, attached_to, attachments_in, named
from moot.models.reasoning_budget import Thinking
from moot.models.refused_parameters import OptionNames, Refusals
from moot.models.replies import Reply, estimate_tokens, read_reply, text_of
from moot.models.services import CAP_FIELDS
from moot.settings import ModelSettings

OUTAGE_SECONDS = 60.0

SYSTEM = "a system message"
AFTER_TOOLS = "a message after tool results"

TokenSink = Callable[[str], None]
"""Receives streamed tokens. An empty token marks the start of each try."""

call_metadata: ContextVar[Mapping[str, Any]] = ContextVar("metadata", default=MappingProxyType({}))
"""The metadata of the call in progress, for scripted models: LangChain hides it from a stream."""


@dataclass
class Health:
    answers: int = 0
    _down_until: float = 0.0

    @property
    def is_down(self) -> bool:
        """Whether a call recently used up its retries, so that others need not wait out theirs."""
        return time.monotonic() < self._down_until

    def answered(self) -> None:
        self.answers += 1
        self._down_until = 0.0

    def went_down(self) -> None:
        self._down_until = time.monotonic() + OUTAGE_SECONDS


def _refusable(messages: Sequence[BaseMessage]) -> set[str]:
    """Name the message sequences here that some services refuse."""
    return {name for pair in pairwise(messages) if (name := _arrangement(*pair))}


def to_send(messages: Sequence[BaseMessage], without: Collection[str]) -> list[BaseMessage]:
    """Restore signatures, and join each message that would be refused to its neighbour."""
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


@dataclass(frozen=True)
class Offer:
    """The actions or the output schema that a request offers the model."""

    actions: Sequence[Mapping[str, Any]] = ()
    """Tools in OpenAI's format."""
    choice: str | None = None
    """The one that must be called, or "any"."""
    schema: Mapping[str, Any] | None = None
    """What the reply should follow, by the provider's structured output if it has one."""

    def __bool__(self) -> bool:
        return bool(self.actions or self.schema)

    @property
    def options(self) -> list[str]:
        """The request options that this adds. A call can do without them, if they are refused."""
        values = {"tool_choice": self.choice, "response_format": self.schema}
        return [name for name, value in values.items() if value]

    @property
    def tokens(self) -> int:
        return estimate_tokens(json.dumps([self.actions, self.schema])) if self else 0


def schema_as_tool(offer: Offer) -> dict[str, Any]:
    function = {"name": "reply", "description": "Give your reply.", "parameters": offer.schema}
    return {"type": "function", "function": function}


def as_text_reply(message: AIMessage) -> AIMessage:
    """Turn a call of the schema's tool into a reply whose text is the JSON object."""
    if not message.tool_calls:
        return message
    text = json.dumps(message.tool_calls[-1]["args"], ensure_ascii=False)
    return message.model_copy(update={"content": text, "tool_calls": []})


def with_garbled_calls(message: AIMessage) -> AIMessage:
    """Keep tool calls whose arguments are not JSON, so they do not pass for a text reply."""
    garbled = [
        {"name": call["name"] or "", "args": call["args"], "id": call["id"]}
        for call in message.invalid_tool_calls
    ]
    return message.model_copy(update={"tool_calls": [*message.tool_calls, *garbled]})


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
    without: OptionNames = frozenset()
    """What the service refuses. Like `room`, it is no part of the call's key."""
    offer: Offer = field(default_factory=Offer)
    whole: bool = False
    """Whether the reply should run to its end, past `max_tokens`. It is not in the key."""
    one_of: Sequence[str] = ()
    """The only replies allowed, for a model that can be held to them. The prompt lists them too."""
    embedder: "Model | None" = None
    """The model whose hidden state is wanted for the reply. It is not in the key."""


@dataclass
class Model:
    """A LangChain model with what Moot must know about it. Providers subclass it."""

    name: str
    """What usage is reported under."""
    chat: Runnable[Any, Any] = field(repr=False)
    identity: str
    """Changes whenever the replies could: it keys stored calls and resumed runs."""
    settings: ModelSettings
    borrowed: bool = False
    """Whether it is a user's object, which keeps its own sampling defaults and event loop."""
    address: str | None = None
    """Its server's address, redacted for display."""
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    default_timeout: float | None = 600
    remote: bool = False
    """Whether it is a service, whose empty or garbled replies are worth retrying."""
    reads_only_text: bool = False
    """Whether it would drop an image or a file with no complaint."""
    seed_offset: int = 0
    """Sets its draws apart from those of a nearly equal model. It is not in a call's key."""
    refusals: Refusals = field(default_factory=Refusals)
    thinking: Thinking = field(default_factory=Thinking)
    health: Health = field(default_factory=Health)

    @property
    def where(self) -> str:
        return f"{self.name} at {self.address}" if self.address else self.name

    @property
    def weights(self) -> str | None:
        """The Hub id or folder of the weights, for a model that can be trained."""
        return None

    @property
    def space(self) -> str | None:
        """What its hidden states are known by, if it shows them: a Hub id, or a digest."""
        return None

    async def read(self, prompt: Sequence[BaseMessage], reply: str) -> str:
        """Its mean hidden state over a reply to this prompt."""
        raise NotImplementedError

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
        offer = [vars(request.offer)] if request.offer else []
        return digest([self.identity, messages, tools, sampling, *offer])

    def sampling(self, request: Request) -> dict[str, Any]:
        """The chat model's fields to set for this request."""
        wanted = {
            "seed": request.seed ^ self.seed_offset,
            "temperature": request.temperature,
            "top_p": self.settings.top_p,
            **dict.fromkeys(CAP_FIELDS, request.max_tokens),
            "one_of": request.one_of or None,
            "gathers": request.embedder is self or None,
        }
        fields = getattr(type(innermost(self.chat)), "model_fields", ())
        given = {name: value for name, value in wanted.items() if value is not None}
        given |= {name: None for name in wanted if _option(name) in request.without}
        return {name: value for name, value in given.items() if name in fields}

    def options(self, request: Request) -> OptionNames:
        """Name the optional parts of this request, including the model's own sampling values."""
        values = getattr(innermost(self.chat), "__dict__", {}) | self.sampling(request)
        names = ("seed", "temperature", "top_p", *CAP_FIELDS)
        sent = (name for name in names if values.get(name) is not None)
        return frozenset(
            {*map(_option, sent), *_refusable(request.messages), *request.offer.options}
        )

    def prepared(self, request: Request) -> Any:
        """The chat model, set up for this request."""
        if sampling := self.sampling(request):
            return changed_within(self.chat, lambda inner: inner.model_copy(update=sampling))
        return self.chat

    async def generate(
        self, request: Request, config: RunnableConfig, on_token: TokenSink | None = None
    ) -> Reply:
        if self.reads_only_text and (attached := attachments_in(request.messages)):
            raise AttachmentError(
                f"{self.name} reads only text, so it cannot take {named(attached)}. "
                "Use a served model that can, or leave them out."
            )
        call_metadata.set(config.get("metadata", {}))
        chat, messages = self.prepared(request), to_send(request.messages, request.without)
        if request.tools or request.offer.actions:
            chat = self._with_tools(chat, request)
        elif request.offer.schema and self.remote and "response_format" not in request.without:
            chat = self._with_schema(chat, request)
        message: Any = None
        if on_token is None:
            message = await chat.ainvoke(messages, config)
        else:
            on_token("")
            async for chunk in chat.astream(messages, config):
                if text := text_of(chunk):
                    on_token(text)
                message = chunk if message is None else message + chunk
        if message is None or isinstance(message, str):
            message = AIMessage(message or "")
        if request.offer.actions:
            message = with_garbled_calls(message)
        elif request.offer.schema:
            message = as_text_reply(message)
        return read_reply(message, request.messages, self.name, self.remote)

    def _with_schema(self, chat: Any, request: Request) -> Any:
        """Send the schema as a tool that must be called, if the client supports that."""
        with suppress(NotImplementedError, AttributeError, ValueError):
            tool = schema_as_tool(request.offer)
            return chat.bind_tools([tool], tool_choice=tool["function"]["name"])
        return chat

    def _with_tools(self, chat: Any, request: Request) -> Any:
        offer = request.offer
        is_forced = offer.choice and "tool_choice" not in request.without
        choice = {"tool_choice": offer.choice} if is_forced else {}
        try:
            return chat.bind_tools([*request.tools, *offer.actions], **choice)
        except (NotImplementedError, AttributeError):
            raise InputError(
                f"{self.name} cannot call tools. Use a model that can, or leave "
                f"`{'tools' if request.tools else 'actions'}` out."
            ) from None


def innermost(chat: Any) -> Any:
    """The model inside wrappers such as those of `bind`, `with_retry` and `with_fallbacks`."""
    field = _wrapped_field(chat)
    return innermost(getattr(chat, field)) if field else chat


def _wrapped_field(chat: Any) -> str | None:
    fields = getattr(type(chat), "model_fields", ())
    return next((field for field in ("bound", "runnable") if field in fields), None)


def changed_within(chat: Any, change: Callable[[Any], Any]) -> Any:
    """Apply a change to the innermost model, and copy the wrappers around it."""
    if field := _wrapped_field(chat):
        return chat.model_copy(update={field: changed_within(getattr(chat, field), change)})
    return change(chat)


def _option(field: str) -> str:
    return "max_tokens" if field in CAP_FIELDS else field
