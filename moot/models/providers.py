"""Turning `provider:name`, or a model object, into a model."""

import copy
import json
import os
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable, RunnableLambda
from pydantic import BaseModel

from moot.errors import InputError, ModelSetupError, require, unknown
from moot.files import digest
from moot.models.model import CAP_FIELDS, Model, innermost
from moot.plugins import describe_function
from moot.settings import ModelSettings, Settings

PROVIDERS = ("local", "openai", "vllm", "bedrock")
NOT_IDENTITY = {"base_url", "api_key_env", "price", "weight"}
"""The keys of a table that cannot change a reply."""
FOR_OBJECTS = {"model", "price", "weight", "temperature", "max_tokens", "top_p", "context_window"}


def resolve(spec: Any, settings: Settings) -> Model:
    """The model for a spec, the name of a `[models.NAME]` table, or a LangChain object."""
    if isinstance(spec, Model):
        return spec
    if isinstance(spec, Runnable):
        return _borrow(spec)
    if not isinstance(spec, str):
        raise InputError(f"A model is a string or a LangChain model, not {type(spec).__name__}.")
    table = settings.models.get(spec) or ModelSettings(model=spec)
    if isinstance(table.model, Runnable):
        return _borrow_named(spec, table)
    if not isinstance(table.model, str):
        kind = type(table.model).__name__
        raise InputError(f"models.{spec}.model is a string or a LangChain model, not {kind}.")
    provider, _, name = table.model.partition(":")
    if not name:
        options = ", ".join([*(f"{known}:{provider or 'NAME'}" for known in PROVIDERS)])
        tables = f", or a table: {', '.join(settings.models)}" if settings.models else ""
        raise InputError(f"Write the model {table.model!r} as one of {options}{tables}.")
    if provider in ("openai", "vllm") and not table.base_url:
        shared = {"base_url": settings.base_url, "api_key_env": settings.api_key_env}
        table = table.replace(**{**shared, **table.given()})
    misdirected = settings.base_url and not table.base_url and not _is_served_anywhere(settings)
    if misdirected and provider != "local":
        raise InputError(
            f"base_url is for openai: and vllm: models. Give {spec} its address in a "
            "[models.NAME] table."
        )
    connect = _CONNECTORS.get(provider, _other)
    model = connect(spec, name, table, settings)
    shaping = table.model_dump(exclude=NOT_IDENTITY, exclude_defaults=True)
    if model.identity:  # A folder is known by its content, wherever it lies.
        del shaping["model"]
    model.identity = digest(
        [spec if spec in settings.models else provider, model.identity, shaping]
    )
    return model


def _is_served_anywhere(settings: Settings) -> bool:
    helpers = (settings.generator, settings.summariser, settings.judge, settings.aligner)
    specs = (*settings.model, *helpers, *(table.model for table in settings.models.values()))
    return any(isinstance(spec, str) and spec.startswith(("openai:", "vllm:")) for spec in specs)


def api_key(table: ModelSettings, default_variable: str = "") -> str | None:
    if table.api_key_env and not os.environ.get(table.api_key_env):
        # The value is not echoed: people sometimes put the key itself here.
        raise InputError(
            f"The variable that api_key_env names for {table.model} is not set. Export it, "
            "and give api_key_env the variable's name, not the key."
        )
    return os.environ.get(table.api_key_env or default_variable, "").strip() or None


def _local(label: str, name: str, table: ModelSettings, settings: Settings) -> Model:
    require("local", "torch", "transformers")
    from moot.models.embedded.chat import connect

    return connect(label, name, table)


def _served(label: str, name: str, table: ModelSettings, settings: Settings) -> Model:
    from moot.models.served import connect

    variable = "VLLM_API_KEY" if table.model.startswith("vllm:") else "OPENAI_API_KEY"
    return connect(label, name, table, api_key(table, variable))


def _bedrock(label: str, name: str, table: ModelSettings, settings: Settings) -> Model:
    require("aws", "langchain_aws")
    from botocore.config import Config
    from langchain_aws import ChatBedrockConverse

    config = Config(
        max_pool_connections=settings.concurrency,
        retries={"total_max_attempts": 1},
        read_timeout=settings.timeout or 600,
    )
    options: dict[str, Any] = {"model": name, "base_url": table.base_url}
    if key := api_key(table):
        options["api_key"] = key
    try:
        chat = ChatBedrockConverse(config=config, **options)
    except ValueError as error:
        raise ModelSetupError(
            f"Cannot set up {label}. Set AWS_REGION and your AWS credentials. {_cause(error)}"
        ) from None
    return Model(label, chat, "", table, address=table.base_url, secret=key)


def _other(label: str, name: str, table: ModelSettings, settings: Settings) -> Model:
    langchain = import_module("langchain.chat_models.base")
    provider = table.model.partition(":")[0]
    known = getattr(langchain, "_BUILTIN_PROVIDERS", [provider])
    if provider not in known:
        error = unknown("provider", provider, {*PROVIDERS, *known})
        raise InputError(f"{error} Use {', '.join(PROVIDERS)} or a LangChain provider.")
    key = api_key(table)
    options = {"base_url": table.base_url, "api_key": key, "max_retries": 0}
    try:
        chat = langchain.init_chat_model(
            table.model, **{option: value for option, value in options.items() if value is not None}
        )
    except Exception as error:  # Each provider has errors of its own for a missing key.
        raise InputError(f"Cannot set up {label}. {_cause(error)}") from None
    return Model(label, chat, "", table, address=table.base_url, secret=key)


def _borrow(chat: Runnable[Any, Any]) -> Model:
    inner = innermost(chat)
    names = (getattr(inner, field, None) for field in ("name", "model_name", "model", "model_id"))
    name = next((name for name in names if name and isinstance(name, str)), type(inner).__name__)
    identity = digest([name, _describe(chat)])
    return Model(name, chat, identity, ModelSettings(model=name), borrowed=True)


def _borrow_named(label: str, table: ModelSettings) -> Model:
    """An object in a table. It stays the same model, whatever its name and price there."""
    if foreign := table.model_dump(exclude=FOR_OBJECTS, exclude_defaults=True):
        raise InputError(f"models.{label} holds an object, so set {', '.join(foreign)} on that.")
    model = _borrow(table.model)
    if shaping := table.model_dump(exclude={"model", *NOT_IDENTITY}, exclude_defaults=True):
        model.identity = digest([model.identity, shaping])
    # A copy, since two tables with one object in them are two models.
    chat = copy.copy(table.model)
    return replace(model, name=label, chat=chat, settings=table.replace(model=model.name))


def _describe(part: Any) -> str:
    """What tells one of a user's models from another, through any wrappers and chains."""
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


def _cause(error: Exception) -> str:
    problems = getattr(error, "errors", None)  # pydantic's own text would echo the key
    return " ".join((problems()[0]["msg"] if callable(problems) else str(error)).split())


_CONNECTORS: dict[str, Callable[[str, str, ModelSettings, Settings], Model]] = {
    "local": _local,
    "openai": _served,
    "vllm": _served,
    "bedrock": _bedrock,
}
