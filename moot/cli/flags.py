"""Generate a command-line flag for each field of a settings class."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from moot.errors import InputError
from moot.settings import BaseSettings, Settings, Tag, tagged

COMMONEST = ("method", "methods", "model", "base_url", "out", "limit")

PAIRS = {
    "columns": "field=column, such as --columns question=Prompt",
    "options": "name=value, such as --options patience=3",
}

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]


def with_flags(
    command: Callable[..., None], settings: type[BaseSettings], defaults: bool = True
) -> Callable[..., None]:
    """Give a command a flag for each setting. Those that were typed reach it as `**flags`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
    config = typer.Option(metavar="FILE", help="A TOML file of settings, which flags override.")
    fields = settings.model_fields
    flags = [_parameter(name, *_flag(fields[name], defaults)) for name in _flag_names(settings)]
    flags.append(_parameter("config", Path, config))

    @functools.wraps(command)
    def run(**values: Any) -> None:
        typed = {flag.name: values.pop(flag.name) for flag in flags}
        typed |= {name: _pairs(name, typed[name]) for name in PAIRS if typed.get(name)}
        command(**values, **{name: value for name, value in typed.items() if value is not None})

    run.__signature__ = inspect.Signature(own + flags)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + flags}
    return run


def _flag_names(settings: type[BaseSettings]) -> list[str]:
    """Order the flags for `--help`: the commonest, the command's own, then any debate's."""
    narrower = [kind for kind in settings.__mro__ if kind not in Settings.__mro__]
    own = [name for kind in narrower for name in inspect.get_annotations(kind)]
    offered = [name for name in settings.names() if name not in tagged(Tag.NO_FLAG)]
    return sorted(offered, key=[*COMMONEST, *own, *offered].index)


def _flag(field: FieldInfo, with_default: bool) -> tuple[Any, Any]:
    """Return a field's flag type and option. Values stay text, for the settings to validate."""
    kind: Any = field.annotation
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    description = " ".join((field.description or "").split())
    if kind is bool:
        return bool, typer.Option(help=description)
    if with_default and not field.is_required() and field.default not in (None, [], {}):
        default = field.default[0] if isinstance(field.default, list) else field.default
        description += f"  [default: {default}]"
    metavar = {int: "N", float: "X", Path: "DIR"}.get(kind, "TEXT")
    if get_origin(kind) is Literal:
        metavar = "|".join(get_args(kind))
    repeated = get_origin(kind) in (list, dict)
    return list[str] if repeated else str, typer.Option(metavar=metavar, help=description)


def _parameter(name: str, kind: Any, option: Any) -> inspect.Parameter:
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _pairs(flag: str, texts: list[str]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise InputError(f"Write --{flag} as {PAIRS[flag]}.")
    return dict(text.split("=", 1) for text in texts)
