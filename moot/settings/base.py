"""What all settings share: unknown keys are errors, and errors read as sentences."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from moot.errors import InputError, unknown
from moot.files import read_text

T = TypeVar("T")
SET_BY_MOOT = ("pinned_prompts", "cap_hosted", "conversing")


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


def _split(value: Any) -> Any:
    parts = (item.split(",") if isinstance(item, str) else [item] for item in _listed(value))
    return [item.strip() if isinstance(item, str) else item for part in parts for item in part]


OneOrMore = Annotated[list[T], BeforeValidator(_listed)]
CommaSeparated = Annotated[list[T], BeforeValidator(_split)]


class BaseSettings(BaseModel):
    """A field's docstring describes its keyword, flag, config key and Studio field alike."""

    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        values = {str(key).replace("-", "_"): value for key, value in values.items()}
        for key in values:
            if key not in cls.model_fields:
                raise unknown("setting", key, cls.model_fields)
        return values

    @classmethod
    def names(cls) -> Sequence[str]:
        """The settings that a user may give."""
        return [name for name in cls.model_fields if name not in SET_BY_MOOT]

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate keywords. The key `config` names a TOML file, which the others override."""
        values = dict(values)
        if config := values.pop("config", None):
            values = {**cls._relevant(_read_config(Path(config))), **values}
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(" ".join(map(_sentence, error.errors()))) from None

    @classmethod
    def _relevant(cls, config: Mapping[str, Any]) -> dict[str, Any]:
        """One file can serve every command, so the other commands' keys are passed over."""
        foreign = _all_keys(BaseSettings) - set(cls.names())
        return {key: value for key, value in config.items() if key not in foreign}

    def given(self, part: "type[BaseSettings] | None" = None) -> dict[str, Any]:
        """The values that were set, not defaulted; with `part`, only those that it has."""
        keys = (part or type(self)).model_fields
        return {key: getattr(self, key) for key in keys if key in self.model_fields_set}

    def replace(self, **changes: Any) -> Self:
        return self.parse({**self.given(), **changes})


class Table(BaseSettings):
    """A nested table of a config file."""


def _all_keys(base: type[BaseSettings]) -> set[str]:
    heirs = [heir for heir in base.__subclasses__() if heir is not Table]
    return set(base.model_fields).union(*map(_all_keys, heirs))


def _read_config(path: Path) -> dict[str, Any]:
    try:
        config = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    return {key.replace("-", "_"): value for key, value in config.items()}


def _sentence(problem: Mapping[str, Any]) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        return f"{name}: {problem['ctx']['error']}".removeprefix(": ")
    if problem["type"] == "missing":
        return f"{name} must be set."
    if problem["loc"][-1:] == ("base_url",) or problem["loc"][:-1] == ("models",):
        return f"{name} {problem['msg'].removeprefix('Input ')}."  # An address may hold a secret.
    return f"{name} {problem['msg'].removeprefix('Input ')}, not {problem['input']!r}."
