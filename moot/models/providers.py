"""Turning `provider:name`, or a model object, into a model."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

from langchain_core.runnables import Runnable
from pydantic import SecretStr

from moot.errors import InputError, ModelSetupError, MootError, require, unknown
from moot.files import digest
from moot.models import bedrock
from moot.models.langchain_model import model_class_for, wrap_object, wrap_table_object
from moot.models.model import Model
from moot.models.redaction import redact, redact_address, secrets_in
from moot.models.services import OPENS_THINKING
from moot.settings import ModelSettings, Settings
from moot.settings.models import NOT_IDENTITY

PROVIDERS = ("local", "openai", "vllm", "bedrock")
PASSED_ON = {
    "headers": "default_headers",
    "query": "default_query",
    "reasoning_effort": "reasoning_effort",
    "extra_body": "extra_body",
}
"""The keys of a table that go to a service's client, and LangChain's names for them."""


def resolve(spec: Any, settings: Settings) -> Model:
    """The model for a spec, the name of a `[models.NAME]` table, or a LangChain object."""
    if isinstance(spec, Model):
        return spec
    if isinstance(spec, Runnable):
        return wrap_object(spec)
    if not isinstance(spec, str):
        raise InputError(f"A model is a string or a LangChain model, not {type(spec).__name__}.")
    table = settings.models.get(spec) or ModelSettings(model=spec)
    if isinstance(table.model, Runnable):
        return wrap_table_object(spec, table)
    if not isinstance(table.model, str):
        kind = type(table.model).__name__
        raise InputError(f"models.{spec}.model is a string or a LangChain model, not {kind}.")
    provider, _, name = table.model.partition(":")
    if not name:
        options = ", ".join(f"{known}:{provider or 'NAME'}" for known in PROVIDERS)
        tables = f", or a table: {', '.join(settings.models)}" if settings.models else ""
        raise InputError(f"Write the model {table.model!r} as one of {options}{tables}.")
    if provider in ("openai", "vllm") and not table.base_url:
        shared = {"base_url": settings.base_url, "api_key_env": settings.api_key_env}
        table = table.replace(**{**shared, **table.given()})
    ignores_base_url = settings.base_url and not table.base_url and provider != "local"
    if ignores_base_url and not _any_model_takes_base_url(settings):
        raise InputError(
            f"base_url is for openai: and vllm: models. Give {spec} its address in a "
            "[models.NAME] table."
        )
    model = _connect(spec, table, settings)
    reply_settings = table.model_dump(exclude=NOT_IDENTITY, exclude_defaults=True)
    if model.identity:  # A folder is known by its content, wherever it lies.
        del reply_settings["model"]
    known_as = spec if spec in settings.models else provider
    model.identity = digest([known_as, model.identity, reply_settings])
    return model


def _connect(label: str, table: ModelSettings, settings: Settings) -> Model:
    provider, _, name = table.model.partition(":")
    key = SecretStr(os.environ.get(table.api_key_env or "", "").strip())
    secrets = secrets_in({**dict(table), "key": key})
    try:
        model = _CONNECTORS.get(provider, _other)(label, name, table, settings)
    except MootError:
        raise
    except Exception as error:  # Each client has errors of its own for a missing key.
        cause = redact(_cause(error), secrets)
        if provider == "bedrock":
            fix = "Set AWS_REGION and your AWS credentials."
            raise ModelSetupError(f"Cannot set up {label}. {fix} {cause}") from None
        raise InputError(f"Cannot set up {label}. {cause}") from None
    model.secrets = secrets | secrets_in(vars(model.chat))
    model.thinking.unopened = bool(OPENS_THINKING.search(name))
    return model


def _any_model_takes_base_url(settings: Settings) -> bool:
    helpers = (settings.generator, settings.summariser, settings.judge, settings.aligner)
    specs = (*settings.model, *helpers, *(table.model for table in settings.models.values()))
    return any(isinstance(spec, str) and spec.startswith(("openai:", "vllm:")) for spec in specs)


def _api_key(table: ModelSettings, default_variable: str = "") -> str | None:
    if table.api_key_env and not os.environ.get(table.api_key_env):
        # The value is not echoed: people sometimes put the key itself here.
        raise InputError(
            f"The variable that api_key_env names for {table.model} is not set. Export it, "
            "and give api_key_env the variable's name, not the key."
        )
    return os.environ.get(table.api_key_env or default_variable, "").strip() or None


def _local(label: str, name: str, table: ModelSettings, settings: Settings) -> Model:
    if unused := [key for key in PASSED_ON if getattr(table, key)]:
        raise InputError(f"A local model takes no {unused[0]}. Remove it from models.{label}.")
    require("local", "torch", "transformers")
    from moot.models.embedded.chat import connect

    return connect(label, name, table)


def _served(label: str, name: str, table: ModelSettings, settings: Settings) -> Model:
    from moot.models.openai_compatible import connect

    variable = "VLLM_API_KEY" if table.model.startswith("vllm:") else "OPENAI_API_KEY"
    return connect(label, name, table, _api_key(table, variable))


def _azure(label: str, name: str, table: ModelSettings, settings: Settings) -> Model:
    from moot.models.openai_compatible import connect_azure

    return connect_azure(label, name, table, _api_key(table, "AZURE_OPENAI_API_KEY"))


def _bedrock(label: str, name: str, table: ModelSettings, settings: Settings) -> Model:
    return bedrock.connect(label, name, table, _api_key(table), settings)


def _other(label: str, name: str, table: ModelSettings, settings: Settings) -> Model:
    langchain = import_module("langchain.chat_models.base")
    provider = table.model.partition(":")[0]
    known = getattr(langchain, "_BUILTIN_PROVIDERS", [provider])
    if provider not in known:
        error = unknown("provider", provider, {*PROVIDERS, *known})
        raise InputError(f"{error} Use {', '.join(PROVIDERS)} or a LangChain provider.")
    passed = {theirs: getattr(table, ours) or None for ours, theirs in PASSED_ON.items()}
    if provider == "ollama":
        passed["reasoning_effort"] = None  # OllamaModel sends it, as `think`.
    options = {"base_url": table.base_url, "api_key": _api_key(table), "max_retries": 0, **passed}
    chat = langchain.init_chat_model(
        table.model, **{option: value for option, value in options.items() if value is not None}
    )
    fields = type(chat).model_fields
    taken = {*fields, *(field.alias for field in fields.values())}
    for ours, theirs in PASSED_ON.items():
        if passed[theirs] and theirs not in taken:  # Some clients would ignore it in silence.
            raise InputError(f"{provider}'s client takes no {ours}. Remove it from models.{label}.")
    address = table.base_url and redact_address(table.base_url)
    return model_class_for(chat)(label, chat, "", table, address=address, remote=True)


def _cause(error: Exception) -> str:
    problems = getattr(error, "errors", None)  # pydantic's own text would echo the key
    return " ".join((problems()[0]["msg"] if callable(problems) else str(error)).split())


_CONNECTORS: dict[str, Callable[[str, str, ModelSettings, Settings], Model]] = {
    "local": _local,
    "openai": _served,
    "vllm": _served,
    "azure_openai": _azure,
    "bedrock": _bedrock,
}
