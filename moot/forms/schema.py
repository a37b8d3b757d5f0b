"""The shape that a user wants a reply in."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, time
from functools import cached_property
from typing import Any

from jsonschema import FormatChecker, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from pydantic import BaseModel, ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable

from moot.errors import InputError
from moot.forms.dumping import dumped, written_part
from moot.forms.shape import Shape, referred_to

LONGEST_FAULT = 400
# These alone, so that what is valid does not depend on which optional packages are installed.
FORMATS = FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])
FORMATS.checks("date-time", ValueError)(lambda v: type(v) is not str or datetime.fromisoformat(v))
FORMATS.checks("time", ValueError)(lambda v: type(v) is not str or time.fromisoformat(v))


class OutputSchema:
    def __init__(self, schema: Any, name: str = "output_schema") -> None:
        self._model = schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None
        self.json: dict[str, Any] = self._model.model_json_schema() if self._model else schema
        self._name = name
        if isinstance(self.json, dict) and (root := referred_to(self.json, self.json)):
            # A recursive model is only a reference to itself.
            self.json = root | {key: part for key, part in self.json.items() if key != "$ref"}
        if not isinstance(self.json, dict) or self.json.get("type") != "object":
            raise InputError(
                f"{name} must be a pydantic model class, or the JSON Schema of an object."
            )

    @classmethod
    def of(cls, schema: Any) -> "OutputSchema":
        return schema if isinstance(schema, cls) else cls(schema)

    @cached_property
    def shape(self) -> Shape:
        return Shape.of(self.json)

    @cached_property
    def keys(self) -> set[str]:
        """The names that its fields may be given by."""
        return {
            *self.json.get("properties", ()),
            *(self._model.model_fields if self._model else ()),
        }

    def checked(self) -> "OutputSchema":
        """Itself, if replies can be validated with it. This is slow, so it is done once."""
        try:
            json.dumps(self.json)
            validator_for(self.json).check_schema(self.json)
        except (SchemaError, TypeError, ValueError, AttributeError, RecursionError) as error:
            fault = getattr(error, "message", error)
            raise InputError(f"{self._name} is not a valid JSON Schema: {fault!s:.200}") from None
        if any("://" in reference for reference in _references(self.json)):
            raise InputError(f"{self._name} has a $ref to an address. Put that under $defs.")
        return self

    def conform(self, value: Any) -> dict[str, Any]:
        """The value as plain data. Raises `ValueError`, saying why, if it does not fit."""
        if self._model:
            return dict(_validated(self._model, value, dumped))
        # With a registry of its own, the validator fetches nothing that a schema refers to.
        validator = validator_for(self.json)(self.json, registry=Registry(), format_checker=FORMATS)
        try:
            fault = best_match(validator.iter_errors(value))
        except (Unresolvable, RecursionError):
            raise InputError(f"{self._name} has a $ref that leads nowhere.") from None
        if fault:
            raise ValueError(_at(fault.absolute_path, fault.message)[:LONGEST_FAULT])
        return dict(value)

    def as_written(self, value: Any) -> dict[str, Any]:
        """Like `conform`, but with no value that code made up, and fit to be conformed again."""
        if not self._model:
            return OutputSchema.conform(self, value)
        tidied: dict[str, Any] = self._tidied(self._model, value)
        with suppress(ValueError):
            if self._tidied(self._model, tidied) == tidied:
                return tidied
        return dict(value)

    def _tidied(self, model: type[BaseModel], value: Any) -> Any:
        return self.shape.with_defaults(_validated(model, value, written_part))


class CallersSchema(OutputSchema):
    """Its caller makes the instance, so what a validator changes must not be changed twice."""

    def conform(self, value: Any) -> dict[str, Any]:
        return self.as_written(value)


def _validated(model: type[BaseModel], value: Any, dump: Callable[[BaseModel], Any]) -> Any:
    try:
        return dump(model.model_validate_json(json.dumps(value)))
    except ValidationError as error:
        faults = (_at(fault["loc"], fault["msg"]) for fault in error.errors())
        raise ValueError("; ".join(faults)[:LONGEST_FAULT]) from None
    except Exception as error:  # A user's validator may raise anything.
        fault = f"validating it raised {type(error).__name__}: {error}"
        raise ValueError(fault[:LONGEST_FAULT]) from None


def _at(path: Any, fault: str) -> str:
    return f"{'.'.join(map(str, path))}: {fault}".removeprefix(": ")


def _references(schema: Any) -> Iterator[str]:
    if isinstance(schema, Mapping):
        if isinstance(reference := schema.get("$ref"), str):
            yield reference
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from _references(part)
