"""Wrap a user's own LangChain object as a model, and set Ollama's context window."""

import copy
import json
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.language_models import BaseLanguageModel, BaseLLM
from langchain_core.runnables import Runnable, RunnableLambda
from pydantic import BaseModel

from moot.errors import InputError
from moot.files import digest
from moot.models.bedrock import BedrockModel
from moot.models.model import Model, Request, innermost
from moot.models.reasoning_budget import Thinking
from moot.models.redaction import secrets_in
from moot.models.replies import estimate_prompt
from moot.models.services import CAP_FIELDS, OPENS_THINKING
from moot.plugins import describe_function
from moot.settings import ModelSettings
from moot.settings.models import NOT_IDENTITY

DEFAULT_WINDOW = 4096
"""Unless it is told of a larger one, Ollama may cut a prompt to this, and not say so."""
REPLY_TOKENS = 2048

FOR_OBJECTS = {"model", "price", "weight", "temperature", "max_tokens", "top_p", "context_window"}


@dataclass
class OllamaModel(Model):
    def sampling(self, request: Request) -> dict[str, Any]:
        sampling = super().sampling(request)
        needed = estimate_prompt(request.messages, request.tools) + request.offer.tokens
        needed += request.max_tokens or REPLY_TOKENS
        if window := self.settings.context_window:
            sampling["num_ctx"] = window
        elif needed > DEFAULT_WINDOW and not getattr(innermost(self.chat), "num_ctx", None):
            sampling["num_ctx"] = 1 << needed.bit_length()  # Each new size loads the model again.
        if effort := self.settings.reasoning_effort:
            sampling["reasoning"] = False if effort == "none" else effort
        return sampling

    def _with_schema(self, chat: Any, request: Request) -> Any:
        """Send the schema as `format`. Ollama ignores `tool_choice`, so a tool would not bind."""
        return chat.bind(format=request.offer.schema)


def wrap_object(chat: Runnable[Any, Any]) -> Model:
    inner = innermost(chat)
    names = (getattr(inner, field, None) for field in ("name", "model_name", "model", "model_id"))
    name = next((name for name in names if name and isinstance(name, str)), type(inner).__name__)
    identity = digest([name, _describe(chat)])
    fields = getattr(inner, "__dict__", {})
    kind = model_class_for(inner)
    return kind(
        name,
        chat,
        identity,
        ModelSettings(model=name),
        borrowed=True,
        reads_only_text=isinstance(inner, BaseLLM),
        remote=kind is not Model or "client" in fields or "max_retries" in fields,
        secrets=frozenset().union(*map(secrets_in, _fields_within(chat))),
        thinking=Thinking(unopened=bool(OPENS_THINKING.search(name))),
    )


def wrap_table_object(label: str, table: ModelSettings) -> Model:
    """Wrap the object in a model table. The table's name and price do not affect its identity."""
    if foreign := table.model_dump(exclude=FOR_OBJECTS, exclude_defaults=True):
        raise InputError(f"models.{label} holds an object, so set {', '.join(foreign)} on that.")
    model = wrap_object(table.model)
    if shaping := table.model_dump(exclude={"model", *NOT_IDENTITY}, exclude_defaults=True):
        model.identity = digest([model.identity, shaping])
    # A copy, since two tables with one object in them are two models.
    chat = copy.copy(table.model)
    return replace(model, name=label, chat=chat, settings=table.replace(model=model.name))


def model_class_for(chat: Any) -> type[Model]:
    """Choose the `Model` class by the client's class names, to avoid importing every client."""
    family = {kind.__name__ for kind in type(chat).__mro__}
    if "BaseChatOpenAI" in family:
        from moot.models.openai_compatible import ServedModel

        return ServedModel
    if "ChatOllama" in family:
        return OllamaModel
    return BedrockModel if "ChatBedrockConverse" in family else Model


def _describe(part: Any) -> str:
    """Describe a runnable for its identity, through any wrappers and chains."""
    if isinstance(part, BaseLanguageModel):
        fields = {name: getattr(part, name, None) for name in ("temperature", *CAP_FIELDS)}
        inside = {**fields, **part._identifying_params}
    elif isinstance(part, RunnableLambda):
        return describe_function(getattr(part, "func", None) or part.afunc)
    elif isinstance(part, Runnable) and isinstance(part, BaseModel):
        inside = dict(part)
    else:
        inside = {}
    return type(part).__name__ + json.dumps(
        inside, sort_keys=True, default=_describe, skipkeys=True
    )


def _fields_within(part: Any) -> list[dict[str, Any]]:
    """The fields of every runnable in a chain, with its fallbacks."""
    if isinstance(part, list | tuple):
        return [fields for item in part for fields in _fields_within(item)]
    if isinstance(part, Runnable) and isinstance(part, BaseModel):
        return [vars(part), *_fields_within(list(vars(part).values()))]
    return []
