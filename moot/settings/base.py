"""What all settings share: unknown keys are errors, and errors read as sentences."""

import tomllib
from collections.abc import Mapping, Sequence
from enum import Flag, auto
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from moot.errors import InputError, unknown
from moot.files import read_text

T = TypeVar("T")


class Tag(Flag):
    """What the rest of Moot must know about a setting. Put it on the field, in `Annotated`."""

    INTERNAL = auto()
    """Moot sets it. Users are not offered it."""
    NO_FLAG = auto()
    """The command line does not offer it, since it is a table or needs Python."""
    UNRECORDED = auto()
    """A run may resume with another value. If it names a model or files, those are compared."""
    WHOLE_GRID = auto()
    """It has one value for a whole grid, so it cannot be an axis."""

    OPTIONAL = auto()
    """Only the built-in methods that list it read it."""

    DATA = auto()
    """It says where the questions are, or how to read them."""
    SAMPLE = auto()
    """It picks which of the questions to use."""
    FIT = auto()
    """Only fine-tuning reads it."""
    HELPER = auto()
    """It names a model that is not one of the agents."""
    TRAINED = auto()
    """It may name a folder that a trainer made."""

    SEATING = auto()
    """It changes who speaks. A replay may change it, and then plans each debate again."""
    VOTING = auto()
    """It changes how the answer is chosen. A replay may change it."""
    GRADING = auto()
    """It changes neither of those. A replay may change it, and the same turns stand."""

    REPLY = auto()
    """It shapes every reply. A matched baseline shares it, and a confidence depends on it."""
    SHARED = auto()
    """An arm's matched baseline shares it too."""
    EXTRA = auto()
    """A matched baseline runs without it."""

    TUNED = auto()
    """A tuned policy decides it."""
    LAYOUT = auto()
    """Tuning passes it on to the debates that it records."""
    NOT_TUNED = auto()
    """Tuning ignores it, since it would cut the recordings short."""


@cache
def tagged(tags: Tag) -> tuple[str, ...]:
    """The names of the settings that have any of these tags."""
    found = (
        name
        for kind in _classes(BaseSettings)
        for name, field in kind.model_fields.items()
        if any(isinstance(tag, Tag) and tag & tags for tag in field.metadata)
    )
    return tuple(dict.fromkeys(found))


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


def _split(value: Any) -> Any:
    parts = (item.split(",") if isinstance(item, str) else [item] for item in _listed(value))
    return [item.strip() if isinstance(item, str) else item for part in parts for item in part]


OneOrMore = Annotated[list[T], BeforeValidator(_listed)]
CommaSeparated = Annotated[list[T], BeforeValidator(_split)]


class BaseSettings(BaseModel):
    """The base of all settings. A field's docstring is its help text everywhere."""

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
        return [name for name in cls.model_fields if name not in tagged(Tag.INTERNAL)]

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
        """A config file's values, less other commands' keys, so that one file serves them all."""
        known = {name for kind in _classes(BaseSettings) for name in kind.model_fields}
        foreign = known - set(cls.names())
        return {key: value for key, value in config.items() if key not in foreign}

    def given(self, part: "type[BaseSettings] | None" = None) -> dict[str, Any]:
        """The values that were set, not defaulted; with `part`, only those that it has."""
        keys = (part or type(self)).model_fields
        return {key: getattr(self, key) for key in keys if key in self.model_fields_set}

    def replace(self, **changes: Any) -> Self:
        return self.parse({**self.given(), **changes})


class Table(BaseSettings):
    """A nested table of a config file."""


def _classes(base: type[BaseSettings]) -> list[type[BaseSettings]]:
    """The class and all of its subclasses, except the nested tables."""
    children = [child for child in base.__subclasses__() if child is not Table]
    return [base, *(kind for child in children for kind in _classes(child))]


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
